"""Special tokens that the BPE model of tokenizers would give for ordinary text, if its vocabulary held them."""

from itertools import product

from ...base.inexact import InexactError
from ...model.model import Model
from ...text.normalizers import NFC
from ...text.splitters import NamedPattern, Pretokenizer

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
