from __future__ import annotations

from itertools import chain, cycle
from typing import TYPE_CHECKING, Annotated

import typer

from ..api.tokenizer import Tokenizer, model_of
from ..display.readable import printable, readable
from ..model.model import Model
from ..model.vocabulary import BYTES
from .options import AllowSpecialOption, ModelArgument, ReadingOptions

if TYPE_CHECKING:
    from rich.console import Console

_STYLES = ("black on bright_cyan", "black on bright_yellow", "black on bright_green", "black on bright_magenta")


def show(
    model: ModelArgument,
    reading: ReadingOptions,
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help="Texts to tokenize.")] = None,
    file: Annotated[
        str | None, typer.Option("--file", metavar="FILE", help="Tokenize each document of this file.")
    ] = None,
    ids: Annotated[bool, typer.Option("--ids", help="Print each text's ids too.")] = False,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="How much of the vocabulary to list; 0 for all.")] = 40,
    allow_special: AllowSpecialOption = False,
) -> None:
    """Show a text's tokens, or a model's settings and vocabulary."""
    from rich.console import Console
    from rich.text import Text

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    tokenizer = Tokenizer.load(model)
    if not texts and not file:
        _show_model(console, model_of(tokenizer), limit)
    for text in chain(texts or (), reading.reader([file] if file else [])):
        encoded = tokenizer.encode(text, allowed_special="all" if allow_special else ())
        tokens = (
            readable(model_of(tokenizer).vocabulary.tokens[token_id], model_of(tokenizer)) for token_id in encoded
        )
        separator = "" if console.color_system and not console.no_color else "│"
        console.print(Text(separator).join(map(Text, tokens, cycle(_STYLES))))
        if ids:
            console.print(*encoded)
        if encoded:
            size = len(text.encode())
            console.print(f"  {size} bytes, {len(encoded)} tokens, {size / len(encoded):.2f} bytes each", style="dim")


def _show_model(console: Console, model: Model, limit: int) -> None:
    settings = model.settings
    rows: dict[str, object] = {
        "variant": settings.variant,
        "units": settings.units_name,
        "pretokenizer": settings.pretokenizer,
        "scripts": ", ".join(map(repr, settings.scripts)) or "none",
        "merge size": settings.merge_size,
        "normalizer": settings.normalizer or "none",
        "rule": model.rule.name,
        "tie break": settings.tie_break,
    }
    if second := settings.second_phase:
        joins = "whole words" if second.whole_words else f"parts of up to {second.max_words} words"
        rows["second phase"] = f"{joins}, after {second.start} merges"
    rows |= {
        "vocabulary": f"{len(model.vocabulary):,}",
        "merges": f"{len(model.merges):,}",
        "special tokens": " ".join(model.vocabulary.specials.ids) or "none",
    }
    for name, value in rows.items():
        console.print(f"{name:<16}{printable(str(value))}")
    single_bytes = {model.vocabulary.ids.get(byte) for byte in BYTES}
    listed = [token_id for token_id in range(len(model.vocabulary)) if not limit or token_id not in single_bytes]
    lines = [
        f'{token_id:>8}  "{readable(model.vocabulary.tokens[token_id], model)}"' for token_id in listed[: limit or None]
    ]
    console.out("", *lines, sep="\n")
    if limit:
        console.print(f"{len(lines):,} of {len(model.vocabulary):,} tokens, without the bytes. --limit 0 lists all.")
