"""The report's charts, as SVG. Each series is known by its colour."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil, floor, log10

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
