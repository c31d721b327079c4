"""The HTML report of an evaluation, with its charts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape
from importlib.resources import files
from itertools import groupby
from math import ceil, floor, log10
from typing import Any

from ..base import _native
from ..base.passages import spread_sample, without_lines_holding
from ..display.readable import printable
from ..editing.shrinking import after_merges
from ..encoding.codec import codec_for
from ..text.specials import NO_SPECIALS
from .auditing import audit, script_line, summary_rows
from .metrics import Tally, Text, cells, formatted, notes, short_names, split_places
from .subjects import Subject

Point = tuple[float, float]


def line_chart(curves: Mapping[str, Sequence[Point]], x_title: str, y_title: str) -> str:
    xs, ys = zip(*(point for curve in curves.values() for point in curve), strict=True)
    axes = _Axes(_ticks(0, max(xs)), _ticks(0, max(ys)))
    marks = []
    for colour, curve in curves.items():
        line = " ".join(f"{axes.x(x)},{axes.y(y)}" for x, y in curve)
        marks.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
    return axes.around(marks, x_title, y_title)


def scatter_chart(points: Sequence[tuple[str, str, Point]], x_title: str, y_title: str) -> str:
    """Each point has a name and a colour. The axes span only the points, as these differ by a few percent."""
    xs, ys = zip(*(point for _, _, point in points), strict=True)
    axes = _Axes(_ticks(0.98 * min(xs), 1.02 * max(xs)), _ticks(0.99 * min(ys), 1.01 * max(ys)))
    marks = (
        f'<circle cx="{axes.x(x)}" cy="{axes.y(y)}" r="6" fill="{colour}"><title>{name}</title></circle>'
        for name, colour, (x, y) in points
    )
    return axes.around(marks, x_title, y_title)


class _Axes:
    def __init__(self, x_ticks: list[float], y_ticks: list[float]) -> None:
        self._x_ticks = x_ticks
        self._y_ticks = y_ticks

    def x(self, value: float) -> float:
        return round(45 + 440 * _share(value, self._x_ticks), 1)

    def y(self, value: float) -> float:
        return round(290 - 265 * _share(value, self._y_ticks), 1)

    def around(self, marks: Iterable[str], x_title: str, y_title: str) -> str:
        grid = [f'<text x="{self.x(tick)}" y="308" text-anchor="middle">{tick:,.10g}</text>' for tick in self._x_ticks]
        for tick in self._y_ticks:
            grid.append(f'<path d="M45 {self.y(tick)}h440" stroke="#ddd"/>')
            grid.append(f'<text x="38" y="{self.y(tick) + 4}" text-anchor="end">{tick:g}</text>')
        return (
            f'<svg viewBox="0 0 520 330" role="img" aria-label="{y_title.capitalize()} against {x_title}">'
            f'{"".join(grid)}{"".join(marks)}<text x="0" y="12">{y_title}</text>'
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


_SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")  # Okabe and Ito's.
_TOKENS = ("#bfe3ff", "#ffe9a8", "#c9f2c7", "#f6cdee")
_SAMPLES = 2  # Of each text.
_SAMPLE_CLUSTERS = 110
_CURVE_BYTES = 1_000_000
_CURVE_POINTS = 8  # After the first. They are closer together at the start.


def report_page(
    rows: list[dict[str, Any]], gini: Mapping[str, float], subjects: Mapping[str, Subject], texts: list[Text]
) -> str:
    names = {name: escape(short) for name, short in short_names(list(subjects)).items()}
    titles = {name: escape(short) for name, short in short_names([text.name for text in texts]).items()}
    colours = {name: _colour(index) for index, name in enumerate(subjects)}
    legend = "".join(f'<li><i style="background:{colours[name]}"></i><bdi>{names[name]}</bdi></li>' for name in names)
    header, *body = cells(rows)
    markup = [
        f"<h1>Tokenizers compared</h1><ul>{legend}</ul>",
        "<div class='charts'><section><h2>Compression against merges</h2>",
        _curves({colours[name]: _curve(subject, texts) for name, subject in subjects.items()}),
        "</section><section>",
        *_costs(rows, gini, texts[0].document_count, names, titles, colours),
        "</section></div>",
        *_predictions(rows, names, titles, colours),
        "<h2>Sample sentences</h2><p>Each colour is a token. Stripes are a cluster that several tokens "
        "share, and <span class='split'>a dotted line</span> marks where a token is only part of a character. "
        "<span class='lost'>Struck text</span> is unknown or dropped. Point at one to see its tokens.</p>"
        "<table class='samples'><tr><th>text</th>",
        *(f"<th><bdi>{name}</bdi></th>" for name in names.values()),
        "</tr>",
    ]
    for text in texts:
        for sample in _samples(text):
            markup += [
                f"<tr><th><bdi>{titles[text.name]}</bdi></th>",
                *(_coloured(each, sample) for each in subjects.values()),
                "</tr>",
            ]
    markup += [
        "</table>",
        *_audits(subjects, texts, names),
        "<h2>Figures</h2><table class='figures'>",
        _row("th", header),
        *(_row("td", row) for row in body),
        "</table>",
        *(f"<p>{escape(note)}</p>" for note in notes(rows)),
    ]
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<title>Tokenizers compared</title><style>{style}</style>{''.join(markup)}</html>\n"
    )


def _colour(index: int) -> str:
    """Beyond the palette, hues go round by the golden angle, so that none comes twice."""
    return _SERIES[index] if index < len(_SERIES) else f"hsl({index * 137.508 % 360:.1f} 70% {30 + index % 2 * 35}%)"


def _row(tag: str, row: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}><bdi>{escape(cell)}</bdi></{tag}>' for cell in row)}</tr>"


def _curve(subject: Subject, texts: list[Text]) -> list[tuple[int, float]]:
    """Return bytes per token after more and more merges, on a sample of every text."""
    model = subject.own.model if subject.own else None
    if model is None or not model.merges:
        return []
    step = ceil(sum(text.bytes for text in texts) / _CURVE_BYTES)
    sample: tuple[str, ...] = ()
    for text in texts:
        sample += tuple(spread_sample(text.documents, text.characters, step))
    size = sum(len(document.encode()) for document in sample)
    counts = {len(model.merges) * point**2 // _CURVE_POINTS**2 for point in range(_CURVE_POINTS + 1)}
    points = []
    with suppress(ValueError):  # An imported model may lack a byte of the text.
        for count in sorted(counts):
            ids, _ = codec_for(after_merges(model, count), "native").encode_to_numpy(sample, NO_SPECIALS, 1)
            points.append((count, size / len(ids)))
    return points


def _curves(curves: Mapping[str, list[tuple[int, float]]]) -> str:
    if not any(curves.values()):
        return "<p>None of these tokenizers is a list of merges.</p>"
    chart = line_chart(curves, "merges", "bytes per token")
    return f"{chart}<p>On a sample of all the texts, for the tokenizers that are lists of merges.</p>"


def _predictions(
    rows: list[dict[str, Any]], names: Mapping[str, str], titles: Mapping[str, str], colours: Mapping[str, str]
) -> Iterator[str]:
    if "bits_per_byte" not in rows[0]:
        return
    judge = "a small transformer" if "best_pass" in rows[0] else "an n-gram model"
    yield f"<h2>Bits per byte against tokens</h2><p>Under {judge}. Lower and further left is better.</p>"
    yield "<div class='charts'>"
    for text, title in titles.items():
        of_text = [row for row in rows if row["text"] == text]
        points = [
            (names[row["model"]], colours[row["model"]], (row["tokens"], row["bits_per_byte"])) for row in of_text
        ]
        yield f"<section><h3><bdi>{title}</bdi></h3>{scatter_chart(points, 'tokens', 'bits per byte')}</section>"
    yield "</div>"


def _costs(
    rows: list[dict[str, Any]],
    gini: Mapping[str, float],
    lines: int,
    names: Mapping[str, str],
    titles: Mapping[str, str],
    colours: Mapping[str, str],
) -> Iterator[str]:
    """All models are on one scale. Over its own reference, a model would look better for being bad at that."""
    costs = {(row["text"], row["model"]): row["tokens"] / lines if gini else 1 / row["bytes_per_token"] for row in rows}
    lost = {(row["text"], row["model"]): row["lost_text"] for row in rows}
    highest = max(costs.values()) or 1
    yield f"<h2>Cost per language</h2><p>Tokens per {'line' if gini else 'byte'}. Lower is better."
    if any(lost.values()):
        yield " Text that is unknown or dropped is lost, and costs a token for each byte."
    yield "</p><div class='costs'>"
    for text, title in titles.items():
        yield f"<div><bdi>{title}</bdi>"
        for name, colour in colours.items():
            bar = f'<i style="width:{100 * costs[text, name] / highest:.1f}%;background:{colour}"></i>'
            loss = f", {formatted(lost[text, name], '.1%')} lost" if lost[text, name] else ""
            cost = format(costs[text, name], ",.1f" if gini else ".2f")
            yield f"<small><bdi>{names[name]}</bdi><span>{cost}{escape(loss)}</span></small>{bar}"
        yield "</div>"
    yield "</div>"
    if gini:
        yield f"<p>Gini coefficient: {', '.join(f'<bdi>{names[name]}</bdi> {gini[name]:.3f}' for name in gini)}.</p>"


def _audits(subjects: Mapping[str, Subject], texts: list[Text], names: Mapping[str, str]) -> Iterator[str]:
    yield "<h2>Audit</h2><p>Doubtful tokens, judged on all the texts. "
    yield "<code>ctok audit --json</code> lists every one.</p>"
    for name, subject in subjects.items():
        yield f"<h3><bdi>{names[name]}</bdi></h3>"
        if subject.own is None:
            yield "<p>Only its own library can run it, so it has no audit.</p>"
            continue
        lacking = subject.own.model.vocabulary.lacking_bytes
        documents = (each for text in texts for each in text.documents)
        result = audit(subject.own, (run for each in documents for run in without_lines_holding(each, lacking)))
        yield f"<p>{escape(script_line(result))}</p><table class='audit'>{_row('th', ['kind', 'count', 'examples'])}"
        yield from (_row("td", list(row)) for row in summary_rows(result))
        yield "</table>"


def _samples(text: Text) -> list[str]:
    lines = [line for document in text.documents for line in document.split("\n") if line.strip()]
    chosen = (lines[len(lines) * number // _SAMPLES].removesuffix("\r") for number in range(_SAMPLES) if lines)
    return ["".join(_native.split_clusters(each[:2000])[:_SAMPLE_CLUSTERS]) for each in dict.fromkeys(chosen)]


def _coloured(subject: Subject, sample: str) -> str:
    """Only backgrounds tell tokens apart, and no cluster is cut, so that letters join and run as in plain text."""
    spans = subject.spans([sample])
    ids = spans.ids.tolist()
    split = split_places(subject, sample, spans)
    clusters = []
    start = 0
    for cluster in _native.split_clusters(sample):
        end = start + len(cluster)
        holders = ((spans.starts < end) & (spans.ends > start)).nonzero()[0].tolist()
        clusters.append(((holders, not split.isdisjoint(range(start, end))), cluster))
        start = end
    elements = []
    unknown = {number for number, token_id in enumerate(ids) if token_id == subject.unknown_id}
    for (holders, is_split), run in groupby(clusters, lambda each: each[0]):
        stops = (f"{_TOKENS[n % len(_TOKENS)]} 0 {(at + 1) / len(holders):.0%}" for at, n in enumerate(holders))
        style = f"background:linear-gradient({','.join(stops)})" if holders else ""
        title = escape(" │ ".join(subject.label(ids[number]) for number in holders))
        text = escape(printable("".join(cluster for _, cluster in run)))
        is_lost = not unknown.isdisjoint(holders) if holders else not text.isspace()
        kind = "lost" if is_lost else "split" if is_split else "whole"
        elements.append(f'<span class="{kind}" style="{style}" title="{title}">{text}</span>')
    tally = Tally(subject, Text("A sample", [sample]))
    count = f"{tally.tokens} tokens" + (
        f", with one for each of {tally.lost_bytes} lost bytes" if tally.lost_bytes else ""
    )
    return f'<td><div dir="auto" lang="">{"".join(elements)}</div><small>{count}</small></td>'
