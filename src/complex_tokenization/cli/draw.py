from pathlib import Path
from typing import Annotated

import typer

from ..storage.lookalikes import Output
from .models import ModelArgument, SourceOptions
from .options import ForceOption, check_replaceable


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
    force: ForceOption = False,
) -> None:
    """Draw a text's graph, or its merging step by step."""
    from ..display.drawing import format_of

    check_replaceable({Output[format_of(output).upper()]: output}, force)
    source.tokenizer(model).draw(text, output, merges)
