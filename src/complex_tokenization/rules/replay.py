"""The `replay` rule: apply each merge in its turn, with or without dropout."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..base import InexactError, _native, token_string
from ..graph import Branch, Graph, Merge, Node
from ..models.model import IdMerge, MergingRule, Model, RankedPairs, Skips


class _Leaf(Node):
    start: int  # The byte of its word at which it stood before any merge.

    @classmethod
    def at(cls, start: int, token: bytes) -> Node:
        leaf = cls(token)
        vars(leaf)["start"] = start  # A graph refuses assignment.
        return leaf


def _with_starts(graph: Graph, start: int) -> Graph:
    if not isinstance(graph, Branch):
        return _Leaf.at(start, bytes(graph))
    children = []
    for child in graph.nodes:
        children.append(_with_starts(child, start))
        start += len(bytes(child))
    return graph.with_nodes(children)


def _merged(graph: Graph, merge: Merge, merge_size: int, skips_at: Callable[[int], bool]) -> Graph:
    if not isinstance(graph, Branch):
        return graph

    def join(first: _Leaf) -> Node | None:
        return None if skips_at(first.start) else _Leaf.at(first.start, b"".join(merge))

    children = [_merged(child, merge, merge_size, skips_at) for child in graph.nodes]
    return graph.with_nodes(graph.merged_children(children, merge, merge_size, join))


@dataclass(frozen=True)
class Replay(MergingRule):
    name = "replay"
    is_replay = True

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        for merge in map(model.vocabulary.tokens_of, self.merges):
            merged = graph.merge(b"".join(merge), merge, model.settings.merge_size)
            if merged is not graph:
                graph = merged
                yield graph

    def tokens_with_dropout(self, word: Graph, model: Model, skips: Skips) -> list[bytes]:
        root = _with_starts(word, 0)
        for step, merge in enumerate(map(model.vocabulary.tokens_of, self.merges), start=1):
            root = _merged(root, merge, model.settings.merge_size, partial(skips, step))
        return list(map(bytes, root.leaves()))

    def native(self, model: Model) -> _native.Rule:
        return _native.Rule.replay(self.merges)

    def learned_ids(self, model: Model) -> list[int]:
        return [model.id_of(merge) for merge in self.merges]

    def merges_up_to(self, learned_count: int) -> Sequence[IdMerge]:
        return self.merges[:learned_count]

    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        """If each token is made once, and before it is used, a new pair always ranks later, and rank is replay."""
        _check_flat(model)
        tokens = model.vocabulary.tokens
        merges: list[IdMerge] = [merge for merge in self.merges if len(merge) == 2]
        if len(merges) < sum(len(merge) <= model.settings.merge_size for merge in self.merges):
            raise InexactError("it merges three or more tokens at once", "Train BPE, which merges pairs.")
        if model.settings.units == "utf8_characters":
            merges = _respecting_characters(merges, tokens)
        made_at = _steps_of_tokens([tokens[left] + tokens[right] for left, right in merges])
        steps = [made_at.get(token, -1) for token in tokens]
        applying = [merge for step, merge in enumerate(merges) if steps[merge[0]] < step and steps[merge[1]] < step]
        return RankedPairs(applying, ignore_merges=False)


def _check_flat(model: Model) -> None:
    settings = model.settings
    if settings.scripts:
        raise InexactError("its scripts take characters apart", "Train it without scripts.")
    if settings.units not in ("utf8", "utf8_characters", "characters"):
        reason = f"its {settings.units_name} units keep tokens from crossing bounds that the format lacks"
        raise InexactError(reason, "Train it with utf8_characters units.")
    if model.phase.connected:
        remedy = "Train BPE, or SuperBPE with `whole_words=False`."
        raise InexactError("it joins words only once each is a whole token", remedy)


def _steps_of_tokens(made: list[bytes]) -> dict[bytes, int]:
    made_at = {token: step for step, token in enumerate(made)}
    if len(made_at) < len(made):
        twice = next(token for step, token in enumerate(made) if made_at[token] != step)
        raise InexactError(
            f"two of its merges make the token {token_string(twice)!r}, and the format does not replay merges in order",
            "In Python, give a new tokenizer only the first merge that makes each token, with `add_merges`.",
        )
    return made_at


def _respecting_characters(merges: list[IdMerge], tokens: Sequence[bytes]) -> list[IdMerge]:
    """A merge that straddles a character's edge never applies."""
    is_whole = list(map(_native.is_utf8, tokens))

    def is_within_one(left: int, right: int) -> bool:
        return all(byte & 0xC0 == 0x80 for byte in (tokens[left] + tokens[right])[1:])

    return [merge for merge in merges if (is_whole[merge[0]] and is_whole[merge[1]]) or is_within_one(*merge)]
