"""What adapting did, on text that it held out: the tokens before and after, and the bits per byte under the model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from math import ceil, log
from typing import Any

import numpy as np

from ..api.tokenizer import Tokenizer
from ..base.batches import batched
from ..base.errors import import_extra
from ..base.passages import excerpts_of, parted, spread_sample
from ..base.public import public_in
from ..corpus.texts import Texts, weighted_documents
from ..evaluation.scoring import causal_model, check_is_causal
from ..interop.sources import Folder, HubFolder

_EVERY = 20  # Passages.
_MOST_CHARACTERS = 100_000
_CHARACTERS_PER_CALL = 2_000_000
_PREDICTED_BYTES = 20_000  # Of each text.
_CONTEXT = 512
_REMEDY = "Leave `bits_per_byte` out. Adapting works without running the model."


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
        bits_per_byte: if asked for, under "new" and "keep".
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
        if self.kept_tokens:
            changed = f"The ids of {self.kept_share_changed:.2%} changed."
            lines.append(f"Text to keep: {_change(*self.kept_tokens)}. {changed}")
        for name, (old, new) in self.bits_per_byte.items():
            title = "held-out new text" if name == "new" else "text to keep"
            lines.append(f"Bits per byte on the {title}: {old:.3f} before, {new:.3f} now.")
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
        before, _ = old.encode_to_numpy(batch, threads=threads)
        after, _ = new.encode_to_numpy(batch, threads=threads)
        has_stayed = np.isin(_with_ends(before, old_sizes), _with_ends(after, new_sizes), assume_unique=True)
        old_count += len(before)
        new_count += len(after)
        size += int(old_sizes[before].sum())
        changed += int(old_sizes[before[~has_stayed]].sum())
    return ((old_count, new_count), changed / size) if size else (None, None)


def _with_ends(ids: np.ndarray, token_sizes: np.ndarray) -> np.ndarray:
    """Return a number for each token, which says both its id and the byte at which it ends."""
    return np.asarray(np.cumsum(token_sizes[ids]) << 32 | ids)


def check_loadable(folder: Folder) -> None:
    """So that a refusal costs no adapting."""
    import_extra("torch", "lm")
    check_is_causal(remedy=_REMEDY, **_place_of(folder))


def loaded_model(source: Folder | str) -> Any:
    torch = import_extra("torch", "lm")
    has_gpu = torch.cuda.is_available()
    model = causal_model(remedy=_REMEDY, dtype="auto" if has_gpu else torch.float32, **_place_of(source))
    return model.to("cuda" if has_gpu else "cpu")


def _place_of(source: Folder | str) -> dict[str, Any]:
    if isinstance(source, HubFolder):
        return {"name": source.repository, "revision": source.revision, "subfolder": source.subfolder or ""}
    return {"name": str(source)}


def bits_of(model: Any, documents: Iterable[list[int]], start_id: int) -> float:
    """Each document follows the start token, and a long one is taken in windows."""
    torch = import_extra("torch", "lm")
    context = min(getattr(model.config, "max_position_embeddings", _CONTEXT), _CONTEXT)
    nats = 0.0
    with torch.inference_mode():
        for document in documents:
            ids = torch.tensor([start_id, *document], device=model.device)
            for start in range(0, len(document), context):
                window = ids[start : start + context + 1]
                logits = model(window[None, :-1]).logits[0].float()
                nats += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum").item()
    return nats / log(2)


def sample_of(documents: Callable[[], Iterable[str]]) -> list[str]:
    characters = sum(map(len, documents()))
    size = sum(len(text.encode()) for text in documents())
    return list(spread_sample(documents(), characters, every=ceil(size / _PREDICTED_BYTES) or 1))


def predicted(tokenizer: Tokenizer, folder: Folder, samples: Mapping[str, list[str]]) -> dict[str, float]:
    """Return each sample's bits per byte. Unlike the rest of adapting, this loads the model whole."""
    model = loaded_model(folder)
    roles = tokenizer.model.roles
    start_id = tokenizer.special_tokens.get(roles.bos_token or roles.eos_token or "") or 0
    sizes = {name: sum(len(text.encode()) for text in sample) for name, sample in samples.items()}
    return {name: bits_of(model, tokenizer.encode_batch(samples[name]), start_id) / sizes[name] for name in samples}
