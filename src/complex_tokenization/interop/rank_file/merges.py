"""The merges that tiktoken in effect has: it joins any two tokens that make a third."""

from collections.abc import Mapping

from ...model.rule import IdMerge
from ...rules.rank import last_pair


def implied_merges(ids: Mapping[bytes, int]) -> list[IdMerge]:
    """`ids` must be in their order."""

    def rank_of(pair: tuple[bytes, ...]) -> int | None:
        return ids.get(pair[0] + pair[1])

    merges: list[IdMerge] = []
    for token in ids:
        pair = last_pair(token, rank_of)
        if pair is None:
            continue
        left, right = pair
        if left in ids and right in ids:
            merges.append((ids[left], ids[right]))
    return merges
