"""The `replay` rule of the models that we train: apply each merge in its turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .. import _native
from ..base.inexact import InexactError
from ..base.token_strings import token_string
from ..graph import Graph
from ..model.model import Model
from ..model.rule import IdMerge, MergingRule, RankedPairs, Skips


@dataclass(frozen=True)
class Replay(MergingRule):
    name = "replay"
    is_replay = True

    def check(self, model: Model) -> None:
        """It goes with any settings."""

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        for merge in map(model.vocabulary.tokens_of, self.merges):
            merged = graph.merge(b"".join(merge), merge, model.settings.merge_size)
            if merged is not graph:
                graph = merged
                yield graph

    def tokens_with_dropout(self, graph: Graph, start: int, model: Model, skips: Skips) -> list[bytes]:
        from .replay_dropout import replay_with_dropout

        merges = map(model.vocabulary.tokens_of, self.merges)
        return replay_with_dropout(graph, start, merges, model.settings.merge_size, skips)

    def native(self, model: Model) -> _native.Rule:
        return _native.Rule.replay(self.merges)

    def learned_ids(self, model: Model) -> list[int]:
        return [model.id_of(merge) for merge in self.merges]

    def merges_up_to(self, learned_count: int) -> Sequence[IdMerge]:
        return self.merges[:learned_count]

    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        """If each token is made once, and before it is used, a new pair always ranks later, and rank is replay."""
        _check_flat(model)
        merges = [merge for merge in self.merges if len(merge) <= model.settings.merge_size]
        if any(len(merge) > 2 for merge in merges):
            raise InexactError("it merges three or more tokens at once", "Train BPE, which merges pairs.")
        if model.settings.units == "utf8_characters":  # A merge that straddles a character's edge never applies.
            merges = [merge for merge in merges if _respects_characters(*model.vocabulary.tokens_of(merge))]
        made_at = _steps_of_tokens(model, merges)
        applying = []
        for step, merge in enumerate(merges):
            if all(made_at.get(token, -1) < step for token in model.vocabulary.tokens_of(merge)):
                applying.append(merge)
        return RankedPairs(applying, ignore_merges=False)


def _check_flat(model: Model) -> None:
    settings = model.settings
    if settings.scripts:
        raise InexactError("its scripts take characters apart", "Train it without scripts.")
    if settings.units not in ("utf8", "utf8_characters", "characters"):
        raise InexactError(
            f"its {settings.units_name} units keep tokens from crossing bounds that the format lacks",
            "Train it with utf8_characters units.",
        )
    if model.phase.connected:
        raise InexactError(
            "it joins words only once each is a whole token",
            "Train BPE, or SuperBPE with whole_words=False (`ctok train --variant super --no-whole-words`).",
        )


def _steps_of_tokens(model: Model, merges: list[IdMerge]) -> dict[bytes, int]:
    made_at: dict[bytes, int] = {}
    for step, token in enumerate(map(model.token_of, merges)):
        if token in made_at:
            raise InexactError(
                f"two of its merges make the token {token_string(token)!r}, and the format does not replay merges in "
                "order",
                "In Python, give a new tokenizer only the first merge that makes each token, with `add_merges`.",
            )
        made_at[token] = step
    return made_at


def _respects_characters(left: bytes, right: bytes) -> bool:
    is_within_one = all(byte & 0xC0 == 0x80 for byte in (left + right)[1:])
    return is_within_one or (_native.is_utf8(left) and _native.is_utf8(right))
