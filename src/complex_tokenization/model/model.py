"""The model value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any

from ..base import _native
from ..text.specials import REMEMBERED_CHOICES
from ..text.stages import Stages
from .roles import Roles
from .rule import IdMerge, MergingRule, Rule, SamplingRule
from .settings import Phase, Settings
from .vocabulary import BYTES, Kind, Vocabulary


@dataclass(frozen=True)
class Model:
    settings: Settings
    vocabulary: Vocabulary
    rule: Rule
    alphabet: tuple[int, ...] = ()  # The ids of the characters that are leaves under `characters` units.
    trained: bool = False  # Whether a training has fixed the settings that depend on its corpus.
    roles: Roles = field(default_factory=Roles)
    parent_ids: tuple[int, ...] = ()  # After ids were dropped: each id in the model that this was made from.
    required_ids: tuple[int, ...] = ()  # Of the required and covered tokens, which no edit drops.
    renames: tuple[dict[str, str], ...] = ()  # In order, each from special tokens' old texts to their new ones.

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, each.name) for each in fields(self))  # Without what is cached.

    @cached_property
    def stages(self) -> Callable[[frozenset[str]], Stages]:
        """From the special and added tokens that a call finds, to what happens to its text."""
        vocabulary = self.vocabulary
        normalizer = self.settings.normalizer

        @lru_cache(REMEMBERED_CHOICES)
        def stages_for(found: frozenset[str]) -> Stages:
            ids = vocabulary.specials.ids
            in_order = sorted(found, key=ids.__getitem__)
            return Stages({text: (ids[text], vocabulary.matching_of(text)) for text in in_order}, normalizer)

        return stages_for

    @property
    def merges(self) -> tuple[IdMerge, ...]:
        return self.rule.merges if isinstance(self.rule, MergingRule) else ()

    @property
    def phase(self) -> Phase:
        return self.settings.phases_from(len(self.merges))[0]

    def merging_rule(self, purpose: str) -> MergingRule:
        if not isinstance(self.rule, MergingRule):
            raise ValueError(
                f"A refined model has no merges, which {purpose} needs. Use the tokenizer that it was refined from."
            )
        return self.rule

    def sampling_rule(self) -> SamplingRule:
        if not isinstance(self.rule, SamplingRule):
            raise ValueError(
                "A model refined under the fewest rule has one spelling for a text, so it cannot take dropout. "
                "Refine it with `rule='unigram'`."
            )
        return self.rule

    def merge_strings(self) -> list[tuple[str, ...]]:
        return _native.merge_strings(self.merges, self.vocabulary.strings)

    def token_of(self, merge: IdMerge) -> bytes:
        return b"".join(self.vocabulary.tokens_of(merge))

    def id_of(self, merge: IdMerge) -> int:
        return self.vocabulary.ids[self.token_of(merge)]

    def base_ids(self) -> set[int]:
        """The ids that no edit drops: those that graphs start from, and the special ones."""
        ids = self.vocabulary.ids
        leaves = [ids[token] for token in (*BYTES, *self.settings.scripts.parts) if token in ids]
        return {*leaves, *self.alphabet, *self.vocabulary.specials.ids.values(), *self.vocabulary.fallback_ids.values()}

    def requiring(self, ids: Iterable[int]) -> Model:
        longer = (token_id for token_id in ids if len(self.vocabulary.tokens[token_id]) > 1)  # Bytes stay anyway.
        return replace(self, required_ids=tuple(sorted({*self.required_ids, *longer})))

    def with_settings(self, **changes: Any) -> Model:
        return replace(self, settings=replace(self.settings, **changes))

    def in_phase(self, phase: Phase) -> Model:
        """Return the model whose settings have only this phase."""
        return self.with_settings(pretokenizer=phase.pretokenizer, connected=phase.connected, second_phase=None)

    def with_tokens(self, tokens: Iterable[bytes]) -> Model:
        """Give the next ids to those of these ordinary tokens that are new."""
        return replace(self, vocabulary=self.vocabulary.with_tokens(tokens))

    def with_bytes(self, data: bytes) -> Model:
        """Give the next ids to those of its bytes that are no ordinary tokens yet."""
        return self.with_tokens(BYTES[byte] for byte in sorted(set(data)))

    def with_special_tokens(self, texts: Iterable[str], kind: Kind = Kind.SPECIAL) -> Model:
        return replace(self, vocabulary=self.vocabulary.with_special_tokens(texts, kind))

    def with_eos_token(self, text: str) -> Model:
        """It gets the next id, unless it is a special token already."""
        _native.to_utf8(text, "eos_token")
        return replace(self.with_special_tokens([text]), roles=self.roles.overlaid(Roles(eos_token=text)))

    def with_alphabet(self, characters: Iterable[str]) -> Model:
        leaves = [character.encode() for character in sorted(set(characters)) if not character.isascii()]
        vocabulary = self.vocabulary.with_tokens(leaves)
        alphabet = {*self.alphabet, *(vocabulary.ids[leaf] for leaf in leaves)}
        return replace(self, vocabulary=vocabulary, alphabet=tuple(sorted(alphabet)))

    def with_merges(self, merges: Sequence[IdMerge], new_tokens: Iterable[bytes]) -> Model:
        """Append merges, and the tokens that they make and the vocabulary lacks."""
        rule = self.merging_rule("a new merge")
        return replace(
            self, vocabulary=self.vocabulary.appended(new_tokens), rule=rule.with_merges((*rule.merges, *merges))
        )
