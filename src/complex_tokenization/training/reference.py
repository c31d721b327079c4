"""The reference engine: training as the rules define it, in plain Python."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..graph import Graph, Merge
from ..models import IdMerge, Model, Phase
from ..text import NamedPattern
from .options import Steps, TrainingOptions

_ADDRESS = re.compile(rb"[\w.%+\x80-\xff-]@[\w\x80-\xff-]")  # Where an e-mail address has its @.


class ReferenceEngine:
    def __init__(
        self,
        graphs: Iterable[tuple[Graph, int]],
        model: Model,
        options: TrainingOptions,
        phase: Phase,
        occurrences: Iterable[int] | None = None,
        learns_addresses: bool = False,
    ) -> None:
        """Take the corpus's distinct graphs in first-seen order, each with its weight.

        In a mixture, `occurrences` says how often each really occurs.
        """
        self._graphs = list(graphs)
        self._real_weights = list(occurrences or (weight for _, weight in self._graphs))
        self._model, self._options, self._phase = model, options, phase
        self._learns_addresses = learns_addresses
        self._merge_size = model.settings.merge_size
        self._ids, self._tokens = dict(model.vocabulary.ids), list(model.vocabulary.tokens)
        self._counts: Counter[Merge] = Counter()
        self._occurrences: Counter[Merge] = Counter()
        self.total_tokens = 0
        for index in range(len(self._graphs)):
            self._tally(index, +1)

    def _best(self) -> Merge | None:
        least = self._options.fewest_occurrences
        common = (merge for merge in self._counts if self._occurrences[merge] >= least)
        scores = {merge: (len(merge) - 1) * self._counts[merge] for merge in common}
        if not scores:
            return None
        highest = max(scores.values())
        tied = {merge for merge, score in scores.items() if score == highest}
        if self._model.settings.tie_break == "lowest_ids":
            return min(tied, key=self._ids_of)
        return next(merge for graph, _ in self._graphs for merge in graph.get_merges(self._merge_size) if merge in tied)

    def follow(self, id_merge: IdMerge, /) -> None:
        merge = tuple(self._tokens[token_id] for token_id in id_merge)
        token = b"".join(merge)
        if token not in self._ids:
            self._ids[token] = len(self._tokens)
            self._tokens.append(token)
        for index, (graph, weight) in enumerate(self._graphs):
            merged = graph.merge(token, merge, self._merge_size)
            if merged is not graph:
                self._tally(index, -1)
                self._graphs[index] = merged, weight
                self._tally(index, +1)

    def replay(self, merges: Sequence[IdMerge]) -> None:
        for merge in merges:
            self.follow(merge)

    def run(self, count: int) -> Steps:
        steps = Steps([], [], [], [])
        while len(steps.merges) < count and (merge := self._best()):
            steps.frequencies.append(self._counts[merge])
            if (token := b"".join(merge)) not in self._ids:
                steps.new_tokens.append(token)
            steps.merges.append(self._ids_of(merge))
            self.follow(steps.merges[-1])
            steps.total_tokens.append(self.total_tokens)
        return steps

    def _tally(self, index: int, sign: int) -> None:
        graph, weight = self._graphs[index]
        self.total_tokens += sign * weight * graph.node_count()
        for merge in filter(self._is_allowed, graph.get_merges(self._merge_size)):
            self._counts[merge] += sign * weight
            self._occurrences[merge] += sign * self._real_weights[index]
            if not self._counts[merge]:
                del self._counts[merge], self._occurrences[merge]

    def _is_allowed(self, merge: Merge) -> bool:
        token = b"".join(merge)
        max_words = self._phase.max_words
        if max_words is not None and sum(map(bool, token.split(b" "))) > max_words:
            return False
        if self._phase.digits_stay_apart and any(map(_is_a_digit, merge)):
            return False
        if not self._learns_addresses and _ADDRESS.search(token):
            return False
        return len(token) <= self._options.max_token_bytes

    def _ids_of(self, merge: Merge) -> IdMerge:
        return tuple(self._ids[token] for token in merge)


def _is_a_digit(token: bytes) -> bool:
    text = token.decode(errors="replace")
    return len(text) == 1 and len(NamedPattern("digits").split(text * 2)) == 2
