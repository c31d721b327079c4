"""An evaluation for people: its table of figures, and its page of HTML."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from html import escape
from importlib.resources import files
from itertools import groupby
from math import ceil, floor, log10
from typing import Any, NamedTuple

from ..base import _native
from ..base.passages import spread_sample, without_lines_holding
from ..display.readable import printable
from ..editing.shrinking import after_merges
from ..encoding.codec import codec_for
from ..text.specials import NO_SPECIALS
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
        yield (
            "Lost text became unknown tokens, or was dropped. "
            f"Each of its bytes counts as one token, and as {BITS_PER_LOST_BYTE} bits."
        )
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
    body = [
        [texts[text], models[row["model"]], *(_formatted(row[key], _COLUMNS[key][1]) for key in keys)]
        for text in texts
        for row in rows
        if row["text"] == text
    ]
    return [["text", "model", *(_COLUMNS[key][0] for key in keys)], *body]


def _formatted(value: float, style: str) -> str:
    text = format(value, style)
    if text == "0.0%" and value > 0:
        return "<0.1%"
    return ">99.9%" if text == "100.0%" and value < 1 else text


class Page:
    def __init__(self, rows: Rows, gini: Mapping[str, float], subjects: Mapping[str, Subject], texts: list[Text]):
        self._rows = rows
        self._gini = gini
        self._subjects = subjects
        self._texts = texts
        self._names = {name: escape(short) for name, short in short_names(list(subjects)).items()}
        self._titles = {name: escape(short) for name, short in short_names([text.name for text in texts]).items()}
        self._colours = {name: _colour(index) for index, name in enumerate(subjects)}

    def html(self) -> str:
        style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
            f"<title>Tokenizers compared</title><style>{style}</style>{''.join(self._body())}</html>\n"
        )

    def _body(self) -> Iterator[str]:
        yield "<h1>Tokenizers compared</h1><ul>"
        for name, colour in self._colours.items():
            yield f'<li><i style="background:{colour}"></i><bdi>{self._names[name]}</bdi></li>'
        yield f"</ul><div class='charts'><section><h2>Compression against merges</h2>{self._compression()}</section>"
        yield f"<section>{''.join(self._costs())}</section></div>"
        if "bits_per_byte" in self._rows[0]:
            yield from self._predictions()
        yield from self._samples()
        yield from self._audits()
        yield f"<h2>Figures</h2>{_table('figures', *cells(self._rows))}"
        yield from (f"<p>{escape(note)}</p>" for note in notes(self._rows))

    def _compression(self) -> str:
        curves = {colour: _curve(self._subjects[name], self._texts) for name, colour in self._colours.items()}
        if not any(curves.values()):
            return "<p>None of these tokenizers is a list of merges.</p>"
        xs, ys = zip(*(point for curve in curves.values() for point in curve), strict=True)
        axes = _Axes(_ticks(0, max(xs)), _ticks(0, max(ys)))
        marks = ""
        for colour, curve in curves.items():
            points = " ".join(f"{axes.x(x)},{axes.y(y)}" for x, y in curve)
            marks += f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        chart = axes.around(marks, "merges", "bytes per token")
        return f"{chart}<p>On a sample of all the texts, for the tokenizers that are lists of merges.</p>"

    def _costs(self) -> Iterator[str]:
        """All models are on one scale. Over its own reference, a model would look better for being bad at that."""
        if self._gini:
            unit, style = "line", ",.1f"
            costs = [row["tokens"] / self._texts[0].document_count for row in self._rows]
        else:
            unit, style = "byte", ".2f"
            costs = [1 / row["bytes_per_token"] for row in self._rows]
        highest = max(costs) or 1
        yield f"<h2>Cost per language</h2><p>Tokens per {unit}. Lower is better."
        if any(row["lost_text"] for row in self._rows):
            yield " Text that is unknown or dropped is lost, and costs a token for each byte."
        yield "</p><div class='costs'>"
        for text, title in self._titles.items():
            yield f"<div><bdi>{title}</bdi>"
            for row, cost in zip(self._rows, costs, strict=True):
                if row["text"] == text:
                    loss = escape(f", {_formatted(row['lost_text'], '.1%')} lost") if row["lost_text"] else ""
                    yield f"<small><bdi>{self._names[row['model']]}</bdi><span>{cost:{style}}{loss}</span></small>"
                    yield f'<i style="width:{100 * cost / highest:.1f}%;background:{self._colours[row["model"]]}"></i>'
            yield "</div>"
        yield "</div>"
        if self._gini:
            coefficients = (f"<bdi>{self._names[name]}</bdi> {gini:.3f}" for name, gini in self._gini.items())
            yield f"<p>Gini coefficient: {', '.join(coefficients)}.</p>"

    def _predictions(self) -> Iterator[str]:
        """The axes span only the points, as these differ by a few percent."""
        judge = "a small transformer" if "best_pass" in self._rows[0] else "an n-gram model"
        yield f"<h2>Bits per byte against tokens</h2><p>Under {judge}. Lower and further left is better.</p>"
        yield "<div class='charts'>"
        for text, title in self._titles.items():
            points = {row["model"]: (row["tokens"], row["bits_per_byte"]) for row in self._rows if row["text"] == text}
            xs, ys = zip(*points.values(), strict=True)
            axes = _Axes(_ticks(0.98 * min(xs), 1.02 * max(xs)), _ticks(0.99 * min(ys), 1.01 * max(ys)))
            marks = ""
            for name, (x, y) in points.items():
                marks += f'<circle cx="{axes.x(x)}" cy="{axes.y(y)}" r="6" fill="{self._colours[name]}">'
                marks += f"<title>{self._names[name]}</title></circle>"
            yield f"<section><h3><bdi>{title}</bdi></h3>{axes.around(marks, 'tokens', 'bits per byte')}</section>"
        yield "</div>"

    def _samples(self) -> Iterator[str]:
        header = "".join(f"<th><bdi>{name}</bdi></th>" for name in self._names.values())
        yield (
            "<h2>Sample sentences</h2><p>Each colour is a token. Stripes are a cluster that several tokens "
            "share, and <span class='split'>a dotted line</span> marks where a token is only part of a character. "
            "<span class='lost'>Struck text</span> is unknown or dropped. Point at one to see its tokens.</p>"
            f"<table class='samples'><tr><th>text</th>{header}</tr>"
        )
        for text in self._texts:
            for sample in _samples_of(text):
                coloured = "".join(_coloured(subject, sample) for subject in self._subjects.values())
                yield f"<tr><th><bdi>{self._titles[text.name]}</bdi></th>{coloured}</tr>"
        yield "</table>"

    def _audits(self) -> Iterator[str]:
        yield "<h2>Audit</h2><p>Doubtful tokens, judged on all the texts. "
        yield "<code>ctok audit</code> can list every one, as JSON.</p>"
        for name, subject in self._subjects.items():
            yield f"<h3><bdi>{self._names[name]}</bdi></h3>"
            if subject.own is None:
                yield "<p>Only its own library can run it, so it has no audit.</p>"
                continue
            lacking = subject.own.model.vocabulary.lacking_bytes
            documents = (each for text in self._texts for each in text.documents)
            result = audit(subject.own, (run for each in documents for run in without_lines_holding(each, lacking)))
            yield f"<p>{escape(script_line(result))}</p>"
            yield _table("audit", ["kind", "count", "examples"], *summary_rows(result))


class _Axes(NamedTuple):
    x_ticks: list[float]
    y_ticks: list[float]

    def x(self, value: float) -> float:
        return round(45 + 440 * _share(value, self.x_ticks), 1)

    def y(self, value: float) -> float:
        return round(290 - 265 * _share(value, self.y_ticks), 1)

    def around(self, marks: str, x_title: str, y_title: str) -> str:
        grid = [f'<text x="{self.x(tick)}" y="308" text-anchor="middle">{tick:,.10g}</text>' for tick in self.x_ticks]
        for tick in self.y_ticks:
            grid.append(f'<path d="M45 {self.y(tick)}h440" stroke="#ddd"/>')
            grid.append(f'<text x="38" y="{self.y(tick) + 4}" text-anchor="end">{tick:g}</text>')
        return (
            f'<svg viewBox="0 0 520 330" role="img" aria-label="{y_title.capitalize()} against {x_title}">'
            f'{"".join(grid)}{marks}<text x="0" y="12">{y_title}</text>'
            f'<text x="265" y="326" text-anchor="middle">{x_title}</text></svg>'
        )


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


def _table(kind: str, header: list[str], *body: list[str]) -> str:
    def row(tag: str, texts: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}><bdi>{escape(text)}</bdi></{tag}>" for text in texts) + "</tr>"

    return f"<table class='{kind}'>{row('th', header)}{''.join(row('td', texts) for texts in body)}</table>"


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


def _coloured(subject: Subject, sample: str) -> str:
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
    markup = ""
    for (tokens, is_split), run in groupby(clusters, lambda each: each[0]):
        ids = spans.ids[tokens].tolist()
        stops = (f"{_TOKENS[n % len(_TOKENS)]} 0 {(at + 1) / len(tokens):.0%}" for at, n in enumerate(tokens))
        style = f"background:linear-gradient({','.join(stops)})" if tokens else ""
        title = escape(" │ ".join(map(subject.label, ids)))
        text = escape(printable("".join(cluster for _, cluster in run)))
        kind = "split" if is_split else "whole"
        if subject.unknown_id in ids or not (ids or text.isspace()):
            kind = "lost"
        markup += f'<span class="{kind}" style="{style}" title="{title}">{text}</span>'
    tally = Tally(subject, Text("A sample", [sample]))
    loss = f", with one for each of {tally.lost_bytes} lost bytes" if tally.lost_bytes else ""
    return f'<td><div dir="auto" lang="">{markup}</div><small>{tally.tokens} tokens{loss}</small></td>'
