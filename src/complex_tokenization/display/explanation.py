"""The merges that made each token of a text, as trees."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..encoding.codec import Codec, unmerged_graph
from ..graph import Graph
from ..models import IdMerge, ids_under
from .readable import readable


@dataclass(frozen=True, eq=False)
class Explanation:
    """A token, and the merge that made it. A token that no merge made has no `step` and no `parts`."""

    token: str
    id: int
    step: int | None = None
    parts: tuple["Explanation", ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        lines = []
        waiting = [(self, "", "")]  # A tree may be too deep to recurse.
        while waiting:
            tree, branch, below = waiting.pop()
            lines.append(f'{branch}"{tree.token}"' + (f"  merge {tree.step}" if tree.step else ""))
            for from_last, part in enumerate(reversed(tree.parts)):
                own_branch, own_below = ("├─ ", "│  ") if from_last else ("└─ ", "   ")
                waiting.append((part, below + own_branch, below + own_below))
        return "\n".join(lines)


class Explainer:
    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._model = codec.model
        self._steps: dict[IdMerge, list[int]] = defaultdict(list)
        for step, merge in enumerate(self._model.merging_rule("an explanation").merges, start=1):
            self._steps[merge].append(step)
        self._merges = self._model.rule.merges_by_token(self._model)

    def explain(self, text: str, specials: frozenset[str]) -> list[Explanation]:
        ids = self._codec.encode(text, specials)
        involved = ids_under(ids, self._merges)
        if any(len(self._merges.get(token_id, ())) > 1 for token_id in involved):
            return self._replayed(text, specials, involved)
        trees = {token_id: self._tree(token_id) for token_id in involved if token_id not in self._merges}
        for token_id in sorted(involved - trees.keys(), key=lambda each: len(self._model.vocabulary.tokens[each])):
            (merge,) = self._merges[token_id]
            trees[token_id] = self._tree(token_id, self._steps[merge][0], map(trees.__getitem__, merge))
        return [trees[token_id] for token_id in ids]

    def _tree(self, token_id: int, step: int | None = None, parts: Iterable[Explanation] = ()) -> Explanation:
        label = readable(self._model.vocabulary.tokens[token_id], self._model)
        return Explanation(label, token_id, step, tuple(parts))

    def _replayed(self, text: str, specials: frozenset[str], involved: set[int]) -> list[Explanation]:
        """Where several merges make one token, only replaying them tells which did."""
        merges = {merge for token_id in involved for merge in self._merges.get(token_id, ())}
        steps = sorted(step for merge in merges for step in self._steps[merge])
        trees = []
        for stretch in self._model.stages(specials).cut(text):
            if stretch.token_id is None:
                trees += self._trees_of(unmerged_graph(stretch.text, self._model), steps)
            else:
                trees.append(self._tree(stretch.token_id))
        return trees

    def _trees_of(self, graph: Graph, steps: list[int]) -> list[Explanation]:
        vocabulary = self._model.vocabulary
        trees = [self._tree(vocabulary.ids[bytes(leaf)]) for leaf in graph.leaves()]
        for step in steps:
            members = vocabulary.tokens_of(self._model.merges[step - 1])
            merged = graph.merge(b"".join(members), members, self._model.settings.merge_size)
            if merged is not graph:
                graph = merged
                trees = self._after(step, deque(trees), [vocabulary.ids[bytes(leaf)] for leaf in graph.leaves()])
        return trees

    def _after(self, step: int, before: deque[Explanation], ids: list[int]) -> list[Explanation]:
        trees = []
        for token_id in ids:
            if before[0].id == token_id:
                trees.append(before.popleft())
                continue
            # In a group, the members of a merge need not be neighbours.
            parts = []
            for member in self._model.merges[step - 1]:
                parts.append(next(tree for tree in before if tree.id == member))
                before.remove(parts[-1])
            trees.append(self._tree(token_id, step, parts))
        return trees
