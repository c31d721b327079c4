"""Taking away, in decoding, the spaces that a normalizer put in front. native/decode/decoder.hpp is its twin."""

from .._native import Prefix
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
