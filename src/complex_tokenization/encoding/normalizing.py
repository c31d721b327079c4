"""NFC before encoding. Special tokens are found first, in the text as it is."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, SupportsIndex

from .. import _native
from ..text.nfc import nfc
from .codec import as_arrays

if TYPE_CHECKING:
    from .codec import Arrays, Codec
    from .dropout import Dropout

_NO_SPECIALS: frozenset[str] = frozenset()


class NormalizingCodec:
    def __init__(self, inner: Codec) -> None:
        self._inner, self.model = inner, inner.model

    def encode(self, text: str, allowed: frozenset[str]) -> list[int]:
        return self._piecewise(self._inner.encode, text, allowed)

    def encode_with_dropout(self, text: str, allowed: frozenset[str], dropout: Dropout) -> list[int]:
        return self._piecewise(partial(self._inner.encode_with_dropout, dropout=dropout), text, allowed)

    def _piecewise(
        self, encode: Callable[[str, frozenset[str]], list[int]], text: str, allowed: frozenset[str]
    ) -> list[int]:
        normal = _checked_nfc(text)
        if normal == text:
            return encode(text, allowed)
        pieces = self.model.special_finder(allowed).cut(text)
        if len(pieces) == 1:
            return encode(normal, _NO_SPECIALS)
        ids: list[int] = []
        for index, piece in enumerate(pieces):
            if index % 2:
                ids.append(self.model.special_tokens[piece])
            else:
                ids += encode(nfc(piece), _NO_SPECIALS)
        return ids

    def encode_batch(self, texts: tuple[str, ...], allowed: frozenset[str], threads: int) -> list[list[int]]:
        if (normal := self._normalized_whole(texts, allowed)) is None:
            return list(map(partial(self.encode, allowed=allowed), texts))
        return self._inner.encode_batch(normal, allowed, threads)

    def encode_to_numpy(self, texts: tuple[str, ...], allowed: frozenset[str], threads: int) -> Arrays:
        if (normal := self._normalized_whole(texts, allowed)) is None:
            return as_arrays(self.encode_batch(texts, allowed, threads))
        return self._inner.encode_to_numpy(normal, allowed, threads)

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        return self._inner.join(ids, skip_special_tokens)

    def _normalized_whole(self, texts: tuple[str, ...], allowed: frozenset[str]) -> tuple[str, ...] | None:
        """Return the texts in NFC, or None if that could make or break a special token."""
        finder = self.model.special_finder(allowed)
        normal_texts = []
        for text in texts:
            normal = _checked_nfc(text, "Each item of texts")
            if normal != text and (len(finder.cut(text)) > 1 or len(finder.cut(normal)) > 1):
                return None
            normal_texts.append(normal)
        return tuple(normal_texts)


def _checked_nfc(text: str, argument: str = "text") -> str:
    if not isinstance(text, str):
        raise TypeError(f"{argument} must be str, not {type(text).__name__}.")
    normal = nfc(text)
    if normal == text:
        return text
    _native.to_utf8(text, argument)  # So that an error gives a position in the caller's text.
    return normal
