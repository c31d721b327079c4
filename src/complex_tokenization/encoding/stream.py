"""Decoding bit by bit, and without the spaces that a normalizer put in front."""

import codecs
from functools import cached_property
from typing import SupportsIndex

from ..base import _native
from ..base._native import Prefix
from ..model.model import Model


def starts_prefixed(model: Model) -> bool:
    return model.settings.prefix is not Prefix.never


def prefixed_after(model: Model) -> set[int]:
    """Return the ids after which text gets a space too."""
    if model.settings.prefix in (Prefix.never, Prefix.at_start):
        return set()
    vocabulary = model.vocabulary
    ids = vocabulary.specials.ids
    if model.settings.prefix is not Prefix.unless_space:
        ids = {text: token_id for text, token_id in ids.items() if not vocabulary.matching_of(text).is_late}
    # An id that merging gives too says nothing of what follows it.
    return set(ids.values()).intersection(vocabulary.kinds)


class TokenBytes:
    """Gives the bytes of one id after another, without the spaces that the normalizer put in front."""

    def __init__(self, model: Model, skip_special_tokens: bool) -> None:
        self.tokens = model.vocabulary.tokens_to_decode(skip_special_tokens)
        self.has_prefixes = starts_prefixed(model)
        self.may_be_prefixed = True
        self._prefixed_after = prefixed_after(model)
        self._checked_id = model.vocabulary.checked_id

    def step(self, id: SupportsIndex) -> bytes:
        token_id = self._checked_id(id)
        token = self.tokens[token_id]
        if not self.has_prefixes or not token:  # A token that is skipped has no bytes, and changes nothing.
            return token
        is_before_prefix = token_id in self._prefixed_after
        has_prefix = self.may_be_prefixed and not is_before_prefix
        self.may_be_prefixed = is_before_prefix
        return token.removeprefix(b" ") if has_prefix else token


class StreamDecoder:
    """Gives text as soon as it is certain. The steps and the flush join to what `decode` gives."""

    def __init__(self, model: Model, skip_special_tokens: bool) -> None:
        self._bytes = TokenBytes(model, skip_special_tokens)
        self._scripts = model.settings.scripts
        self._restorer = self._scripts.restorer
        # Each stage holds back the end that the next token could still change.
        self._open_group = b""
        self._open_spelling = b""
        self._open_word = b""
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def step(self, id: int) -> str:
        return self._decode(self._bytes.step(id), final=False)

    def steps(self, ids: list[SupportsIndex]) -> str:
        """Return what a `step` for each would give, far faster."""
        if self._bytes.has_prefixes:
            return self._decode(b"".join(map(self._bytes.step, ids)), final=False)
        return self._decode(self._joiner.decode_bytes(ids, None), final=False)

    @cached_property
    def _joiner(self) -> _native.Decoder:
        return _native.Decoder(self._bytes.tokens, False, [])

    def flush(self) -> str:
        """Return what was held back, and start afresh."""
        self._bytes.may_be_prefixed = True
        return self._decode(b"", final=True)

    def _decode(self, data: bytes, final: bool) -> str:
        if self._scripts:
            data, self._open_group = self._restorer.sort_groups(self._open_group + data, final)
            data, self._open_spelling = self._restorer.unspell(self._open_spelling + data, final)
        if self._scripts.late_marks:
            data, self._open_word = self._scripts.late_marks.restore(self._open_word + data, final)
        return self._utf8.decode(data, final)
