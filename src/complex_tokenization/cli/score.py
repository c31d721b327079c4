import json
from typing import Annotated

import typer

from ..display.readable import printable
from .models import FamilyOption, ModelArgument
from .options import LmTextOption, OrderOption, ReadingOptions
from .tables import print_table


def score(
    model: ModelArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text to score.")],
    reading: ReadingOptions,
    lm: Annotated[
        str | None, typer.Option(metavar="NAME", help="A causal model of transformers that uses this tokenizer.")
    ] = None,
    family: FamilyOption = None,
    lm_text: LmTextOption = None,
    order: OrderOption = 5,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many of the likeliest tokens to show.")] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, shaped like OpenAI's logprobs.")] = False,
) -> None:
    """Show each token's log-probability under a language model."""
    from .. import evaluation

    documents = reading.reader(lm_text or ())  # Even of no file, so that its options are not ignored in silence.
    content = evaluation.score(
        model, text, lm=lm or None, lm_text=documents if lm_text else None, order=order, top=top, family=family
    )
    if as_json:
        print(json.dumps({"content": content}))
        return
    table = [["token", "logprob", "likeliest"]]
    for each in content:
        logprob = "" if each["logprob"] is None else f"{each['logprob']:7.3f}"
        others = [f"{_quoted(other['token'])} {other['logprob']:.2f}" for other in each["top_logprobs"]]
        table.append([_quoted(each["token"]), logprob, "  ".join(others)])
    print_table(table, left=3)


def _quoted(token: str) -> str:
    return f'"{printable(token)}"'
