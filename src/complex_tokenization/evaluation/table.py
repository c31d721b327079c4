"""An evaluation's rows as text for people."""

from typing import Any

from ..display.readable import printable
from .metrics import RENYI_ALPHA

_COLUMNS = {
    "vocab_size": ("vocabulary", ","),
    "tokens": ("tokens", ","),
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
NOTE = f"Rényi efficiency has alpha = {RENYI_ALPHA}, over the whole vocabulary. Words are what white space parts."


def short_names(names: list[str]) -> dict[str, str]:
    """Drop the folders, unless only they tell two names apart."""
    short = {name: name.rstrip("/").rpartition("/")[2] for name in names}
    return {name: printable(short[name] if len(set(short.values())) == len(short) else name) for name in short}


def cells(rows: list[dict[str, Any]]) -> list[list[str]]:
    """Return a header, and then the rows text by text."""
    texts, models = (short_names([row[key] for row in rows]) for key in ("text", "model"))
    keys = [key for key in _COLUMNS if key in rows[0]]
    body = [
        [texts[text], models[row["model"]], *(_formatted(row[key], _COLUMNS[key][1]) for key in keys)]
        for text in texts
        for row in rows
        if row["text"] == text
    ]
    return [["text", "model", *(_COLUMNS[key][0] for key in keys)], *body]


def _formatted(value: float, style: str) -> str:
    text = format(value, style)
    return ">99.9%" if text == "100.0%" and value < 1 else text
