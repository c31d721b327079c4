"""The model value, what it asks of its rule, and what its counts depend on. The rules themselves are in rules/."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple, Self

from ..base import InexactError, _native
from ..graph import Graph
from ..text import Ban, Normalizer, Pretokenizer, Stages
from ..text.specials import END_OF_TEXT, REMEMBERED_CHOICES, is_reserved
from .roles import Roles
from .settings import Phase, Settings
from .vocabulary import BYTES, Kind, Vocabulary

_ADAPT_OR_TRIM = "`ctok adapt` gives it more tokens, and `ctok trim` fewer."

IdMerge = tuple[int, ...]
# Whether dropout passes over a merge or a token, by its step or id, and the byte of its word where it starts.
Skips = Callable[[int, int], bool]


class RankedPairs(NamedTuple):
    """A rule as plain BPE libraries have it: they merge the lowest-ranked pair again and again."""

    merges: list[IdMerge]
    ignore_merges: bool


@dataclass(frozen=True)
class Rule(ABC):
    """A rule's fields have the names that they have in a model file."""

    name: ClassVar[str]
    variant: ClassVar[str | None] = None  # What people call its models, if the settings do not tell.
    needs_every_byte: ClassVar[bool] = True  # Otherwise its vocabulary may lack some, and leave ids unused.
    takes_scripts: ClassVar[bool] = True
    # Each of these is a field of one rule, which says what it means.
    ignore_merges = False
    sums_floats = False
    cuts_at_spaces = False

    def check(self, model: Model) -> None:  # noqa: B027
        """Raise ValueError, with the reason alone, if a model from a file cannot have this rule."""

    @abstractmethod
    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        """The reference encoder: yield the graph after each change. The last one's leaves are the tokens."""

    @abstractmethod
    def native(self, model: Model) -> _native.Rule:
        """Return the same rule for the native encoder."""

    def native_splitter(self, model: Model) -> _native.Splitter:
        """Return what cuts a text for the native encoder. It may add cuts that change no id."""
        return model.phase.pretokenizer.native()

    def merges_by_token(self, model: Model) -> dict[int, list[IdMerge]]:
        """Return the merges that can make each token."""
        merges: dict[int, list[IdMerge]] = {}
        for merge in model.merges:
            merges.setdefault(model.id_of(merge), []).append(merge)
        return merges

    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        """Return pairs that encode as this does, for export, or raise InexactError."""
        raise InexactError(f"it is a {model.variant} model, which has no merges")


class SamplingRule(Rule):
    """A rule that can give a text other spellings, at random."""

    @abstractmethod
    def tokens_with_dropout(self, word: Graph, model: Model, skips: Skips) -> list[bytes]:
        """The reference encoder with dropout, for a word, or for a document whose words are connected."""


@dataclass(frozen=True)
class MergingRule(SamplingRule):
    """A rule with a list of merges. Only such a rule can train on, or be truncated."""

    merges: tuple[IdMerge, ...] = ()

    longest_merge: ClassVar[int | None] = None
    # Training goes on from the text as the model encodes it. If that is not replay, the trainer must be given it.
    is_replay: ClassVar[bool]

    def with_merges(self, merges: Sequence[IdMerge]) -> Self:
        return replace(self, merges=tuple(merges))

    def after(self, count: int) -> Self:
        """Return the rule that stops after so many merges."""
        return self.with_merges(self.merges[:count])

    @abstractmethod
    def learned_ids(self, model: Model) -> list[int]:
        """Return the ids that truncation may drop, the last to go first. An id may come again."""

    @abstractmethod
    def merges_up_to(self, learned_count: int) -> Sequence[IdMerge]:
        """Return the merges that may stay, when so many entries of `learned_ids` do."""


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
    def ranked_pairs(self) -> RankedPairs:
        """The merges as other libraries apply them. It raises InexactError if those would give other ids."""
        return self.rule.as_ranked_pairs(self)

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

    @property
    def variant(self) -> str:
        return self.rule.variant or self.settings.variant

    @property
    def is_lossless(self) -> bool:
        """Whether a text's tokens join to that text, but for the form of its characters and a space in front."""
        normalizer = self.settings.normalizer
        return self.vocabulary.unknown_id is None and not (normalizer and normalizer.is_lossy)

    def check_is_lossless(self, purpose: str) -> None:
        if not self.is_lossless:
            raise ValueError(f"This model loses text, and {purpose} is for those that do not. {_ADAPT_OR_TRIM}")

    def merging_rule(self, purpose: str) -> MergingRule:
        if not isinstance(self.rule, MergingRule):
            remedy = "Use the tokenizer that it was refined from." if self.rule.needs_every_byte else _ADAPT_OR_TRIM
            raise ValueError(f"A {self.rule.variant or 'refined'} model has no merges, which {purpose} needs. {remedy}")
        return self.rule

    def sampling_rule(self) -> SamplingRule:
        is_without_dropout = not (self.rule.needs_every_byte or isinstance(self.rule, SamplingRule))
        if is_without_dropout or self.vocabulary.unknown_id is not None:
            raise ValueError("This model cannot take `dropout`. Leave it out. A Unigram model samples with `alpha`.")
        if not isinstance(self.rule, SamplingRule):
            problem = "A model refined under the fewest rule has one spelling for a text, so it cannot take dropout"
            raise ValueError(f"{problem}. Refine it with `rule='unigram'`.")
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

    def ids_that_must_stay(self) -> set[int]:
        """The base tokens, the required ones, and all that those are made of."""
        required = ids_under(self.required_ids, self.rule.merges_by_token(self)) if self.required_ids else set()
        return self.base_ids() | required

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
        vocabulary = self.vocabulary.appended(new_tokens)
        return replace(self, vocabulary=vocabulary, rule=rule.with_merges((*rule.merges, *merges)))


def ids_under(ids: Iterable[int], merges: Mapping[int, list[IdMerge]]) -> set[int]:
    """Return these ids, and all that they are made of."""
    found: set[int] = set()
    level = set(ids)
    while level:
        found |= level
        level = {part for each in level for merge in merges.get(each, ()) for part in merge} - found
    return found


@dataclass(frozen=True)
class CountSettings:
    splits: dict[Pretokenizer, bool]  # Each way to cut words, and whether documents are kept for it.
    special_tokens: tuple[str, ...]
    normalizer: Normalizer | None
    ban: Ban | None = None  # What counting leaves out. No file holds it.

    @classmethod
    def of(cls, model: Model, ban: Ban | None = None, may_widen: bool = False) -> CountSettings:
        """A later phase that has a pretokenizer again is the one that joins words, so it decides."""
        phases = model.settings.phases_from(len(model.merges))
        splits = {phase.pretokenizer: phase.connected for phase in phases}
        # Only the counts tell which pattern an import goes on with.
        if may_widen and isinstance(model.rule, MergingRule) and not model.rule.needs_every_byte:
            splits.setdefault(model.phase.pretokenizer.widened(), False)
        return cls(splits, tuple(sorted(model.vocabulary.specials.ids)), model.settings.normalizer, ban)

    def split_like(self, wanted: Pretokenizer) -> Pretokenizer | None:
        """Counts may be older than the name of their pattern."""
        if wanted in self.splits:
            return wanted
        return next((split for split in self.splits if split.recognised() == wanted.recognised()), None)

    def shared_with(self, other: CountSettings) -> CountSettings:
        """Go without a wider pattern that was to be counted just in case, if the other counts lack it."""
        lacking = [split for split in self.splits if other.split_like(split) is None]
        spare = [split for split in lacking if any(split != each and split == each.widened() for each in self.splits)]
        return replace(self, splits={split: keeps for split, keeps in self.splits.items() if split not in spare})

    def check_serves(self, needed: CountSettings, name: str = "This corpus") -> None:
        needed = needed.shared_with(self)
        missing = [split for split in needed.splits if self.split_like(split) is None]
        joining = [self.split_like(split) for split, keeps_documents in needed.splits.items() if keeps_documents]
        # Reserved tokens are in no text, so counts serve any number of them.
        own_specials = [text for text in self.special_tokens if not is_reserved(text)]
        needed_specials = [text for text in needed.special_tokens if not is_reserved(text)]
        # The command line adds the end token by default and Python does not, and each must take the other's counts.
        if {*own_specials, END_OF_TEXT} != {*needed_specials, END_OF_TEXT}:
            problem = f"with the special tokens {own_specials}, not {needed_specials}"
        elif self.normalizer != needed.normalizer:
            problem = f"with the normalizer {self.normalizer}, not {needed.normalizer}"
        elif missing:
            problem = f"with the pretokenizer {' and '.join(map(str, self.splits))}, not {missing[0]}"
        elif any(split in joining and not keeps_documents for split, keeps_documents in self.splits.items()):
            problem = "for a variant that joins no words, so it lacks the documents"
        else:
            return
        raise ValueError(f"{name} was counted {problem}. Use the same settings for both, or count the text again.")
