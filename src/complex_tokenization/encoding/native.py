"""The native encoder and decoder for one model. Each is built when it is first used."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any, SupportsIndex

from ..base import _native
from ..model.model import Model
from ..model.units import Units
from ..text.specials import REMEMBERED_CHOICES
from .stream import prefixed_after, starts_prefixed

if TYPE_CHECKING:
    from ..base.batches import Jobs
    from ..reading.reader import Inputs
    from ..reading.sections import Needs
    from .codec import Arrays, Dropout
    from .framing import Framing


class NativeCodec:
    def __init__(self, model: Model) -> None:
        self.model = model
        # The native encoder borrows the functions in these two, so they live as long as it does.
        self._units = Units(model).native_arguments()
        self._splitter = model.rule.native_splitter(model)
        self._late_marks = model.settings.scripts.late_marks

        @lru_cache(REMEMBERED_CHOICES)
        def stages(specials: frozenset[str]) -> _native.Stages:
            return model.stages(specials).native

        @cache
        def decoder(skip_special_tokens: bool) -> _native.Decoder:
            tokens = model.vocabulary.tokens_to_decode(skip_special_tokens)
            return _native.Decoder(tokens, starts_prefixed(model), list(prefixed_after(model)))

        self._stages = stages
        self._decoder = decoder

    @cached_property
    def encoder(self) -> _native.Encoder:
        return _native.Encoder(
            **self._units,
            rule=self.model.rule.native(self.model),
            splitter=self._splitter,
            merge_size=self.model.settings.merge_size,
            connected=self.model.phase.connected,
            fallback_ids={byte[0]: token_id for byte, token_id in self.model.vocabulary.fallback_ids.items()},
        )

    @cached_property
    def _restorer(self) -> _native.Restorer | None:
        scripts = self.model.settings.scripts
        if not scripts.cluster_parts:
            return None
        return _native.Restorer(scripts.cluster_parts, scripts.group_parts, scripts.characters())

    def encode(self, text: str, specials: frozenset[str]) -> list[int]:
        return self.encoder.encode(text, self._stages(specials))

    def encode_with_dropout(self, text: str, specials: frozenset[str], dropout: Dropout) -> list[int]:
        return self.encoder.encode_with_dropout(text, self._stages(specials), dropout.seed, dropout.threshold)

    def encode_batch(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> list[list[int]]:
        return self.encoder.encode_batch(texts, self._stages(specials), threads)

    def encode_to_numpy(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> Arrays:
        return self.encoder.encode_to_numpy(texts, self._stages(specials), threads)

    def encode_files(self, inputs: Inputs, needs: Needs, specials: frozenset[str], threads: int) -> Arrays:
        with inputs.jobs(needs) as jobs:
            return self.encoder.encode_jobs(jobs, self._stages(specials), threads)

    def stream_arrays(self, jobs: Jobs, framing: Framing, threads: int, take: Callable[[Any, Any], object]) -> None:
        """Hand on each job's ids and bounds while later ones are read and encoded: in order, but from any thread."""
        stages = self._stages(framing.specials)
        self.encoder.stream_arrays(jobs, stages, framing.before, framing.after, threads, take)

    def stream_lines(self, jobs: Jobs, framing: Framing, threads: int, take: Callable[[bytes], object]) -> None:
        """Likewise, with each document as a line of ids between spaces."""
        stages = self._stages(framing.specials)
        self.encoder.stream_lines(jobs, stages, framing.before, framing.after, threads, take)

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        data = self._decoder(skip_special_tokens).decode_bytes(ids, self._restorer)
        return self._late_marks.restore(data)[0] if self._late_marks else data
