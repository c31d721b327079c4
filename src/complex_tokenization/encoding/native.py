"""The native encoder and decoder for one model. Each is built when it is first used."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, SupportsIndex

from .. import _native
from ..model import REMEMBERED_CHOICES, Model
from ..units import Units

if TYPE_CHECKING:
    from .codec import Arrays
    from .dropout import Dropout


class NativeCodec:
    def __init__(self, model: Model) -> None:
        self.model = model
        # The native encoder borrows the functions in these two, so they live as long as it does.
        self._units = Units(model).native_arguments()
        self._splitter = model.phase.pretokenizer.native()

        @lru_cache(REMEMBERED_CHOICES)
        def specials(allowed: frozenset[str]) -> _native.Specials:
            return _native.Specials([(text, model.special_tokens[text]) for text in allowed])

        @lru_cache
        def decoder(skip_special_tokens: bool) -> _native.Decoder:
            return _native.Decoder(model.tokens_to_decode(skip_special_tokens))

        self._specials, self._decoder = specials, decoder

    @cached_property
    def encoder(self) -> _native.Encoder:
        return _native.Encoder(
            **self._units,
            merges=self.model.merges,
            splitter=self._splitter,
            merge_size=self.model.settings.merge_size,
            connected=self.model.phase.connected,
            by_rank=self.model.rule == "rank",
            ignore_merges=self.model.ignore_merges,
            fewest=self.model.rule == "fewest",
        )

    @cached_property
    def _restorer(self) -> _native.Restorer | None:
        scripts = self.model.settings.scripts
        return _native.Restorer(scripts.parts, scripts.group_parts, scripts.characters()) if scripts.parts else None

    def encode(self, text: str, allowed: frozenset[str]) -> list[int]:
        return self.encoder.encode(text, self._specials(allowed))

    def encode_with_dropout(self, text: str, allowed: frozenset[str], dropout: Dropout) -> list[int]:
        return self.encoder.encode_with_dropout(text, self._specials(allowed), *dropout)

    def encode_batch(self, texts: tuple[str, ...], allowed: frozenset[str], threads: int) -> list[list[int]]:
        return self.encoder.encode_batch(texts, self._specials(allowed), threads)

    def encode_to_numpy(self, texts: tuple[str, ...], allowed: frozenset[str], threads: int) -> Arrays:
        return self.encoder.encode_to_numpy(texts, self._specials(allowed), threads)

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        return self._decoder(skip_special_tokens).decode_bytes(ids, self._restorer)
