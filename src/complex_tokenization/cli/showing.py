"""The commands that show tokens and graphs."""

import os
from itertools import chain, cycle, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api.tokenizer import Tokenizer
from ..base import batched, warn
from ..display.explanation import Explainer
from ..display.readable import printable, readable
from ..encoding.codec import encodable
from ..models import BYTES, Model
from ..reading.reader import Reader
from ..storage.lookalikes import Output
from ..text import AllowedSpecial
from . import shared
from .models import ModelArgument, SourceOptions, place_lines
from .options import Option

_STYLES = ("black on bright_cyan", "black on bright_yellow", "black on bright_green", "black on bright_magenta")


def show(
    model: ModelArgument,
    source: SourceOptions,
    reading: shared.ReadingOptions,
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help="Texts to tokenize.")] = None,
    file: Annotated[str | None, Option("Tokenize this file's text.", "FILE")] = None,
    ids: Annotated[bool, Option("Print each text's ids too.")] = False,
    explain: Annotated[bool, Option("Print the merges that made each token.")] = False,
    compare: Annotated[str | None, Option("Show this model's tokens too, for the same text.", "MODEL")] = None,
    limit: Annotated[int, Option("How many tokens of the vocabulary, or conversations; 0 for all.", "N", min=0)] = 40,
    chat: shared.ChatOption = False,
    chat_template: shared.ChatTemplateOption = None,
    allow_special: shared.AllowSpecialOption = False,
) -> None:
    """Show a text's tokens, or describe a model.

    Without a text, it prints the settings, where the model runs, and its vocabulary.
    """
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if chat or chat_template:
        if not chat or not (file or texts) or explain or compare or allow_special:
            raise ValueError("--chat takes a file of conversations, and none of --explain, --compare, --allow-special.")
        reader = reading.reader([*(texts or ()), *([file] if file else ())])
        _print_conversations(console, source.tokenizer(model), chat_template, reader, limit, ids)
        return
    if (explain or compare) and not texts and not file:
        raise ValueError("--explain and --compare need a text, or --file.")
    if texts and not compare and texts[0].endswith(".json") and os.path.isfile(texts[0]):  # noqa: PTH113
        warn(f"{texts[0]} is taken as a text. For a second model, put --compare before it.")
    names = [model, compare] if compare else [model]
    tokenizers = source.tokenizers(model, compare) if compare else [source.tokenizer(model)]
    if not texts and not file:
        _print_settings(console, tokenizers[0].model)
        _print_vocabulary(console, tokenizers[0].model, limit)
    explainers = [Explainer(each.codec) if explain else None for each in tokenizers]
    allowed: AllowedSpecial = "all" if allow_special else ()
    documents = encodable(reading.reader([file] if file else []), [each.codec for each in tokenizers])
    for text in chain(texts or (), documents):
        for name, tokenizer, explainer in zip(names, tokenizers, explainers, strict=True):
            encoded = tokenizer.encode(text, allowed_special=allowed)
            _print_tokens(console, tokenizer.model, encoded)
            if ids:
                console.print(*encoded)
            if encoded:
                size = len(text.encode())
                label = f"{printable(name)}: " if compare else ""
                figures = f"{size} bytes, {len(encoded)} tokens, {size / len(encoded):.2f} bytes each"
                console.print(f"  {label}{figures}", style="dim")
            if not tokenizer.is_lossless and (decoded := tokenizer.decode(encoded)) != text:
                console.print(f"  This model loses text. It decodes to: {printable(decoded)}", style="dim")
            if explainer and encoded:
                found = tokenizer.model.vocabulary.specials.to_find(allowed)
                console.out(*explainer.explain(text, found), sep="\n")


def _print_tokens(console: Any, model: Model, ids: list[int]) -> None:
    from rich.text import Text

    has_colour = console.color_system and not console.no_color
    separator = Text("" if has_colour else "│")
    for row in batched(model.vocabulary.tokens_of(ids), 1, lambda token: b"\n" in token):  # A line end closes a row.
        labels = [readable(token, model) for token in row]
        console.print(separator.join(map(Text, labels, cycle(_STYLES))))
    if not ids:
        console.print()


def _print_conversations(
    console: Any, tokenizer: Tokenizer, template: Path | None, reader: Reader, limit: int, shows_ids: bool
) -> None:
    from ..chats.encoder import ChatEncoder, with_chat_template

    encoder = ChatEncoder(with_chat_template(tokenizer.model, shared.text_of_template(template)), reader.options)
    with reader.jobs(encoder.needs) as jobs:
        batches = encoder.encoded(jobs, threads=1)
        each = ((ids[a:b], mask[a:b]) for ids, bounds, mask in batches for a, b in pairwise(bounds))
        for ids, mask in islice(each, limit or None):
            for is_trained, run in groupby(zip(ids.tolist(), mask, strict=True), itemgetter(1)):
                lines = tokenizer.decode([token_id for token_id, _ in run]).split("\n")
                text = "\n".join(map(printable, lines))
                console.print(f"⟦{text}⟧" if is_trained else text, style="bold green" if is_trained else None, end="")
            console.print("", *([" ".join(map(str, ids))] if shows_ids else []), sep="\n")
            console.print(f"  {len(ids):,} tokens, of which the {mask.sum():,} in ⟦ ⟧ are trained on", style="dim")


def _print_settings(console: Any, model: Model) -> None:
    settings = model.settings
    values: dict[str, object] = {
        "variant": model.variant,
        "units": settings.units_name,
        "pretokenizer": settings.pretokenizer,
        "scripts": ", ".join(map(repr, settings.scripts)) or "none",
        "merge size": settings.merge_size,
        "normalizer": settings.normalizer or "none",
        "rule": model.rule.name,
        "tie break": settings.tie_break,
    }
    if phase := settings.second_phase:
        joins = "whole words" if phase.whole_words else f"fragments of up to {phase.max_words} words"
        values["second phase"] = f"{joins}, after {phase.start} merges"
    if not model.is_lossless:
        values["lossless"] = "no: decoding may not give a text back"
    values["vocabulary"] = f"{len(model.vocabulary):,}"
    values["merges"] = f"{len(model.merges):,}"
    values["special tokens"] = " ".join(model.vocabulary.specials.ids) or "none"
    values["end token"] = model.roles.eos_token or "none"
    for name, value in values.items():
        console.print(f"{name:<16}{printable(str(value))}")
    console.print("", *place_lines(model), sep="\n")


def _print_vocabulary(console: Any, model: Model, limit: int) -> None:
    vocabulary = model.vocabulary
    ids = list(range(len(vocabulary)))
    if limit:
        byte_ids = {vocabulary.ids.get(byte) for byte in BYTES}
        ids = [token_id for token_id in ids if token_id not in byte_ids][:limit]
    console.out("", *(f'{token_id:>8}  "{readable(vocabulary.tokens[token_id], model)}"' for token_id in ids), sep="\n")
    if limit:
        console.print(f"{len(ids):,} of {len(vocabulary):,} tokens, without the bytes. --limit 0 lists all.")


def draw(
    model: ModelArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A short text.")],
    output: Annotated[Path, Option(".svg, .png, .dot, or .gif for an animation.", "FILE")],
    source: SourceOptions,
    merges: Annotated[int | None, Option("Apply only this many merges.  [default: all]", "N", min=0)] = None,
    force: shared.ForceOption = False,
) -> None:
    """Draw a text's graph, or its merging step by step."""
    from ..display.drawing import format_of

    shared.check_outputs({Output[format_of(output).upper()]: output}, [], force)
    source.tokenizer(model).draw(text, output, merges)
