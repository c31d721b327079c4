"""Draws docs/images/speed.svg from the tables in docs/reference/performance.md: python -m benchmarks.chart"""

from .data import ROOT


def first_table(page: str, heading: str) -> list[dict[str, str]]:
    section = page.split(f"\n## {heading}\n")[1]
    table = section[section.index("\n|") :].split("\n\n")[0]
    header, _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in table.strip().split("\n"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def lowest_ratios(rows: list[dict[str, str]], label: str, column: str) -> dict[str, float]:
    """Rows with one label are several peers or patterns, and the worst for us is shown."""
    ratios: dict[str, list[float]] = {}
    for row in rows:
        ratios.setdefault(label.format_map(row), []).append(float(row[column].removesuffix("×")))
    return {name: min(each) for name, each in ratios.items()}


if __name__ == "__main__":
    from matplotlib import pyplot

    page = (ROOT / "docs" / "reference" / "performance.md").read_text(encoding="utf-8")
    training = lowest_ratios(first_table(page, "Training BPE"), "{corpus}, {pattern}", "our speed over its")
    encoding = lowest_ratios(first_table(page, "Encoding"), "{corpus}, {from}", "our speed over the best's")
    figure, panels = pyplot.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
    figure.suptitle("Our speed over the fastest peer's. Left of the line, the peer is faster.")
    for panel, title, ratios in zip(panels, ("Training BPE on bytes", "Encoding"), (training, encoding), strict=True):
        bars = panel.barh(list(ratios), list(ratios.values()), color="#0072b2")
        panel.bar_label(bars, fmt="%.1f×", padding=3)
        panel.axvline(1, color="#d55e00")
        panel.set(title=title, xlim=(0, 1.15 * max(ratios.values())))
        panel.invert_yaxis()
        panel.spines[["top", "right"]].set_visible(False)
    with pyplot.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(ROOT / "docs" / "images" / "speed.svg", metadata={"Date": None, "Creator": None})
