"""The settings that counts depend on."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..text.bans import Ban
from ..text.normalizers import Normalizer
from ..text.specials import END_OF_TEXT, is_reserved
from ..text.splitters import Pretokenizer
from .model import Model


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
        if may_widen and not model.rule.needs_every_byte:  # Only the counts tell which pattern an import goes on with.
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
