"""An evaluation for people: its table of figures, and its page of HTML."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from math import ceil, floor, log10
from typing import Any, NamedTuple, Self

from ..base import _native, spread_sample, without_lines_holding
from ..display.readable import printable
from ..editing.shrinking import after_merges
from ..encoding.codec import codec_for
from ..text import NO_SPECIALS
from .auditing import audit, script_line, summary_rows
from .metrics import BITS_PER_LOST_BYTE, RENYI_ALPHA, Tally, Text, split_positions
from .subjects import Subject

Rows = list[dict[str, Any]]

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

_SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")  # Okabe and Ito's.
_TOKENS = ("#bfe3ff", "#ffe9a8", "#c9f2c7", "#f6cdee")
_SAMPLES = 2  # Of each text.
_SAMPLE_CLUSTERS = 110
_CURVE_BYTES = 1_000_000
_CURVE_POINTS = 8  # After the first. They are closer together at the start.


def notes(rows: Rows) -> Iterator[str]:
    yield f"Rényi efficiency has alpha = {RENYI_ALPHA}, over the whole vocabulary. Words are what white space parts."
    if _have_losses(rows):
        cost = f"Each of its bytes counts as one token, and as {BITS_PER_LOST_BYTE} bits"
        yield f"Lost text became unknown tokens, or was dropped. {cost}."
    if "relative_cost" in rows[0]:
        yield "Relative cost and Gini compare one model's languages. To compare models, go by tokens."


def _have_losses(rows: Rows) -> bool:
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
    parts = name.replace(os.sep, "/").rstrip("/").split("/")
    fewest = 2 if _USUAL_FILE_NAME.fullmatch(parts[-1]) else 1
    return [*("/".join(parts[-count:]) for count in range(fewest, len(parts))), name]


def cells(rows: Rows) -> list[list[str]]:
    """Return a header, and then the rows text by text."""
    texts, models = (short_names([row[key] for row in rows]) for key in ("text", "model"))
    keys = [key for key in _COLUMNS if key in rows[0] and (key not in _LOSSES or _have_losses(rows))]
    table = [["text", "model", *(_COLUMNS[key][0] for key in keys)]]
    for row in (row for text in texts for row in rows if row["text"] == text):
        figures = (_formatted(row[key], _COLUMNS[key][1]) for key in keys)
        table.append([texts[row["text"]], models[row["model"]], *figures])
    return table


def _formatted(value: float, style: str) -> str:
    text = format(value, style)
    if text == "0.0%" and value > 0:
        return "<0.1%"
    return ">99.9%" if text == "100.0%" and value < 1 else text


def page(rows: Rows, gini: Mapping[str, float], subjects: Mapping[str, Subject], texts: list[Text]) -> str:
    """Fill in report.html."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader(__package__, "")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    lines = texts[0].document_count  # Of every text, if they are aligned.
    samples = [(text.name, sample) for text in texts for sample in _samples_of(text)]
    return jinja.get_template("report.html", globals={"Axes": _Axes, "formatted": _formatted}).render(
        rows=[row | {"cost": row["tokens"] / lines if gini else 1 / row["bytes_per_token"]} for row in rows],
        gini=gini,
        names=short_names(list(subjects)),
        titles=short_names([text.name for text in texts]),
        colours={name: _colour(index) for index, name in enumerate(subjects)},
        curves={name: _curve(subject, texts) for name, subject in subjects.items()},
        samples=[(name, [_coloured(subject, sample) for subject in subjects.values()]) for name, sample in samples],
        audits={name: _audit(subject, texts) for name, subject in subjects.items()},
        cells=cells(rows),
        notes=notes(rows),
    )


class _Axes(NamedTuple):
    x_ticks: list[float]
    y_ticks: list[float]

    @classmethod
    def from_zero(cls, points: list[tuple[int, float]]) -> Self:
        return cls(*(_ticks(0, max(values)) for values in zip(*points, strict=True)))

    @classmethod
    def around(cls, xs: list[float], ys: list[float]) -> Self:
        """For points that differ by a few percent."""
        return cls(_ticks(0.98 * min(xs), 1.02 * max(xs)), _ticks(0.99 * min(ys), 1.01 * max(ys)))

    def x(self, value: float) -> float:
        return round(45 + 440 * _share(value, self.x_ticks), 1)

    def y(self, value: float) -> float:
        return round(290 - 265 * _share(value, self.y_ticks), 1)


def _share(value: float, ticks: list[float]) -> float:
    return (value - ticks[0]) / (ticks[-1] - ticks[0])


def _ticks(lowest: float, highest: float) -> list[float]:
    """Return about five round numbers that reach from the one to the other."""
    span = highest - lowest or 1
    unit = 10.0 ** (ceil(log10(span)) - 2)
    step = next(unit * factor for factor in (2, 5, 10, 20) if span <= 5 * unit * factor)
    first = floor(lowest / step)
    last = max(ceil(highest / step), first + 1)
    return [step * index for index in range(first, last + 1)]


def _colour(index: int) -> str:
    """Beyond the palette, hues go round by the golden angle, so that none comes twice."""
    return _SERIES[index] if index < len(_SERIES) else f"hsl({index * 137.508 % 360:.1f} 70% {30 + index % 2 * 35}%)"


def _audit(subject: Subject, texts: list[Text]) -> dict[str, Any] | None:
    if subject.own is None:
        return None
    lacking = subject.own.model.vocabulary.lacking_bytes
    documents = (each for text in texts for each in text.documents)
    result = audit(subject.own, (run for each in documents for run in without_lines_holding(each, lacking)))
    return {"scripts": script_line(result), "rows": summary_rows(result)}


def _curve(subject: Subject, texts: list[Text]) -> list[tuple[int, float]]:
    """Return bytes per token after more and more merges, on a sample of every text."""
    if subject.own is None or not subject.own.model.merges:
        return []
    model = subject.own.model
    step = ceil(sum(text.bytes for text in texts) / _CURVE_BYTES)
    sample = tuple(passage for text in texts for passage in spread_sample(text.documents, text.characters, step))
    size = sum(len(document.encode()) for document in sample)
    counts = {len(model.merges) * point**2 // _CURVE_POINTS**2 for point in range(_CURVE_POINTS + 1)}
    points = []
    with suppress(ValueError):  # An imported model may lack a byte of the text.
        for count in sorted(counts):
            ids, _ = codec_for(after_merges(model, count), "native").encode_to_numpy(sample, NO_SPECIALS, 1)
            points.append((count, size / len(ids)))
    return points


def _samples_of(text: Text) -> list[str]:
    lines = [line for document in text.documents for line in document.split("\n") if line.strip()]
    chosen = (lines[len(lines) * number // _SAMPLES].removesuffix("\r") for number in range(_SAMPLES) if lines)
    return ["".join(_native.split_clusters(each[:2000])[:_SAMPLE_CLUSTERS]) for each in dict.fromkeys(chosen)]


def _coloured(subject: Subject, sample: str) -> tuple[list[dict[str, Any]], Tally]:
    """Only backgrounds tell tokens apart, and no cluster is cut, so that letters join and run as in plain text."""
    spans = subject.spans([sample])
    split = split_positions(subject, sample, spans)
    clusters = []
    start = 0
    for cluster in _native.split_clusters(sample):
        end = start + len(cluster)
        tokens = ((spans.starts < end) & (spans.ends > start)).nonzero()[0].tolist()  # By their numbers in the sample.
        clusters.append(((tokens, not split.isdisjoint(range(start, end))), cluster))
        start = end
    runs = []
    for (tokens, is_split), run in groupby(clusters, lambda each: each[0]):
        ids = spans.ids[tokens].tolist()
        stops = (f"{_TOKENS[n % len(_TOKENS)]} 0 {(at + 1) / len(tokens):.0%}" for at, n in enumerate(tokens))
        style = f"background:linear-gradient({','.join(stops)})" if tokens else ""
        text = printable("".join(cluster for _, cluster in run))
        kind = "split" if is_split else "whole"
        if subject.unknown_id in ids or not (ids or text.isspace()):
            kind = "lost"
        runs.append({"kind": kind, "style": style, "labels": map(subject.label, ids), "text": text})
    return runs, Tally(subject, Text("A sample", [sample]))
