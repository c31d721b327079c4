"""Per-merge statistics as CSV."""

import csv
import io
import json

from .history import MergeStats


def stats_to_csv(stats: list[MergeStats]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(MergeStats.__annotations__))
    writer.writeheader()
    # As a JSON array, a merge is exact, and starts with a bracket, which no spreadsheet takes for a formula.
    writer.writerows({**row, "pair": json.dumps(row["pair"], ensure_ascii=False)} for row in stats)
    return text.getvalue().encode()
