"""What a tokenizer is told before it trains, and the phases that follow from it."""

from dataclasses import dataclass, field, replace
from typing import Self

from ..base import _native, flag, one_of, whole_number
from ..scripts.collection import Scripts
from ..scripts.protocol import Handler
from ..text import Normalizer, Pretokenizer

UNITS = ("utf8", "utf8_characters", "utf8_clusters", "characters")
# How the library of an imported model writes the first token, and some others. encoding/decoding.py has them.
DECODERS = ("metaspace", "wordpiece", "wordpiece_plain", "sentencepiece", "sentencepiece_once", "sentencepiece_plain")
TIE_BREAKS = ("first", "lowest_ids")


@dataclass(frozen=True)
class Phase:
    """How documents become graphs for a stretch of merges."""

    pretokenizer: Pretokenizer
    connected: bool
    max_words: int | None = None

    @property
    def digits_stay_apart(self) -> bool:
        """Whether training must refuse to join words that are digits."""
        return self.connected and self.pretokenizer.splits_digits


@dataclass(frozen=True)
class SecondPhase:
    """SuperBPE's settings. `start` counts the merges before it, and is None until the first training."""

    start: int | None
    whole_words: bool
    max_words: int

    def __post_init__(self) -> None:
        if self.start is not None:
            object.__setattr__(self, "start", whole_number("disconnected_merges", self.start))
        flag("whole_words", self.whole_words)
        object.__setattr__(self, "max_words", whole_number("max_words", self.max_words, 1))


@dataclass(frozen=True)
class Settings:
    units: str | Handler = "utf8_characters"
    merge_size: int = 2
    connected: bool = False
    pretokenizer: Pretokenizer = field(default_factory=lambda: Pretokenizer.of("gpt4o"))
    tie_break: str = "first"
    second_phase: SecondPhase | None = None
    scripts: Scripts = field(default_factory=Scripts)
    normalizer: Normalizer | None = None
    decoder: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.units):
            one_of("units", self.units, UNITS)
        object.__setattr__(self, "merge_size", whole_number("merge_size", self.merge_size, 2, _native.MAX_MERGE_SIZE))
        flag("connected", self.connected)
        one_of("tie_break", self.tie_break, TIE_BREAKS)
        if self.decoder is not None:
            one_of("decoder", self.decoder, DECODERS)

    @property
    def variant(self) -> str:
        if self.second_phase:
            return "SuperBPE"
        name = "BPE" if self.merge_size == 2 else "BNE"
        return f"Boundless {name}" if self.connected else name

    def is_plain(self, *units: str) -> bool:
        """Whether a word is made of one of these kinds of units, with no variant or script."""
        return self.units in units and self.variant == "BPE" and not self.scripts

    @property
    def prefix(self) -> _native.Prefix:
        return self.normalizer.prefix if self.normalizer else _native.Prefix.never

    @property
    def has_space_marker(self) -> bool:
        return bool(self.normalizer and self.normalizer.has_space_marker)

    @property
    def units_name(self) -> str:
        return self.units if isinstance(self.units, str) else getattr(self.units, "__name__", "units")

    def phases_from(self, merge_count: int) -> tuple[Phase, ...]:
        """Return the phase that a model with this many merges encodes under, and any still to come."""
        first = Phase(self.pretokenizer, self.connected)
        second = self.second_phase
        if second is None:
            return (first,)
        if second.whole_words:
            last = Phase(self.pretokenizer, connected=True)
        else:
            names = ["digits", "superword"] if self.pretokenizer.splits_digits else ["superword"]
            last = Phase(Pretokenizer.of(names), connected=False, max_words=second.max_words)
        is_past_transition = second.start is not None and merge_count > second.start
        return (last,) if is_past_transition else (first, last)

    def with_transition(self, merge_count: int) -> Self:
        assert self.second_phase
        return replace(self, second_phase=replace(self.second_phase, start=merge_count))

    def with_digits_split(self) -> Self:
        joins_words = self.connected or self.second_phase is not None
        return replace(self, pretokenizer=self.pretokenizer.with_digits_split(joins_words))
