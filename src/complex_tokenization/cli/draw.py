from pathlib import Path
from typing import Annotated

import typer

from ..api.tokenizer import Tokenizer
from .options import ModelArgument


def draw(
    model: ModelArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A short text.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help=".svg, .png, .dot, or .gif for an animation.")
    ],
    merges: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Apply only this many merges.  [default: all]")
    ] = None,
) -> None:
    """Draw a text's graph, or its merging step by step."""
    Tokenizer.load(model).draw(text, output, merges)
