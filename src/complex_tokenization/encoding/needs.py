"""What encoding asks of a reader."""

from collections.abc import Iterable, Sequence

from ..model.safe_cuts import cuts_for_encoding
from ..model.vocabulary import BYTES
from ..reading.reader import Inputs
from ..reading.sections import LastCut, Needs
from .codec import Codec

_FIRST_BYTES = bytes(range(0xC2, 0xF5))  # Of the characters beyond ASCII.
_IN_UTF8 = bytes(range(0xC0)) + _FIRST_BYTES


def needs_of(codec: Codec, specials: frozenset[str]) -> Needs:
    """An imported model may lack a byte. The reader then tries each text that has it, as only it knows the place."""
    return Needs(
        cuts_for_encoding(codec.model, specials), _suspect_bytes(codec), lambda text: codec.encode(text, specials)
    )


def encodable(texts: Iterable[str], codecs: Sequence[Codec], safe_cut: LastCut | None = None) -> Iterable[str]:
    """From files, a text that one of the models cannot encode is refused with its place, or is skipped for all."""

    def check(text: str) -> None:
        for codec in codecs:
            codec.encode(text, codec.model.vocabulary.specials.added)

    if not isinstance(texts, Inputs):
        return texts
    return texts.texts(Needs(safe_cut, b"".join(map(_suspect_bytes, codecs)), check))


def _suspect_bytes(codec: Codec) -> bytes:
    vocabulary = codec.model.vocabulary
    absent = (byte for byte in _IN_UTF8 if BYTES[byte] not in vocabulary.ids)
    lacking = bytes(byte for byte in absent if BYTES[byte] not in vocabulary.fallback_ids)
    may_be_made = codec.model.settings.normalizer and not lacking.isascii()
    return lacking + _FIRST_BYTES if may_be_made else lacking
