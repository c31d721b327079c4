"""Reading a tokenizer.json's added tokens, where tokenizers finds them just as we would."""

from ... import _native
from ...model.settings import Settings
from .letters import bytes_of, is_byte_level
from .reachable_specials import can_be_a_word, may_come_from_nfc
from .records import AddedToken, Bpe, UnsupportedError


def ids_of_added_tokens(added: list[AddedToken], bpe: Bpe, settings: Settings) -> dict[str, int]:
    """tokenizers does not read an added token's id: it takes the vocabulary's, or else the next."""
    _check_flags(added, settings)
    ids: dict[str, int] = {}
    next_id = len(bpe.vocab)
    for token in added:
        if token.content not in ids:
            token_id = bpe.vocab.get(token.content, next_id)
            ids[token.content] = token_id
            next_id = max(next_id, token_id + 1)
    return ids


def _check_flags(added: list[AddedToken], settings: Settings) -> None:
    early = [token.content for token in added if not token.normalized]
    for token in added:
        for option in ("single_word", "lstrip", "rstrip"):
            if getattr(token, option):
                raise UnsupportedError(f"the {option} of its added token {token.content!r}")
        if not token.normalized:
            continue
        # tokenizers looks for these in a second pass, which is the same only if nothing can come between.
        if settings.normalizer or any(_can_overlap(token.content, other) for other in early):
            raise UnsupportedError(f"its added token {token.content!r}, which is `normalized`")


def _can_overlap(late: str, early: str) -> bool:
    endings = (late[start:] for start in range(1, len(late)))
    return early in late or any(early.startswith(ending) for ending in endings)


def check_out_of_reach(specials: dict[str, int], bpe: Bpe, settings: Settings) -> None:
    """Refuse an added token that the BPE model also gives for another text, since ours never would."""
    for text in specials:
        is_looked_up = text in bpe.vocab and (len(text) == 1 or bpe.ignore_merges)
        if is_looked_up and _names_other_text(text, settings):
            raise UnsupportedError(f"its added token {text!r}, which other text gets the id of too")


def _names_other_text(name: str, settings: Settings) -> bool:
    if not is_byte_level(name):
        return False
    if not name.isascii():  # Its letters stand for other bytes.
        return len(name) > 1 and _native.is_utf8(bytes_of(name))
    is_made_late = bool(settings.normalizer) and may_come_from_nfc(name)
    return is_made_late and can_be_a_word(name, settings.pretokenizer)
