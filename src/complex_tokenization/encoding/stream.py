"""Decoding bit by bit, and without the spaces that a normalizer put in front."""

import codecs
from functools import cached_property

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
    is_after_late_tokens = model.settings.prefix is Prefix.unless_space
    texts = [
        text for text in vocabulary.specials.ids if is_after_late_tokens or not vocabulary.matching_of(text).is_late
    ]
    # An id that merging gives too says nothing of what follows it.
    return {vocabulary.specials.ids[text] for text in texts}.intersection(vocabulary.kinds)


class PrefixDropper:
    def __init__(self, model: Model) -> None:
        self._is_needed = starts_prefixed(model)
        self._prefixed_after = prefixed_after(model)
        self._may_be_prefixed = True

    def reset(self) -> None:
        self._may_be_prefixed = True

    def without_prefix(self, token_id: int, token: bytes) -> bytes:
        """A token that is skipped has no bytes, and changes nothing."""
        if not self._is_needed or not token:
            return token
        is_before_prefix = token_id in self._prefixed_after
        has_prefix = self._may_be_prefixed and not is_before_prefix
        self._may_be_prefixed = is_before_prefix
        return token.removeprefix(b" ") if has_prefix else token


class StreamDecoder:
    """Gives text as soon as it is certain. The steps and the flush join to what `decode` gives."""

    def __init__(self, model: Model, skip_special_tokens: bool) -> None:
        self._model = model
        self._tokens = model.vocabulary.tokens_to_decode(skip_special_tokens)
        self._restorer = model.settings.scripts.restorer
        self._late_marks = model.settings.scripts.late_marks
        self._prefixes = PrefixDropper(model)
        # Each stage holds back the end that the next token could still change.
        self._open_group = b""
        self._open_spelling = b""
        self._open_word = b""
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def step(self, id: int) -> str:
        token_id = self._model.vocabulary.checked_id(id)
        token = self._prefixes.without_prefix(token_id, self._tokens[token_id])
        return self._decode(token, final=False)

    def steps(self, ids: list[int]) -> str:
        """Return what a `step` for each would give, far faster."""
        if starts_prefixed(self._model):
            checked = map(self._model.vocabulary.checked_id, ids)
            data = b"".join(self._prefixes.without_prefix(each, self._tokens[each]) for each in checked)
        else:
            data = self._joiner.decode_bytes(ids, None)  # type: ignore[arg-type]
        return self._decode(data, final=False)

    @cached_property
    def _joiner(self) -> _native.Decoder:
        return _native.Decoder(self._tokens, False, [])

    def flush(self) -> str:
        """Return what was held back, and start afresh."""
        self._prefixes.reset()
        return self._decode(b"", final=True)

    def _decode(self, data: bytes, final: bool) -> str:
        if self._model.settings.scripts:
            data = self._restored(data, final)
        return self._utf8.decode(data, final)

    def _restored(self, data: bytes, final: bool) -> bytes:
        unsorted = self._open_group + data
        in_order, self._open_group = self._restorer.sort_groups(unsorted, final)
        spelled = self._open_spelling + in_order
        text, self._open_spelling = self._restorer.unspell(spelled, final)
        if self._late_marks:
            text, self._open_word = self._late_marks.restore(self._open_word + text, final)
        return text
