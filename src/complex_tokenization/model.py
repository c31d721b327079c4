"""A model: settings, vocabulary and merges, as one immutable value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

from . import _native
from .arguments import items_of, whole_number
from .settings import Phase, Settings
from .text.specials import SpecialFinder
from .tokens import token_bytes, token_string, token_strings

BYTES = tuple(bytes([value]) for value in range(256))

IdMerge = tuple[int, ...]
Rule = Literal["replay", "rank", "fewest"]

REMEMBERED_CHOICES = 16  # Of which special tokens to find.


@dataclass(frozen=True)
class Model:
    settings: Settings
    tokens: tuple[bytes, ...] = BYTES  # By id. Nothing may assume where the bytes are.
    special_tokens: Mapping[str, int] = field(default_factory=dict)
    merges: tuple[IdMerge, ...] = ()
    alphabet: tuple[int, ...] = ()  # The ids of the characters that are leaves under `characters` units.
    trained: bool = False  # Whether a training has fixed the settings that depend on its corpus.
    rule: Rule = "replay"
    # What an imported model brings along:
    ignore_merges: bool = False  # A word that is a token is that token, whatever the merges would make of it.
    added_tokens: tuple[str, ...] = ()  # Those of special_tokens that are always found, and never skipped.
    transformers: Mapping[str, Any] = field(default_factory=dict)  # Roles and templates, to be written back.
    parent_ids: tuple[int, ...] = ()  # For a refined model: each id in the model that it was refined from.

    def __post_init__(self) -> None:
        if len(self.tokens) > _native.MAX_VOCABULARY:
            raise ValueError(f"A vocabulary holds at most {_native.MAX_VOCABULARY:,} tokens, not {len(self.tokens):,}.")

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def ordinary_tokens(self) -> list[bytes]:
        """The tokens by id, with empty bytes for the special ones, which no merge can make or use."""
        tokens = list(self.tokens)
        for token_id in self.special_tokens.values():
            tokens[token_id] = b""
        return tokens

    def tokens_to_decode(self, skip_special_tokens: bool) -> list[bytes]:
        tokens = list(self.tokens)
        for text in self.special_tokens.keys() - self.added_tokens if skip_special_tokens else ():
            tokens[self.special_tokens[text]] = b""
        return tokens

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The ids of the ordinary tokens."""
        ids = dict(zip(self.ordinary_tokens, range(len(self.tokens)), strict=True))
        ids.pop(b"", None)
        return ids

    @cached_property
    def strings(self) -> list[str]:
        return token_strings(self.tokens)

    # A frozenset keeps its hash, and a cache compares by identity first. So handing out the very same set each time
    # makes a call cost nothing for each special token.

    @cached_property
    def all_specials(self) -> frozenset[str]:
        return frozenset(self.special_tokens)

    @cached_property
    def added_specials(self) -> frozenset[str]:
        added = frozenset(self.added_tokens)
        return self.all_specials if added == self.all_specials else added

    @cached_property
    def specials_to_find(self) -> Callable[[frozenset[str]], frozenset[str]]:
        """A function from the special tokens that a call allows to those and the added ones."""
        every, added = self.all_specials, self.added_specials

        @lru_cache(REMEMBERED_CHOICES)
        def with_added(allowed: frozenset[str]) -> frozenset[str]:
            found = allowed | added
            if len(found) == len(added):
                return added
            return every if len(found) == len(every) else found

        return with_added

    @cached_property
    def special_finder(self) -> Callable[[frozenset[str]], SpecialFinder]:
        return lru_cache(REMEMBERED_CHOICES)(SpecialFinder)

    @property
    def phase(self) -> Phase:
        return self.settings.phases_from(len(self.merges))[0]

    def parts_of(self, merge: IdMerge) -> tuple[bytes, ...]:
        return tuple(map(self.tokens.__getitem__, merge))

    def merge_strings(self) -> list[tuple[str, ...]]:
        return _native.merge_strings(self.merges, self.strings)

    def checked_id(self, token_id: Any) -> int:
        if not hasattr(token_id, "__index__"):
            raise TypeError(f"Each item of ids must be an integer, not {type(token_id).__name__}.")
        if not 0 <= token_id < len(self.tokens):
            raise ValueError(
                f"The id {token_id} is not in the vocabulary, whose ids run from 0 to {len(self.tokens) - 1}."
            )
        return int(token_id)

    def require_merges(self, purpose: str) -> None:
        if self.rule == "fewest":
            raise ValueError(
                f"A refined model has no merges, which {purpose} needs. Use the tokenizer that it was refined from."
            )

    def special_id(self, text: str) -> int:
        if text not in self.special_tokens:
            raise ValueError(f"{text!r} is not among this model's special tokens, {list(self.special_tokens)[:20]}.")
        return self.special_tokens[text]

    def with_settings(self, **changes: Any) -> Model:
        return replace(self, settings=replace(self.settings, **changes))

    def with_tokens(self, tokens: Iterable[bytes]) -> Model:
        """Give the next ids to those of these ordinary tokens that are new."""
        known = self.ids
        return replace(self, tokens=(*self.tokens, *(token for token in dict.fromkeys(tokens) if token not in known)))

    def with_special_tokens(self, texts: Iterable[str], plain: bool = False) -> Model:
        tokens, special_tokens, added = list(self.tokens), dict(self.special_tokens), dict.fromkeys(self.added_tokens)
        for text in items_of("special_tokens", texts):
            token = _native.to_utf8(text, "A special token")
            if not token:
                raise ValueError("A special token cannot be empty. Give it a text, such as '<|end|>'.")
            if text not in special_tokens:
                special_tokens[text] = len(tokens)
                tokens.append(token)
                added[text] = None
            if not plain:
                added.pop(text, None)
        return replace(self, tokens=tuple(tokens), special_tokens=special_tokens, added_tokens=tuple(added))

    def with_alphabet(self, characters: Iterable[str]) -> Model:
        leaves = [character.encode() for character in sorted(set(characters)) if not character.isascii()]
        model = self.with_tokens(leaves)
        return replace(model, alphabet=tuple(sorted({*self.alphabet, *(model.ids[leaf] for leaf in leaves)})))

    def with_merges(self, merges: Iterable[Sequence[str]]) -> Model:
        """Append merges that are given as token strings."""
        self.require_merges("add_merges")
        parsed = [_parse_merge(merge) for merge in items_of("merges", merges)]
        if self.rule == "rank" and any(len(parts) > 2 for parts in parsed):
            raise ValueError("An imported model merges pairs only. Join a longer tuple two tokens at a time.")
        model = self
        if self.settings.units == "characters" and not self.trained:
            made = {b"".join(parts) for parts in parsed}
            unknown = {part for parts in parsed for part in parts} - made - self.ids.keys()
            texts = (part.decode("utf-8", "backslashreplace") for part in unknown)
            model = self.with_alphabet(text for text in texts if len(text) == 1)
        tokens, ids, added = list(model.tokens), dict(model.ids), []
        for parts in parsed:
            for part in parts:
                if part not in ids:
                    raise ValueError(
                        f"The merge {tuple(map(token_string, parts))} uses {token_string(part)!r}, which is not "
                        f"a token yet. {_how_to_get(part)}"
                    )
            added.append(tuple(ids[part] for part in parts))
            if ids.setdefault(token := b"".join(parts), len(tokens)) == len(tokens):
                tokens.append(token)
        return replace(model, tokens=tuple(tokens), merges=(*model.merges, *added))

    def truncated(self, vocab_size: int) -> Model:
        """Keep the earliest merges that fit, and every id that no merge made."""
        self.require_merges("truncated")
        vocab_size = whole_number("vocab_size", vocab_size)
        results = [self.ids[b"".join(self.parts_of(merge))] for merge in self.merges]
        learned = results if self.rule == "replay" else [id for token, id in self.ids.items() if len(token) > 1]
        kept = set(range(len(self.tokens))).difference(learned).union(self.base_ids())
        if not len(kept) <= vocab_size <= len(self.tokens):
            raise ValueError(
                f"vocab_size={vocab_size} is out of reach: this model can be cut to between {len(kept)} "
                f"and {len(self.tokens)} tokens."
            )
        count = len(learned) if vocab_size == len(self.tokens) else 0
        kept.update(learned[:count])
        while len(kept) < vocab_size:
            kept.add(learned[count])
            count += 1
        pairs = zip(self.merges[:count] if self.rule == "replay" else self.merges, results, strict=False)
        return self.renumbered(kept, [merge for merge, result in pairs if kept.issuperset((*merge, result))])

    def base_ids(self) -> set[int]:
        """The ids that graphs start from, and the special ones."""
        leaves = (self.ids[token] for token in (*BYTES, *self.settings.scripts.parts) if token in self.ids)
        return {*leaves, *self.alphabet, *self.special_tokens.values()}

    def renumbered(self, kept: Iterable[int], merges: Iterable[IdMerge]) -> Model:
        new_id = {old: new for new, old in enumerate(sorted(kept))}
        transformers = dict(self.transformers)
        if template := transformers.get("post_processor"):
            entries = template["special_tokens"].items()
            tokens = {name: entry | {"ids": [new_id[old] for old in entry["ids"]]} for name, entry in entries}
            transformers["post_processor"] = template | {"special_tokens": tokens}
        return replace(
            self,
            tokens=tuple(self.tokens[old] for old in new_id),
            special_tokens={text: new_id[old] for text, old in self.special_tokens.items()},
            merges=tuple(tuple(new_id[old] for old in merge) for merge in merges),
            alphabet=tuple(new_id[old] for old in self.alphabet),
            transformers=transformers,
            parent_ids=tuple(self.parent_ids[old] for old in new_id if old < len(self.parent_ids)),
        )

    def spellings_from(self, first_new: int) -> dict[int, list[int]]:
        spellings: dict[int, list[int]] = {}
        for merge in self.merges:
            if (result := self.ids[b"".join(self.parts_of(merge))]) >= first_new and result not in spellings:
                spellings[result] = [old for part in merge for old in spellings.get(part, [part]) if old < first_new]
        return {new: spellings.get(new, []) for new in range(first_new, len(self.tokens))}


def _how_to_get(token: bytes) -> str:
    if not token:
        return "Leave it out."
    if len(token) == 1:
        return "Train the model further on text that has this byte."
    return "Add the merge that makes it first."


def _parse_merge(merge: Sequence[str]) -> tuple[bytes, ...]:
    strings = tuple(items_of("Each merge", merge))
    for string in strings:
        _native.to_utf8(string, "Each token of a merge")
    if len(strings) < 2:
        raise ValueError(f"A merge joins two or more tokens, but {strings} has {len(strings)}.")
    return tuple(map(token_bytes, strings))
