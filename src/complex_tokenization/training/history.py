"""The statistics of the merges that a tokenizer has learned."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypedDict


class MergeStats(TypedDict):
    step: int
    pair: tuple[str, ...]
    frequency: int
    total_tokens: int
    compression: float
    bytes_per_token: float


class Run(NamedTuple):
    """Some merges that were learned in a row, on one text."""

    merges_before: int
    first_tokens: int  # How many the text had before any merge.
    total_bytes: int
    frequencies: Sequence[int]
    total_tokens: Sequence[int]


def up_to(history: Iterable[Run], merge_count: int) -> Iterator[Run]:
    for run in history:
        kept = merge_count - run.merges_before
        if kept > 0:
            yield run._replace(frequencies=run.frequencies[:kept], total_tokens=run.total_tokens[:kept])


def stats_of(history: Iterable[Run], merges: Sequence[tuple[str, ...]]) -> Iterator[MergeStats]:
    for run in history:
        steps = zip(run.frequencies, run.total_tokens, strict=True)
        for index, (frequency, total) in enumerate(steps, start=run.merges_before):
            yield MergeStats(
                step=index + 1,
                pair=merges[index],
                frequency=frequency,
                total_tokens=total,
                compression=1 - total / run.first_tokens,
                bytes_per_token=run.total_bytes / total,
            )


def stats_to_csv(stats: list[MergeStats]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(MergeStats.__annotations__))
    writer.writeheader()
    # As a JSON array, a merge is exact, and starts with a bracket, which no spreadsheet takes for a formula.
    writer.writerows({**row, "pair": json.dumps(row["pair"], ensure_ascii=False)} for row in stats)
    return text.getvalue().encode()
