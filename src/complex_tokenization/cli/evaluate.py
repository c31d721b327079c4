from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ..base.atomic import replacing
from .options import LmTextOption, OrderOption, ReadingOptions, check_outputs
from .tables import print_table


def evaluate(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL", help="Our models, tokenizer.json files, folders or hub names.")
    ],
    text: Annotated[list[str], typer.Option(metavar="FILE...", help="Held-out text. Each file gets its own rows.")],
    reading: ReadingOptions,
    reference: Annotated[
        str | None, typer.Option(metavar="FILE", help="If the files are line-aligned: the one costs are relative to.")
    ] = None,
    lm_text: LmTextOption = None,
    order: OrderOption = 5,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with charts.")] = None,
) -> None:
    """Compare tokenizers on your languages."""
    from ..evaluation import comparison, table

    if json and csv:
        raise ValueError("Give only one of --json and --csv.")
    check_outputs([report], [*models, *text, *(lm_text or ())])
    with ExitStack() as drafts:
        page = report and drafts.enter_context(replacing(report))
        training = reading.reader(lm_text) if lm_text else None
        result = comparison.evaluate(models, reading.reader(text), reference=reference, lm_text=training, order=order)
        if page:
            page.write(result.to_html().encode())
    if json or csv:
        print(result.to_json() if json else result.to_csv().rstrip("\n"))
        return
    print_table(table.cells(result.rows), left=2)
    print(f"\n{table.NOTE}")
    for name, short in table.short_names(list(result.gini)).items():
        print(f"Gini coefficient of {short}: {result.gini[name]:.3f}")
