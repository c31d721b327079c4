"""The `wordpiece` rule of BERT: the longest token first. native/segment/likelihood.cpp has its twin.

A token that begins a word has a space in front, so "ab" and "##ab" there are " ab" and "ab" here.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..base import _native
from ..graph import Graph, graph_of_words, words_of
from ..models import BYTES, Model, Rule, Vocabulary
from .likelihood import check_whole_characters


@dataclass(frozen=True)
class WordPiece(Rule):
    longest_word: int = 100  # In characters.

    name = "wordpiece"
    variant = "WordPiece"
    needs_every_byte = False
    takes_scripts = False

    def check(self, model: Model) -> None:
        check_whole_characters(model)
        if any(byte in model.vocabulary.ids for byte in BYTES[0x80:]):
            raise ValueError("the wordpiece rule has no tokens for bytes")
        if model.vocabulary.unknown_id is None or not 0 <= self.longest_word <= _native.MAX_DOCUMENT_BYTES:
            raise ValueError("the wordpiece rule needs an unknown token, and a longest word")

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        yield graph_of_words(self._spelling(bytes(word), model.vocabulary) for word in words_of(graph))

    def _spelling(self, word: bytes, vocabulary: Vocabulary) -> list[bytes]:
        """A word that is too long, or that fails anywhere, stays whole, and is unknown."""
        if len(word.decode().removeprefix(" ")) > self.longest_word:
            return [vocabulary.tokens[vocabulary.unknown_id or 0] if word in vocabulary.ids else word]
        tokens = []
        rest = word
        while rest:
            token = next((rest[:end] for end in range(len(rest), 0, -1) if rest[:end] in vocabulary.ids), None)
            if token is None:
                return [word]
            tokens.append(token)
            rest = rest[len(token) :]
        return tokens

    def native(self, model: Model) -> _native.Rule:
        assert model.vocabulary.unknown_id is not None
        return _native.Rule.wordpiece(model.vocabulary.unknown_id, self.longest_word)
