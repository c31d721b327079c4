"""The tokens of a tokenizer.json: their names, and the added ones."""

import re
from collections.abc import Mapping
from itertools import product

from ...base import _native
from ...base._native import is_utf8
from ...base.errors import InexactError
from ...base.token_strings import fallback_name
from ...model.model import Model
from ...model.settings import Settings
from ...text.normalizers import NFC, SPACE_MARKER
from ...text.specials import Matching
from ...text.splitters import NamedPattern, Pretokenizer
from ..named_bpe import Added, byte_level_name, bytes_of, character_name, is_byte_level, marked_name
from ..protocol import UnsupportedError
from .steps import AddedToken, Bpe

_ASCII_FROM_NFC = frozenset("K;`")  # What NFC makes of U+212A, U+037E and U+1FEF.
_NEIGHBOURS = ("", " ", "\n", "a", "A", "1", ".", "林")


def safe_vocabulary_size(model: Model, ignore_merges: bool) -> int:
    """Return how many ids the BPE model may hold, or raise InexactError.

    tokenizers numbers an added token that is not in the vocabulary itself, so only the last ones can be left out.
    """
    specials = model.vocabulary.specials.ids
    apart = {text: token_id for text, token_id in specials.items() if token_id in model.vocabulary.kinds}
    reachable = {token_id: text for text, token_id in apart.items() if _is_reachable(text, model, ignore_merges)}
    if not reachable:
        return len(model.vocabulary)
    first = min(reachable)
    later_ids = range(first, len(model.vocabulary))
    if not set(specials.values()).issuperset(later_ids):
        raise InexactError(
            f"ordinary text could get the id of its special token {reachable[first]!r} there",
            "Use a text of several characters that is no single word, such as '<|end|>', or add this one after "
            "training, with `add_special_tokens` in Python.",
        )
    return first


def may_come_from_nfc(text: str) -> bool:
    """Whether normalizing can make this text, which is then too late for it to be found as an added token."""
    return not text.isascii() or not _ASCII_FROM_NFC.isdisjoint(text)


def _is_reachable(text: str, model: Model, ignore_merges: bool) -> bool:
    is_made_late = model.settings.normalizer is NFC and may_come_from_nfc(text)
    if text in model.vocabulary.specials.added and not is_made_late:  # It is found before the model sees the text.
        return False
    if model.settings.units == "characters":
        return len(text) == 1
    is_own_byte_level_name = all("!" <= character <= "~" for character in text)
    if not (ignore_merges and is_own_byte_level_name):
        return False
    splitters = model.phase.pretokenizer.splitters
    if is_made_late and not all(isinstance(splitter, NamedPattern) for splitter in splitters):
        return True  # Another pattern may make it a word only among neighbours that are not tried here.
    return can_be_a_word(text, model.phase.pretokenizer)


def can_be_a_word(text: str, pretokenizer: Pretokenizer) -> bool:
    surrounded = (before + text + after for before, after in product(_NEIGHBOURS, repeat=2))
    return any(text in pretokenizer.split(each) for each in surrounded)


_ANOTHER_SPECIAL = "Give the special token another text, such as '<|end|>'."
_NO_BYTE_FALLBACK = "Train it with utf8_characters units."


def names_of(model: Model) -> list[str]:
    return character_names(model) if model.settings.units == "characters" else _byte_level_names(model)


def check_distinct(names: list[str], model: Model) -> None:
    last_ids = {name: token_id for token_id, name in enumerate(names)}
    if len(last_ids) < len(names):
        twice = next(name for token_id, name in enumerate(names) if last_ids[name] != token_id)
        raise InexactError(
            f"two of its tokens would both be named {twice!r} there, and share an id", _remedy_for(twice, model)
        )


def _remedy_for(name: str, model: Model) -> str:
    return _ANOTHER_SPECIAL if name in model.vocabulary.specials.ids else _NO_BYTE_FALLBACK


def _byte_level_names(model: Model) -> list[str]:
    vocabulary = model.vocabulary
    if vocabulary.fallback_ids:
        raise InexactError("it has fallback tokens for bytes, which would be taken for ordinary ones there")
    for text, token_id in vocabulary.specials.ids.items():
        if not text.isascii() and is_byte_level(text) and token_id in vocabulary.kinds:
            raise InexactError(
                f"its special token {text!r} would be decoded there as if its letters stood for bytes", _ANOTHER_SPECIAL
            )
    names = vocabulary.names(byte_level_name)
    if vocabulary.tokens.count(b"") == 1:  # Whisper's empty token.
        names[vocabulary.tokens.index(b"")] = ""
    return names


def character_names(model: Model) -> list[str]:
    for merge in model.merges:
        if not all(map(is_utf8, model.vocabulary.tokens_of(merge))):
            raise InexactError(
                "it merges the bytes of a character outside its alphabet, which byte fallback cannot", _NO_BYTE_FALLBACK
            )
    for token in model.vocabulary.tokens:
        if re.fullmatch(rb"<0x[0-9A-Fa-f+][0-9A-Fa-f]>", token):
            name = token.decode()
            raise InexactError(f"its token {name} would be decoded there as a byte", _remedy_for(name, model))
    vocabulary = model.vocabulary
    names = vocabulary.names(marked_name if model.settings.has_space_marker else character_name)
    for byte, token_id in vocabulary.fallback_ids.items():
        names[token_id] = fallback_name(byte)
    for text, matching in vocabulary.matching.items():
        if matching.user_defined:
            names[vocabulary.specials.ids[text]] = text.replace(" ", SPACE_MARKER)
    return names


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
