"""An evaluation's rows as text for people."""

import os
import re
from typing import Any

from ..display.readable import printable
from .metrics import BITS_PER_LOST_BYTE, RENYI_ALPHA

_COLUMNS = {
    "vocab_size": ("vocabulary", ","),
    "tokens": ("tokens", ","),
    "unknown_tokens": ("unknown tokens", ".1%"),
    "lost_text": ("lost text", ".1%"),
    "bytes_per_token": ("bytes / token", ".2f"),
    "characters_per_token": ("chars / token", ".2f"),
    "tokens_per_word": ("tokens / word", ".2f"),
    "vocabulary_used": ("vocab. used", ".1%"),
    "renyi_efficiency": ("Rényi eff.", ".3f"),
    "split_characters": ("split chars", ".1%"),
    "split_clusters": ("split clusters", ".1%"),
    "round_trips": ("round trips", ".1%"),
    "bits_per_byte": ("bits / byte", ".3f"),
    "best_pass": ("best pass", "d"),
    "relative_cost": ("rel. cost", ".2f"),
}
_LOSSES = ("unknown_tokens", "lost_text")
_USUAL_FILE_NAME = re.compile(r"(tokenizer|tekken|spiece|sentencepiece|model)\.[a-z.]+")


def notes(rows: list[dict[str, Any]]) -> list[str]:
    lines = [
        f"Rényi efficiency has alpha = {RENYI_ALPHA}, over the whole vocabulary. Words are what white space parts."
    ]
    if _have_losses(rows):
        lines.append(
            "Lost text became unknown tokens, or was dropped. "
            f"Each of its bytes counts as one token, and as {BITS_PER_LOST_BYTE} bits."
        )
    if "relative_cost" in rows[0]:
        lines.append("Relative cost and Gini compare one model's languages. To compare models, go by tokens.")
    return lines


def _have_losses(rows: list[dict[str, Any]]) -> bool:
    return any(row[key] for row in rows for key in _LOSSES)


def short_names(names: list[str]) -> dict[str, str]:
    """Keep as few of a path's folders as tell it apart. Hub names, and those that a user chose, stay whole."""
    endings = {name: _endings_of(name) for name in names}
    short = {}
    for name, own in endings.items():
        taken = {ending for other in endings if other != name for ending in endings[other]}
        short[name] = printable(next((ending for ending in own if ending not in taken), name))
    return short


def _endings_of(name: str) -> list[str]:
    """The shortest comes first. A name such as tokenizer.json says nothing without its folder."""
    if "://" not in name and not os.path.lexists(name):
        return [name]
    parts = name.rstrip("/").split("/")
    fewest = 2 if _USUAL_FILE_NAME.fullmatch(parts[-1]) else 1
    return [*("/".join(parts[-count:]) for count in range(fewest, len(parts))), name]


def cells(rows: list[dict[str, Any]]) -> list[list[str]]:
    """Return a header, and then the rows text by text."""
    texts, models = (short_names([row[key] for row in rows]) for key in ("text", "model"))
    keys = [key for key in _COLUMNS if key in rows[0] and (key not in _LOSSES or _have_losses(rows))]
    body = [
        [texts[text], models[row["model"]], *(formatted(row[key], _COLUMNS[key][1]) for key in keys)]
        for text in texts
        for row in rows
        if row["text"] == text
    ]
    return [["text", "model", *(_COLUMNS[key][0] for key in keys)], *body]


def formatted(value: float, style: str) -> str:
    text = format(value, style)
    if text == "0.0%" and value > 0:
        return "<0.1%"
    return ">99.9%" if text == "100.0%" and value < 1 else text
