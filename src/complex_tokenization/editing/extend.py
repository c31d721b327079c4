"""Appending merges by hand, and tracing new tokens back to old ids."""

from collections.abc import Iterable, Sequence

from ..base import _native
from ..base.arguments import items_of
from ..base.token_strings import token_bytes, token_string
from ..graph import Merge
from ..model.model import Model
from ..model.vocabulary import BYTES


def with_written_merges(model: Model, merges: Iterable[Sequence[str]]) -> Model:
    """Append merges that are given as token strings."""
    longest = model.merging_rule("add_merges").longest_merge
    parsed = [_parsed(merge) for merge in items_of("merges", merges)]
    if longest is not None and any(len(merge) > longest for merge in parsed):
        raise ValueError("An imported model merges pairs only. Join a longer tuple two tokens at a time.")
    if model.settings.units == "characters" and not model.trained:
        model = model.with_alphabet(_unknown_characters(model, parsed))
    ids = dict(model.vocabulary.ids)
    late_marks = model.settings.scripts.late_marks
    id_merges = []
    new_tokens: list[bytes] = []
    for merge in parsed:
        for token in merge:
            if token not in ids:
                raise ValueError(
                    f"The merge {tuple(map(token_string, merge))} uses {token_string(token)!r}, which is not "
                    f"a token yet. {_how_to_get(token)}"
                )
        id_merges.append(tuple(ids[token] for token in merge))
        made = b"".join(merge)
        if late_marks and late_marks.joins_a_unit_to_text(made):
            raise ValueError(
                f"The merge {tuple(map(token_string, merge))} joins late marks to text, and they merge only among "
                "themselves. Leave it out."
            )
        if made not in ids:
            ids[made] = len(model.vocabulary) + len(new_tokens)
            new_tokens.append(made)
    return model.with_merges(id_merges, new_tokens)


def in_old_ids(model: Model, first_new: int) -> dict[int, list[int]]:
    """Map each id from `first_new` on to the older ids that it was merged from."""
    vocabulary = model.vocabulary
    found: dict[int, list[int]] = {}
    for token_id in model.alphabet if vocabulary.fallback_ids else ():
        if token_id >= first_new:  # A new character was written in fallback tokens before.
            old_ids = (vocabulary.fallback_ids.get(BYTES[byte]) for byte in vocabulary.tokens[token_id])
            found[token_id] = [old for old in old_ids if old is not None and old < first_new]
    for merge in model.merges:
        made = model.id_of(merge)
        if made >= first_new and made not in found:
            expanded = [old for token_id in merge for old in found.get(token_id, [token_id])]
            found[made] = [old for old in expanded if old < first_new]
    return {new: found.get(new, []) for new in range(first_new, len(model.vocabulary))}


def _parsed(merge: Sequence[str]) -> Merge:
    strings = tuple(items_of("Each merge", merge))
    for string in strings:
        _native.to_utf8(string, "Each token of a merge")
    if len(strings) < 2:
        raise ValueError(f"A merge joins two or more tokens, but {strings} has {len(strings)}.")
    return tuple(map(token_bytes, strings))


def _unknown_characters(model: Model, merges: list[Merge]) -> list[str]:
    used = {token for merge in merges for token in merge}
    made = {b"".join(merge) for merge in merges}
    unknown = used - made - model.vocabulary.ids.keys()
    texts = [token.decode("utf-8", "backslashreplace") for token in unknown]
    return [text for text in texts if len(text) == 1]


def _how_to_get(token: bytes) -> str:
    if not token:
        return "Leave it out."
    if len(token) == 1:
        return "Train the model further on text that has this byte."
    return "Add the merge that makes it first."
