from contextlib import ExitStack
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..base.atomic import replacing
from ..storage.lookalikes import Output
from .models import MODEL_HELP, FamilyOption
from .options import (
    ForceOption,
    LmTextOption,
    OrderOption,
    ProgressOption,
    ReadingOptions,
    check_outputs,
    check_replaceable,
    shows_progress,
)
from .tables import print_table


class LanguageModel(StrEnum):
    ngram = "ngram"
    transformer = "transformer"


def _transformer_option(text: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=f"For the transformer: {text}")


@dataclass(frozen=True)
class TransformerOptions:
    layers: Annotated[int | None, _transformer_option("its blocks.  [default: 2]")] = None
    width: Annotated[int | None, _transformer_option("the size of a token's vector.  [default: 96]")] = None
    context: Annotated[int | None, _transformer_option("how many tokens it sees.  [default: 64]")] = None
    passes: Annotated[int | None, _transformer_option("the most passes over the text.  [default: 20]")] = None
    batch_size: Annotated[int | None, _transformer_option("the contexts in a step.  [default: 16]")] = None
    learning_rate: Annotated[float | None, _transformer_option("AdamW's rate.  [default: 0.005]", "RATE")] = None
    decay_passes: Annotated[
        float | None, _transformer_option("the passes in which weight decay divides by e.  [default: 2]")
    ] = None
    seed: Annotated[int | None, _transformer_option("the seed.  [default: 0]")] = None
    device: Annotated[str | None, _transformer_option("torch's device.  [default: a GPU, if any]", "NAME")] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def evaluate(
    models: Annotated[list[str], typer.Argument(metavar="MODEL", help=MODEL_HELP)],
    text: Annotated[list[str], typer.Option(metavar="FILE...", help="Held-out text. Each file gets its own rows.")],
    reading: ReadingOptions,
    transformer: TransformerOptions,
    reference: Annotated[
        str | None, typer.Option(metavar="FILE", help="Pair the files by line, and give costs relative to this one.")
    ] = None,
    family: FamilyOption = None,
    lm_text: LmTextOption = None,
    lm: Annotated[LanguageModel, typer.Option(help="The model that gives bits per byte.")] = LanguageModel.ngram,
    order: OrderOption = 5,
    compose: Annotated[bool, typer.Option("--compose", help="Give the transformer composed embeddings.")] = False,
    progress: ProgressOption = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with charts.")] = None,
    force: ForceOption = False,
) -> None:
    """Compare tokenizers on your languages."""
    from ..evaluation import TransformerLM, comparison, table

    if json and csv:
        raise ValueError("Give only one of --json and --csv.")
    if reference is not None and reading.documents == "file":
        raise ValueError("--reference pairs the files by line, so it cannot go with --documents file. Leave one out.")
    if force and not report:
        raise ValueError("--force needs --report, as nothing else is written.")
    given = transformer.given()
    if given and lm is not LanguageModel.transformer:
        raise ValueError(f"--{next(iter(given)).replace('_', '-')} is for the transformer. Add --lm transformer.")
    check_outputs([report], [*models, *text, *(lm_text or ())])
    check_replaceable({Output.REPORT: report}, force)
    with ExitStack() as drafts:
        page = report and drafts.enter_context(replacing(report))
        result = comparison.evaluate(
            models,
            reading.reader(text),
            reference=reference,
            lm_text=reading.reader(lm_text) if lm_text else None,
            family=family,
            order=order,
            lm=TransformerLM(**given) if lm is LanguageModel.transformer else lm.value,
            compose=compose,
            progress=shows_progress(progress),
        )
        if page:
            page.write(result.to_html().encode())
    if json or csv:
        print(result.to_json() if json else result.to_csv().rstrip("\n"))
        return
    print_table(table.cells(result.rows), left=2)
    print("", *table.notes(result.rows), sep="\n")
    for name, short in table.short_names(list(result.gini)).items():
        print(f"Gini coefficient of {short}: {result.gini[name]:.3f}")
