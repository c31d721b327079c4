"""Special tokens: which ones a call finds, and cutting text at them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Literal

import msgspec

from ..base import items_of

AllowedSpecial = Collection[str] | Literal["all"]

NO_SPECIALS: frozenset[str] = frozenset()
END_OF_TEXT = "<|endoftext|>"
REMEMBERED_CHOICES = 16  # Of which tokens to find.
_LONGEST_OPENING = 4
_FIRST_ASTRAL = "\U00010000"
_RESERVED = re.compile(r"<\|reserved_\d+\|>")


def reserved_tokens(count: int) -> list[str]:
    return [f"<|reserved_{number}|>" for number in range(count)]


def is_reserved(text: str) -> bool:
    return _RESERVED.fullmatch(text) is not None


def default_eos_token(special_tokens: Collection[str]) -> str | None:
    """Return the end token of a new model whose maker names none. No other special token's role is guessed."""
    return END_OF_TEXT if not special_tokens or END_OF_TEXT in special_tokens else None


class Matching(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How an imported model finds a token in text. The first three are the flags of tokenizers."""

    lstrip: bool = False  # It takes the white space before it with it.
    rstrip: bool = False
    normalized: bool = False  # Its normalized text is found in the normalized text.
    user_defined: bool = False  # As in SentencePiece: likewise, but its own text gets no space in front.

    @property
    def is_late(self) -> bool:
        return self.normalized or self.user_defined


PLAINLY = Matching()


class Alias(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A text that is found like a special or an added token, and gets the id of another token."""

    id: int
    special: bool


class SpecialTokens:
    """A vocabulary's special and added tokens.

    A frozenset keeps its hash, and a cache compares by identity first. So handing out the very same set each time
    makes a call cost nothing for each token.
    """

    def __init__(self, ids: Mapping[str, int], added: Iterable[str]) -> None:
        self.ids = ids
        self._every = every = frozenset(ids)
        always = frozenset(added)
        shared = {always: always, every: every}  # Where the two are equal, this holds one.
        self.added = shared[always]

        @lru_cache(REMEMBERED_CHOICES)
        def with_added(allowed: frozenset[str]) -> frozenset[str]:
            found = allowed | always
            return shared.get(found, found)

        self._with_added = with_added

    def to_find(self, allowed_special: AllowedSpecial) -> frozenset[str]:
        """Return the tokens that a call allows, and the added ones."""
        if allowed_special == "all":
            return self._every
        allowed = frozenset(items_of("allowed_special", allowed_special))
        if unknown := allowed - self._every:
            problem = f"`allowed_special` names {min(unknown, key=repr)!r}, which is not a special token"
            raise ValueError(f"{problem} of this tokenizer. Add it with add_special_tokens.")
        return self._with_added(allowed)

    def id_of(self, text: str) -> int:
        if text not in self.ids:
            raise ValueError(f"{text!r} is not among this model's special tokens, {list(self.ids)[:20]}.")
        return self.ids[text]


class SpecialFinder:
    """Finds the leftmost special token, and then the longest.

    One pattern of them all would try each in turn. So a pattern only finds where one may open, and a set decides.
    """

    def __init__(self, specials: Iterable[str]) -> None:
        self._specials = frozenset(specials)
        width = min([_LONGEST_OPENING, *map(len, self._specials)])
        lengths = defaultdict(set)
        for special in self._specials:
            lengths[special[:width]].add(len(special))
        self._lengths_by_opening = {opening: sorted(each, reverse=True) for opening, each in lengths.items()}
        characters_by_position = zip(*lengths, strict=True)
        self._opening = re.compile("".join(map(_any_of, characters_by_position)))

    def cut(self, text: str) -> list[str]:
        """Return the documents at even indices and the special tokens between them at odd ones."""
        if not self._specials:
            return [text]
        stretches: list[str] = []
        done = at = 0
        while opening := self._opening.search(text, at):
            start = opening.start()
            at = start + 1
            for length in self._lengths_by_opening.get(opening[0], ()):
                candidate = text[start : start + length]
                if candidate in self._specials:
                    stretches += (text[done:start], candidate)
                    done = at = start + len(candidate)
                    break
        stretches.append(text[done:])
        return stretches


def _any_of(characters: Iterable[str]) -> str:
    """`re` tries a set's astral characters one by one, so one range stands for them all."""
    members = {re.escape(each) if each < _FIRST_ASTRAL else f"{_FIRST_ASTRAL}-\U0010ffff" for each in characters}
    return f"[{''.join(sorted(members))}]"
