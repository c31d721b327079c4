"""What adapting did, on text that it held out: the tokens before and after, and the bits per byte under the model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from math import ceil

import numpy as np

from ..api.tokenizer import Tokenizer
from ..base import batched, excerpts_of, parted, public_in, spread_sample
from ..corpus.texts import Texts, weighted_documents

_EVERY = 20  # Passages.
_MOST_CHARACTERS = 100_000
_CHARACTERS_PER_CALL = 2_000_000
_PREDICTED_BYTES = 20_000  # Of each text.
_TITLES = {"new": "held-out new text", "keep": "text to keep", "own": "original model's own text"}


class SplitText:
    """Iterating gives the text to learn from, each time anew. `held_out` has the rest after the first time."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self.held_out: list[str] = []

    def __iter__(self) -> Iterator[str]:
        self.held_out = []
        every = max(_EVERY, self._characters // _MOST_CHARACTERS)
        are_held_out = (number % every == every // 2 for number in count())
        for document, weight in weighted_documents(self._texts):
            for is_held_out, text in parted(document, self._characters, are_held_out):
                if is_held_out:
                    self.held_out.append(text)
                else:
                    yield from (text for _ in range(weight))

    @cached_property
    def _characters(self) -> int:
        """This costs a pass, and lets what is held out come from all over the text."""
        return sum(len(document) for document, _ in weighted_documents(self._texts))


@public_in("complex_tokenization.adaptation")
@dataclass(frozen=True)
class Fit:
    """What fitting the rows did.

    Attributes:
        rows: how many were trained.
        tokens: how many tokens of the new text they were trained on.
        is_kept: whether the folder has the fitted rows. It does not if they did harm.
        bits_per_byte: of the original, the unfitted and the fitted model, on held-out text. That is the "new" text, the
            original model's "own", and the text to "keep" if it was long enough.
        characters_per_step: in sampling after a prompt in the language, with the original and with the written model.
        masked_loss: for a masked model, in place of the last two: its loss in nats per character on the held-out "new"
            text and the text to "keep", with the unfitted and with the fitted rows.
    """

    rows: int
    tokens: int
    is_kept: bool
    bits_per_byte: dict[str, tuple[float, float, float]]
    characters_per_step: tuple[float, float] | None
    masked_loss: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __str__(self) -> str:
        outcome = "" if self.is_kept else " That did more harm than good, so the folder has the unfitted rows."
        lines = [f"Fitted {self.rows:,} rows on {self.tokens:,} tokens.{outcome}"]
        for name, (original, unfitted, fitted) in self.bits_per_byte.items():
            figures = f"{original:.3f} before, {unfitted:.3f} unfitted, {fitted:.3f} fitted"
            lines.append(f"Bits per byte on the {_TITLES[name]}: {figures}.")
        for name, (unfitted, fitted) in self.masked_loss.items():
            figures = f"{unfitted:.3f} unfitted, {fitted:.3f} fitted"
            lines.append(f"Masked loss per character on the {_TITLES[name]}: {figures}.")
        if self.characters_per_step:
            before, after = self.characters_per_step
            lines.append(f"Characters generated per step: {before:.2f} before, {after:.2f} now.")
        return "\n".join(lines)


@public_in("complex_tokenization.adaptation")
@dataclass(frozen=True)
class Adaptation:
    """The result of `adapt`. Each pair holds the figure before and the figure after.

    Attributes:
        tokenizer: the adapted tokenizer.
        old_ids: for each id, the same token's id in the original, or None for a new token.
        added: how many tokens are new.
        pruned: how many old tokens made room for them.
        scripts: those that the new tokens come from, or None for all.
        pattern: the pretokenizer.
        stranded: how many old tokens no longer encode to themselves under the new pattern.
        loses_gguf: whether llama.cpp could run the old pattern, and cannot run the new one.
        has_weights: whether the folder holds a model, and not only its tokenizer.
        tokens: of the held-out new text, or None if there was too little text to hold any out.
        kept_tokens: of the text to keep, if any was given.
        kept_share_changed: the share of its bytes that lie in another token than before.
        bits_per_byte: if asked for, under "new" and "keep". A fit gives them too, and adds "own".
        can_fit: whether the model is of a kind whose rows `fit` can train.
        fit: what fitting did, if it was asked for.
        unknown_shares: of the held-out new text's tokens, for a model that has an unknown token.
    """

    tokenizer: Tokenizer
    old_ids: list[int | None] = field(repr=False)
    added: int
    pruned: int
    scripts: list[str] | None
    pattern: tuple[str, str]
    stranded: int
    loses_gguf: bool
    has_weights: bool
    tokens: tuple[int, int] | None
    kept_tokens: tuple[int, int] | None
    kept_share_changed: float | None
    bits_per_byte: dict[str, tuple[float, float]]
    can_fit: bool = False
    fit: Fit | None = None
    unknown_shares: tuple[float, float] | None = None

    def __str__(self) -> str:
        origin = f" in {', '.join(self.scripts)}" if self.scripts else ""
        room = f", in place of {self.pruned:,} old ones" if self.pruned else ""
        lines = [f"Added {self.added:,} tokens{origin}{room}."]
        before, after = self.pattern
        if before != after:
            lines.append(f"Widened the pattern from {before} to {after}, which strands {self.stranded:,} old tokens.")
        if self.loses_gguf:
            lines.append("That costs the GGUF export, as llama.cpp lacks this pattern. `keep_pattern` would keep it.")
        if self.tokens:
            lines.append(f"Held-out new text: {_change(*self.tokens)}.")
        else:
            lines.append("The text is too short to hold any of it out.")
        if self.unknown_shares:
            lines.append("Unknown tokens in it: {:.2%} before, {:.2%} now.".format(*self.unknown_shares))
        if self.kept_tokens:
            changed = f"The ids of {self.kept_share_changed:.2%} changed."
            lines.append(f"Text to keep: {_change(*self.kept_tokens)}. {changed}")
        if self.fit:
            return "\n".join([*lines, str(self.fit)])
        for name, (old, new) in self.bits_per_byte.items():
            lines.append(f"Bits per byte on the {_TITLES[name]}: {old:.3f} before, {new:.3f} now.")
        if self.has_weights:
            remedy = "To fit them, adapt with `fit=200000`." if self.can_fit else "Train the model before you use it."
            lines.append(f"The new rows are untrained. {remedy}")
        return "\n".join(lines)


def _change(before: int, after: int) -> str:
    return f"{before:,} tokens before, {after:,} now ({after / max(before, 1):.1%})"


def compared(
    old: Tokenizer, new: Tokenizer, texts: Iterable[str], threads: int
) -> tuple[tuple[int, int] | None, float | None]:
    """Return the tokens before and after, and the share of the bytes whose token changed. Without text, both None."""
    old_sizes, new_sizes = (np.array(list(map(len, each.model.vocabulary.tokens))) for each in (old, new))
    old_count = new_count = size = changed = 0
    excerpts = (excerpt for text in texts for excerpt in excerpts_of(text))
    for batch in batched(excerpts, _CHARACTERS_PER_CALL, len):
        before, old_bounds = old.encode_to_numpy(batch, threads=threads)
        after, new_bounds = new.encode_to_numpy(batch, threads=threads)
        has_stayed = np.isin(_with_ends(before, old_sizes), _with_ends(after, new_sizes), assume_unique=True)
        if not old.is_lossless:  # Its tokens' sizes do not say where they lie, so a text counts as a whole.
            pairs = zip(np.split(before, old_bounds[1:-1]), np.split(after, new_bounds[1:-1]), strict=True)
            has_stayed = np.repeat([np.array_equal(*pair) for pair in pairs], np.diff(old_bounds))
        old_count += len(before)
        new_count += len(after)
        size += int(old_sizes[before].sum())
        changed += int(old_sizes[before[~has_stayed]].sum())
    return ((old_count, new_count), changed / size) if size else (None, None)


def unknown_shares(old: Tokenizer, new: Tokenizer, texts: list[str]) -> tuple[float, float] | None:
    if old.model.vocabulary.unknown_id is None:
        return None
    before, after = (each.encode_to_numpy(texts)[0] == each.model.vocabulary.unknown_id for each in (old, new))
    return (float(before.mean()), float(after.mean())) if len(before) else None


def _with_ends(ids: np.ndarray, token_sizes: np.ndarray) -> np.ndarray:
    """Return a number for each token, which says both its id and the byte at which it ends."""
    return np.asarray(np.cumsum(token_sizes[ids]) << 32 | ids)


def sample_of(documents: Callable[[], Iterable[str]]) -> list[str]:
    characters = sum(map(len, documents()))
    size = sum(len(text.encode()) for text in documents())
    return list(spread_sample(documents(), characters, every=ceil(size / _PREDICTED_BYTES) or 1))
