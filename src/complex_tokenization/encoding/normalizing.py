"""Normalizing before encoding. Special tokens are found first, in the text as it is."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, SupportsIndex

from .. import _native
from ..reading.batches import Block, documents_of_block
from ..text.normalizers import Normalizer
from ..text.specials import NO_SPECIALS
from .codec import as_arrays

if TYPE_CHECKING:
    from .codec import Arrays, Codec
    from .dropout import Dropout


class NormalizingCodec:
    def __init__(self, inner: Codec, normalizer: Normalizer) -> None:
        self.model = inner.model
        self._inner = inner
        self._normalize = normalizer.apply
        self._specials = inner.model.vocabulary.specials

    def encode(self, text: str, specials: frozenset[str]) -> list[int]:
        return self._encode_with(self._inner.encode, text, specials)

    def encode_with_dropout(self, text: str, specials: frozenset[str], dropout: Dropout) -> list[int]:
        return self._encode_with(partial(self._inner.encode_with_dropout, dropout=dropout), text, specials)

    def encode_batch(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> list[list[int]]:
        normal_texts = self._normalized_whole(texts, specials)
        if normal_texts is None:
            return [self.encode(text, specials) for text in texts]
        return self._inner.encode_batch(normal_texts, specials, threads)

    def encode_to_numpy(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> Arrays:
        normal_texts = self._normalized_whole(texts, specials)
        if normal_texts is None:
            return as_arrays([self.encode(text, specials) for text in texts])
        return self._inner.encode_to_numpy(normal_texts, specials, threads)

    def encode_block(self, block: Block, specials: frozenset[str], threads: int) -> Arrays:
        return self.encode_to_numpy(documents_of_block(block), specials, threads)

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        return self._inner.join(ids, skip_special_tokens)

    def _encode_with(
        self, encode: Callable[[str, frozenset[str]], list[int]], text: str, specials: frozenset[str]
    ) -> list[int]:
        normal = self._normalized(text)
        if normal == text:
            return encode(text, specials)
        stretches = self._specials.finder(specials).cut(text)
        if len(stretches) == 1:
            return encode(normal, NO_SPECIALS)
        ids: list[int] = []
        for index, stretch in enumerate(stretches):
            if index % 2:
                ids.append(self._specials.ids[stretch])
            else:
                ids += encode(self._normalize(stretch), NO_SPECIALS)
        return ids

    def _normalized_whole(self, texts: tuple[str, ...], specials: frozenset[str]) -> tuple[str, ...] | None:
        """Return the normal texts, or None if normalizing could make or break a special token."""
        finder = self._specials.finder(specials)
        normal_texts = []
        for text in texts:
            normal = self._normalized(text, "Each item of texts")
            if normal != text and (len(finder.cut(text)) > 1 or len(finder.cut(normal)) > 1):
                return None
            normal_texts.append(normal)
        return tuple(normal_texts)

    def _normalized(self, text: str, argument: str = "text") -> str:
        if not isinstance(text, str):
            raise TypeError(f"{argument} must be str, not {type(text).__name__}.")
        normal = self._normalize(text)
        if normal == text:
            return text
        _native.to_utf8(text, argument)  # So that an error gives a position in the caller's text.
        return normal
