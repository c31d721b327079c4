from pathlib import Path
from typing import Annotated

import typer

from .models import ModelArgument, SourceOptions


def draw(
    model: ModelArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A short text.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help=".svg, .png, .dot, or .gif for an animation.")
    ],
    source: SourceOptions,
    merges: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Apply only this many merges.  [default: all]")
    ] = None,
) -> None:
    """Draw a text's graph, or its merging step by step."""
    source.tokenizer(model).draw(text, output, merges)
