"""A model's tokens by id, each with a kind and perhaps a score."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import cached_property
from typing import Any, Self

from ..base import _native, items_of
from ..base.token_strings import fallback_name, token_strings
from ..text.specials import PLAINLY, Alias, Matching, SpecialTokens

BYTES = tuple(bytes([value]) for value in range(256))
_Ids = Iterable[int]


class Kind(Enum):
    """Only ordinary tokens merge, and only they are known by their bytes. So another kind may have the same bytes."""

    ORDINARY = "ordinary"
    SPECIAL = "special"  # Found in a text only where the call allows it.
    ADDED = "added"  # Always found in a text, and never skipped in decoding.
    FALLBACK = "fallback"  # A byte, as in SentencePiece's <0x41>, beside an ordinary token for the same text.
    UNUSED = "unused"  # An id that an imported model leaves out. It has no bytes.


@dataclass(frozen=True)
class Vocabulary:
    tokens: tuple[bytes, ...] = BYTES  # By id. Nothing may assume where the bytes are.
    kinds: Mapping[int, Kind] = field(default_factory=dict)  # Of the ids that are not ordinary.
    scores: tuple[float, ...] = ()  # By id, or none at all.
    # These two come only with imported models, and are by the text that is found.
    matching: Mapping[str, Matching] = field(default_factory=dict)
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    unknown_id: int | None = None  # The special token that stands for what no other spells, in place of bytes.

    def __post_init__(self) -> None:
        if len(self) > _native.MAX_VOCABULARY:
            raise ValueError(f"A vocabulary holds at most {_native.MAX_VOCABULARY:,} tokens, not {len(self):,}.")

    @classmethod
    def of(cls, tokens: Iterable[bytes], special_ids: _Ids = (), added_ids: _Ids = (), fallback_ids: _Ids = ()) -> Self:
        """An id without bytes is unused. An id that is both special and added is added."""
        tokens = tuple(tokens)
        kinds = dict.fromkeys(special_ids, Kind.SPECIAL)
        kinds |= dict.fromkeys(added_ids, Kind.ADDED)
        kinds |= dict.fromkeys(fallback_ids, Kind.FALLBACK)
        if b"" in tokens:
            kinds |= {token_id: Kind.UNUSED for token_id, token in enumerate(tokens) if not token}
        return cls(tokens, kinds)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, tuple(getattr(self, each.name) for each in fields(self))  # Without the caches.

    def __len__(self) -> int:
        return len(self.tokens)

    def ids_of_kind(self, *kinds: Kind) -> list[int]:
        """For the kinds that are not ordinary, in the order in which their tokens came."""
        return [token_id for token_id, kind in self.kinds.items() if kind in kinds]

    @cached_property
    def ordinary_tokens(self) -> list[bytes]:
        """The tokens by id as the native core takes them: with no bytes for an id that merging cannot reach."""
        tokens = list(self.tokens)
        for token_id in self.kinds:
            tokens[token_id] = b""
        return tokens

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The ids of the ordinary tokens."""
        ids = dict(zip(self.ordinary_tokens, range(len(self)), strict=True))
        ids.pop(b"", None)
        return ids

    @cached_property
    def specials(self) -> SpecialTokens:
        """The tokens that are found in a text before it is cut into words."""
        ids = {self.tokens[token_id].decode(): token_id for token_id in self.ids_of_kind(Kind.SPECIAL, Kind.ADDED)}
        added = [text for text, token_id in ids.items() if self.kinds[token_id] is Kind.ADDED]
        ids |= {text: alias.id for text, alias in self.aliases.items()}
        added += [text for text, alias in self.aliases.items() if not alias.special]
        return SpecialTokens(ids, added)

    def matching_of(self, text: str) -> Matching:
        return self.matching.get(text, PLAINLY)

    @cached_property
    def fallback_ids(self) -> dict[bytes, int]:
        return {self.tokens[token_id]: token_id for token_id in self.ids_of_kind(Kind.FALLBACK)}

    @cached_property
    def strings(self) -> list[str]:
        return token_strings(self.tokens)

    @cached_property
    def names_for_users(self) -> list[str]:
        """The strings, but a fallback token has a name of its own, since an ordinary token may have its byte."""
        names = list(self.strings)
        for byte, token_id in self.fallback_ids.items():
            names[token_id] = fallback_name(byte)
        return names

    @property
    def has_every_byte(self) -> bool:
        return all(byte in self.ids for byte in BYTES)

    @cached_property
    def lacking_bytes(self) -> frozenset[int]:
        """Those that no token can spell, so that a text which has one is refused."""
        if self.unknown_id is not None:
            return frozenset()
        return frozenset(byte[0] for byte in BYTES if byte not in self.ids and byte not in self.fallback_ids)

    @cached_property
    def longest_token(self) -> int:
        return max(map(len, self.tokens), default=0)

    @cached_property
    def lowest_score(self) -> float:
        return min(self.scores)

    def tokens_of(self, ids: Iterable[int]) -> tuple[bytes, ...]:
        return tuple(map(self.tokens.__getitem__, ids))

    def tokens_to_decode(self, skip_special_tokens: bool) -> list[bytes]:
        tokens = list(self.tokens)
        if skip_special_tokens:
            aliased = [alias.id for alias in self.aliases.values() if alias.special]
            for token_id in (*self.ids_of_kind(Kind.SPECIAL), *aliased):
                tokens[token_id] = b""
        return tokens

    def names(self, name_of: Callable[[int, bytes], str]) -> list[str]:
        """Name each id for another library. A special or an added token's name is its text."""
        names = [name_of(token_id, token) for token_id, token in enumerate(self.tokens)]
        for token_id in self.ids_of_kind(Kind.SPECIAL, Kind.ADDED):
            names[token_id] = self.tokens[token_id].decode()
        return names

    def checked_id(self, token_id: Any) -> int:
        if not hasattr(token_id, "__index__"):
            raise TypeError(f"Each item of ids must be an integer, not {type(token_id).__name__}.")
        if not 0 <= token_id < len(self):
            raise ValueError(f"The id {token_id} is not in the vocabulary, whose ids run from 0 to {len(self) - 1}.")
        return int(token_id)

    # Edits. Appending moves no id.

    def appended(self, tokens: Iterable[bytes]) -> Self:
        """Give the next ids to these ordinary tokens, which must be new. Their score is the lowest so far."""
        all_tokens = (*self.tokens, *tokens)
        new_scores = (self.lowest_score,) * (len(all_tokens) - len(self)) if self.scores else ()
        return replace(self, tokens=all_tokens, scores=self.scores + new_scores)

    def with_tokens(self, tokens: Iterable[bytes]) -> Self:
        """Append those of these ordinary tokens that are new."""
        return self.appended(token for token in dict.fromkeys(tokens) if token not in self.ids)

    def with_special_tokens(self, texts: Iterable[str], kind: Kind = Kind.SPECIAL) -> Self:
        """Append those that are new, with this kind. An added token may become special, but not the other way."""
        ids = dict(self.specials.ids)
        kinds = dict(self.kinds)
        aliases = dict(self.aliases)
        new_tokens: list[bytes] = []
        for text in items_of("special_tokens", texts):
            token = _native.to_utf8(text, "A special token")
            if not token:
                raise ValueError("A special token cannot be empty. Give it a text, such as '<|end|>'.")
            is_new = text not in ids
            if is_new:
                ids[text] = len(self) + len(new_tokens)
                new_tokens.append(token)
            if text in aliases:
                aliases[text] = Alias(ids[text], aliases[text].special or kind is Kind.SPECIAL)
            elif is_new or kind is Kind.SPECIAL:
                kinds[ids[text]] = kind
            if isinstance(texts, Mapping) and texts[text] != ids[text]:
                raise ValueError(
                    f"The special token {text!r} gets the id {ids[text]}, not {texts[text]!r}: a new one takes the "
                    "next free id, after the 256 bytes. Pass a list of the tokens' texts instead."
                )
        return replace(self.appended(new_tokens), kinds=kinds, aliases=aliases)

    def with_matching(self, matching: Mapping[str, Matching]) -> Self:
        merged = {**self.matching, **matching}
        return replace(self, matching={text: how for text, how in merged.items() if how != PLAINLY})

    def keeping(self, ids: Iterable[int]) -> tuple[Self, tuple[int, ...]]:
        """Drop all other ids, and number these in the order given. Also return the old id of each."""
        old_ids = tuple(ids)
        new_ids = {old: new for new, old in enumerate(old_ids)}
        kinds = {new_ids[old]: kind for old, kind in self.kinds.items() if old in new_ids}
        scores = tuple(self.scores[old] for old in old_ids) if self.scores else ()
        aliases = {text: Alias(new_ids[alias.id], alias.special) for text, alias in self.aliases.items()}
        unknown_id = None if self.unknown_id is None else new_ids[self.unknown_id]
        return type(self)(self.tokens_of(old_ids), kinds, scores, self.matching, aliases, unknown_id), old_ids
