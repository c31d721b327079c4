import json
from typing import Annotated

import typer

from ..display.readable import printable
from .options import LmTextOption, OrderOption, ReadingOptions
from .tables import print_table


def score(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="Our model, a tokenizer.json, a folder or a hub name.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text to score.")],
    reading: ReadingOptions,
    lm: Annotated[
        str | None, typer.Option(metavar="NAME", help="A causal model of transformers that uses this tokenizer.")
    ] = None,
    lm_text: LmTextOption = None,
    order: OrderOption = 5,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many of the likeliest tokens to show.")] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, shaped like OpenAI's logprobs.")] = False,
) -> None:
    """Show each token's log-probability under a language model."""
    from .. import _native
    from ..evaluation import scoring, subjects

    if bool(lm) == bool(lm_text):
        raise ValueError("Give one language model: --lm-text FILE to fit an n-gram model on, or --lm NAME.")
    _native.to_utf8(text)
    subject = subjects.subject_of(model)
    ids = subject.encode([text])[0].tolist()
    if lm:
        content = scoring.scores(subject, ids, scoring.causal_logits(subject, ids, lm), top, "<unused>")
    else:
        rows = scoring.ngram_logits(subject, ids, list(reading.reader(lm_text or ())), order)
        content = scoring.scores(subject, ids, rows, top, "<end>")
    if as_json:
        print(json.dumps({"content": content}))
        return
    table = [["token", "logprob", "likeliest"]]
    for each in content:
        others = "  ".join(f'"{printable(other["token"])}" {other["logprob"]:.2f}' for other in each["top_logprobs"])
        table.append(
            [f'"{printable(each["token"])}"', "" if each["logprob"] is None else f"{each['logprob']:7.3f}", others]
        )
    print_table(table, left=3)
