"""Units and scripts: from a word to its graph, for both engines."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any, AnyStr

from ..base import _native
from ..graph import Branch, FullyConnectedGraph, Graph, Node, NodesSequence, Tree, UnconnectedGraphs
from ..scripts.collection import LONGEST_REMEMBERED, MOST_REMEMBERED
from ..scripts.protocol import has_part, part
from .model import Model
from .vocabulary import BYTES

_BYTE_LEAVES = tuple(map(Node, BYTES))
_GRAINS = {"utf8": _native.Grain.byte, "utf8_clusters": _native.Grain.cluster}
_GRAINS |= dict.fromkeys(("utf8_characters", "characters"), _native.Grain.character)
# As in native/text/units.hpp.
_SHAPE_CODES: dict[type, int] = {NodesSequence: 0, Tree: 1, FullyConnectedGraph: 2, UnconnectedGraphs: 3}


def _bytes_of(token: bytes) -> list[Graph]:
    return [_BYTE_LEAVES[byte] for byte in token]


class Units:
    def __init__(self, model: Model, merges_fallbacks: bool = True) -> None:
        """Without `merges_fallbacks`, the bytes of a character outside the alphabet stay unconnected."""
        self._model = model
        self._bytes_shape = NodesSequence if merges_fallbacks else UnconnectedGraphs
        self._units = model.settings.units
        self._scripts = model.settings.scripts
        self._alphabet = {model.vocabulary.tokens[token_id] for token_id in model.alphabet}
        self._cluster_codes: dict[str, list[int]] = {}
        self._cluster_children: dict[str, list[list[int]]] = {}
        self._leaf_codes: dict[bytes, list[int]] = {}

    def graph(self, word: str) -> Graph:
        if self._scripts.late_marks is None:
            return self._text_graph(word)
        graphs: list[Graph] = []
        for moved in self._scripts.late_marks.split(word):
            graphs += [self._text_graph(moved.text), NodesSequence(map(part, moved.unit))]
        return UnconnectedGraphs(graphs)

    def _text_graph(self, word: str) -> Graph:
        if not self._scripts:
            return NodesSequence(self._children(word))
        children: list[Graph] = []
        for claimed, clusters in groupby(_native.split_clusters(word), self._scripts.graph):
            if claimed is None:
                children += self._children("".join(clusters))
            else:
                children += [self._in_units(claimed)] * len(list(clusters))
        return NodesSequence(children)

    def characters_in(self, clusters: Iterable[str]) -> Iterator[str]:
        """Yield the characters that are left as text once the scripts have had these clusters."""
        late_marks = self._scripts.late_marks
        if late_marks:
            clusters = ("".join(moved.text for moved in late_marks.split(cluster)) for cluster in clusters)
        for cluster in clusters:
            claimed = self._scripts.graph(cluster)
            if claimed is None:
                yield from cluster
                continue
            for leaf in claimed.leaves():
                if not has_part(leaf):
                    yield from leaf.decode(errors="ignore")

    def _children(self, text: str) -> list[Graph]:
        if callable(self._units):
            return [self._checked(self._units(text), text)]
        if self._units == "utf8":
            return _bytes_of(text.encode())
        pieces = _native.split_clusters(text) if self._units == "utf8_clusters" else text
        tokens = (piece.encode() for piece in pieces)
        if self._model.vocabulary.unknown_id is not None:
            return list(map(Node, tokens))
        return [Node(token) if token in self._alphabet else self._bytes_shape(_bytes_of(token)) for token in tokens]

    def _in_units(self, graph: Graph) -> Graph:
        """Put each leaf of text in a script's graph through the units."""
        if isinstance(graph, Branch):
            return graph.with_nodes(map(self._in_units, graph.nodes))
        leaf = bytes(graph)
        if has_part(leaf):
            return graph
        if not _native.is_utf8(leaf):
            return NodesSequence(_bytes_of(leaf))
        return NodesSequence(self._children(leaf.decode()))

    def _checked(self, graph: object, text: str) -> Graph:
        """Accept only the text's own bytes in sequences and trees. A longer leaf becomes a sequence of its bytes."""
        giver = f"The units function {self._model.settings.units_name}"

        def over_bytes(vertex: object, depth: int) -> Graph:
            if depth >= _native.MAX_GRAPH_DEPTH:
                raise ValueError(f"{giver} gave {text[:80]!r} a graph over {_native.MAX_GRAPH_DEPTH} levels deep.")
            if isinstance(vertex, Node):
                return NodesSequence(_bytes_of(vertex))
            if not isinstance(vertex, Branch) or type(vertex) not in (NodesSequence, Tree):
                problem = f"{giver} gave {text!r} a {type(vertex).__name__}"
                raise ValueError(f"{problem}. It may only use Node, NodesSequence and Tree.")
            return vertex.with_nodes([over_bytes(child, depth + 1) for child in vertex.nodes])

        checked = over_bytes(graph, 0)
        if bytes(checked) != text.encode():
            problem = f"{giver} gave {text!r} a graph that holds {bytes(checked)!r}"
            raise ValueError(f"{problem}. Its leaves must be the text's own UTF-8 bytes, in order.")
        return checked

    def native_arguments(self) -> dict[str, Any]:
        """What the native trainer and encoder need to build the same graphs."""
        arguments = {"tokens": self._model.vocabulary.ordinary_tokens, "alphabet": self._model.alphabet}
        if callable(self._units):
            return {**arguments, "grain": _native.Grain.word, "claim": self._claim_word}
        if self._scripts.late_marks:
            return {**arguments, "grain": _native.Grain.word, "claim": self._claim_word_with_late_marks}
        if self._bytes_shape is not NodesSequence:
            return {**arguments, "grain": _GRAINS[self._units], "claim": self._claim_every_cluster}
        claim = self._claim_cluster if self._scripts else None
        return {**arguments, "grain": _GRAINS[self._units], "claim": claim}

    def codes(self, graph: Graph) -> list[int]:
        """Write a graph as the native core reads it."""
        if not isinstance(graph, Branch):
            return [self._model.vocabulary.ids[bytes(graph)]]
        codes = [_header(type(graph), len(graph.nodes))]
        for child in graph.nodes:
            codes += self.codes(child)
        return codes

    def _claim_word(self, word: str) -> list[int]:
        return self.codes(self.graph(word))

    def _claim_word_with_late_marks(self, word: str) -> list[int]:
        """Equal to `_claim_word`, from what is kept of each cluster."""
        assert self._scripts.late_marks
        ids = self._model.vocabulary.ids
        graphs = []
        for moved in self._scripts.late_marks.split(word):
            children = [child for cluster in _native.split_clusters(moved.text) for child in self._children_of(cluster)]
            graphs.append(codes_over(NodesSequence, children))
            if moved.unit:
                graphs.append(codes_over(NodesSequence, [[ids[part(name)]] for name in moved.unit]))
        return codes_over(UnconnectedGraphs, graphs)

    def _children_of(self, cluster: str) -> list[list[int]]:
        """Return the codes of each child that a cluster gives its word."""
        children = self._cluster_children.get(cluster)
        if children is None:
            claimed = self._claim_cluster(cluster)
            children = [claimed] if claimed else [self.codes(child) for child in self._children(cluster)]
            _remember(self._cluster_children, cluster, children)
        return children

    def _claim_every_cluster(self, cluster: str) -> list[int]:
        return list(chain.from_iterable(self._children_of(cluster)))

    def _claim_cluster(self, cluster: str) -> list[int]:
        """Each thread asks for a cluster, so the answer is kept for the others."""
        codes = self._cluster_codes.get(cluster)
        if codes is None:
            claimed = self._scripts.graph(cluster)
            codes = [] if claimed is None else self._codes_in_units(claimed)
            _remember(self._cluster_codes, cluster, codes)
        return codes

    def _codes_in_units(self, graph: Any) -> list[int]:
        """Equal to `codes(_in_units(graph))`, without building that graph for each of thousands of clusters."""
        if isinstance(graph, Node):
            codes = self.codes(self._in_units(graph))
            _remember(self._leaf_codes, graph, codes)
            return codes
        codes = [_header(type(graph), len(graph.nodes))]
        for child in graph.nodes:
            known = self._leaf_codes.get(child) if isinstance(child, Node) else None
            codes += known or self._codes_in_units(child)
        return codes


def _remember(cache: dict[AnyStr, Any], key: AnyStr, codes: Any) -> None:
    if len(cache) < MOST_REMEMBERED and len(key) <= LONGEST_REMEMBERED:
        cache[key] = codes


def _header(shape: type, children: int) -> int:
    return -(4 * children + _SHAPE_CODES[shape])


def codes_over(shape: type, children: list[list[int]]) -> list[int]:
    """Return the codes of a vertex, from those of its children. A single child stands for it."""
    if len(children) == 1:
        return children[0]
    return [_header(shape, len(children)), *chain.from_iterable(children)]
