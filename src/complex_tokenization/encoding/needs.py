"""What encoding asks of a reader."""

from ..model.safe_cuts import cuts_for_encoding
from ..model.vocabulary import BYTES
from ..reading.sections import Needs
from .codec import Codec

_FIRST_BYTES = bytes(range(0xC2, 0xF5))  # Of the characters beyond ASCII.
_IN_UTF8 = bytes(range(0xC0)) + _FIRST_BYTES


def needs_of(codec: Codec, specials: frozenset[str]) -> Needs:
    """An imported model may lack a byte. The reader then tries each text that has it, as only it knows the place."""
    vocabulary = codec.model.vocabulary
    lacking = bytes(byte for byte in _IN_UTF8 if BYTES[byte] not in vocabulary.ids)
    lacking = bytes(byte for byte in lacking if BYTES[byte] not in vocabulary.fallback_ids)
    may_be_made = codec.model.settings.normalizer and not lacking.isascii()
    suspect = lacking + _FIRST_BYTES if may_be_made else lacking
    return Needs(cuts_for_encoding(codec.model, specials), suspect, lambda text: codec.encode(text, specials))
