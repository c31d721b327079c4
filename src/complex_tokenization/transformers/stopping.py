"""Stopping `generate` at a text."""

import warnings
from collections.abc import Callable
from typing import Any

from ..base.errors import import_extra

_TOKENS_PER_CHARACTER = 256  # More than any character's spelling takes.


class StopStringsBackend:
    """All that `stop_strings` asks of a backend: whether names stand for bytes."""

    def __init__(self, has_parts: bool) -> None:
        self._has_parts = has_parts

    @property
    def decoder(self) -> Any:
        if self._has_parts:
            message = "stop_strings misses text that a script takes apart. Use tokenizer.stopping_criteria(strings)."
            warnings.warn(message, stacklevel=2)
        return import_extra("tokenizers", "huggingface").decoders.ByteLevel()


class StopAtText:
    """Stops a row when its last token completes a string."""

    def __init__(self, decode: Callable[[list[int]], str], strings: list[str]) -> None:
        self._decode = decode
        self._strings = strings
        longest = max(map(len, strings), default=1)
        self._reach = longest * _TOKENS_PER_CHARACTER

    def __call__(self, input_ids: Any, scores: Any, **options: Any) -> Any:
        endings = input_ids[:, -self._reach :].tolist()
        stops = [self._completes_a_string(ids) for ids in endings]
        return input_ids.new_tensor(stops).bool()

    def _completes_a_string(self, ids: list[int]) -> bool:
        before = self._decode(ids[:-1])
        now = self._decode(ids)
        return any(now.count(string) > before.count(string) for string in self._strings)
