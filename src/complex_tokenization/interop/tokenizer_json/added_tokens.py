"""Reading a tokenizer.json's added tokens, where tokenizers finds them just as we would."""

from collections.abc import Mapping

from ... import _native
from ...model.settings import Settings
from ...text.normalizers import SPACE_MARKER
from ...text.specials import Matching
from ..named_bpe import Added
from ..protocol import UnsupportedError
from ..token_names import bytes_of, is_byte_level
from .reachable_specials import can_be_a_word, may_come_from_nfc
from .records import AddedToken, Bpe


def added_tokens_of(tokens: list[AddedToken], bpe: Bpe, settings: Settings) -> dict[str, Added]:
    """A token has the id of its name in the vocabulary, or else the next."""
    added: dict[str, Added] = {}
    next_id = len(bpe.vocab)
    for token in tokens:
        if token.content not in added:
            token_id = bpe.vocab.get(token.content, next_id)
            added[token.content] = Added(token_id, token.special, matching_of(token, settings))
            next_id = max(next_id, token_id + 1)
    return added


def matching_of(token: AddedToken, settings: Settings) -> Matching:
    matching = Matching(token.lstrip, token.rstrip, token.normalized)
    if token.single_word:
        raise UnsupportedError(f"the single_word of its added token {token.content!r}")
    if not is_found_alike(token.content, matching, settings):
        raise UnsupportedError(f"its added token {token.content!r}, which is `normalized` and touches spaces")
    return matching


def is_found_alike(text: str, matching: Matching, settings: Settings) -> bool:
    """We find a late token where the marker reads as a space, and tokenizers where the two differ."""
    if not (matching.is_late and settings.has_space_marker):
        return True
    is_metaspace = settings.prefix in (_native.Prefix.unless_space, _native.Prefix.at_start)
    has_space = " " in text or SPACE_MARKER in text
    return not (matching.lstrip or matching.rstrip or (is_metaspace and has_space))


def check_out_of_reach(added: Mapping[str, Added], bpe: Bpe, settings: Settings) -> None:
    """Refuse an added token that the BPE model also gives for another text, since ours never would."""
    if not bpe.ignore_merges or settings.units == "characters":
        return
    for text in added:
        if text in bpe.vocab and len(text) > 1 and _names_other_text(text, settings):
            raise UnsupportedError(f"its added token {text!r}, which other text gets the id of too")


def _names_other_text(name: str, settings: Settings) -> bool:
    if not is_byte_level(name):
        return False
    if not name.isascii():  # Its letters stand for other bytes.
        return _native.is_utf8(bytes_of(name))
    is_made_late = bool(settings.normalizer) and may_come_from_nfc(name)
    return is_made_late and can_be_a_word(name, settings.pretokenizer)
