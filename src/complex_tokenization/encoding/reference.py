"""The reference encoder: build the graph, let the rule merge it, and read the leaves."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, SupportsIndex

from ..base import _native
from ..graph import Graph, NodesSequence, UnconnectedGraphs
from ..model.model import Model
from ..model.units import Units
from .codec import Dropout, as_arrays
from .stream import PrefixDropper

if TYPE_CHECKING:
    from ..reading.reader import Inputs
    from ..reading.sections import Needs
    from .codec import Arrays


def unmerged_graph(document: str, model: Model) -> Graph:
    words = map(Units(model).graph, model.phase.pretokenizer.split(document))
    graph: Graph = NodesSequence(words) if model.phase.connected else UnconnectedGraphs(words)
    return graph


def stages_of(graph: Graph, model: Model) -> Iterator[Graph]:
    """Yield the graph, and then again after each change that the rule makes."""
    yield graph
    yield from model.rule.stages(graph, model)


def merged(graph: Graph, model: Model) -> Graph:
    return deque(stages_of(graph, model), maxlen=1)[0]


def graph_of(document: str, model: Model) -> Graph:
    return merged(unmerged_graph(document, model), model)


class ReferenceCodec:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._vocabulary = model.vocabulary

    def encode(self, text: str, specials: frozenset[str]) -> list[int]:
        return self._encode(text, specials, lambda document: graph_of(document, self.model).leaves())

    def encode_with_dropout(self, text: str, specials: frozenset[str], dropout: Dropout) -> list[int]:
        rule = self.model.sampling_rule()
        start = 0

        def tokens_of(document: str) -> list[bytes]:
            nonlocal start
            graph = unmerged_graph(document, self.model)
            tokens = rule.tokens_with_dropout(graph, start, self.model, dropout.skips)
            start += len(bytes(graph))
            return tokens

        return self._encode(text, specials, tokens_of)

    def encode_batch(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> list[list[int]]:
        for text in texts:
            _native.to_utf8(text, "Each item of texts")
        return [self.encode(text, specials) for text in texts]

    def encode_to_numpy(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> Arrays:
        return as_arrays(self.encode_batch(texts, specials, threads))

    def encode_files(self, inputs: Inputs, needs: Needs, specials: frozenset[str], threads: int) -> Arrays:
        return self.encode_to_numpy(tuple(inputs.texts(needs._replace(safe_cut=None))), specials, threads)

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        tokens = self._vocabulary.tokens_to_decode(skip_special_tokens)
        dropper = PrefixDropper(self.model)
        checked_ids = map(self._vocabulary.checked_id, ids)
        joined = b"".join(dropper.without_prefix(token_id, tokens[token_id]) for token_id in checked_ids)
        scripts = self.model.settings.scripts
        return scripts.with_late_marks_restored(scripts.restorer.restore(joined))

    def _encode(self, text: str, specials: frozenset[str], tokens_of: Callable[[str], Iterable[bytes]]) -> list[int]:
        _native.to_utf8(text)
        ids: list[int] = []
        for stretch in self.model.stages(specials).cut(text):
            if stretch.token_id is None:
                ids += map(self._id_of, tokens_of(stretch.text))
            else:
                ids.append(stretch.token_id)
        return ids

    def _id_of(self, token: bytes) -> int:
        token_id = self._vocabulary.ids.get(token, self._vocabulary.fallback_ids.get(token))
        if token_id is None:
            raise ValueError(
                f"This model has no token for the byte 0x{token[0]:02X}, and its own library would drop it. "
                "Take it out of the text, or train the model further on text that has it."
            )
        return token_id
