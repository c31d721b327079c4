"""Fitting the rows of a written folder: the texts for it, the figures before and after, and whether the fit is kept."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..api.tokenizer import Tokenizer
from ..base import import_extra, warn
from ..corpus.texts import Texts
from ..interop.sources import Folder
from ..text import Ban
from . import running
from .architecture import Side
from .checkpoint import Checkpoint
from .frozen_model import FrozenModel, MaskedModel, windows_of_old_words
from .new_rows import broken_ids_of, features_of_rows
from .row_training import batch_size, trained_changes
from .safetensors_file import Rows, Table
from .summary import Fit, SplitText, sample_of
from .windows import MOST_PASSES, Window, sampled_passages, token_count, windows_of

_Moves = dict[Side, tuple[Rows, Rows]]  # For each side, the rows that the model loaded, and what to add to them.

_WINDOW = 128  # Tokens.
_AROUND_A_WINDOW = 4  # Positions, for special tokens, and those that RoBERTa skips.
_SAMPLED_CHARACTERS = 16_000_000  # The windows are chosen among this much, or ten characters for each token to fit on.
_KEPT_TOKENS = range(2_048, 32_768)  # A twelfth of those to fit on, within these bounds.
_CHARACTERS_OF_A_KEPT_TOKEN = 4
_HELD_OUT_EVERY = 5  # Of the model's own texts.
_HARM = 0.01  # A smaller rise in the bits of the kept text is within the noise of so short a sample.
_PROMPTS = 16
_SAMPLED_STEPS = 32


def check_fittable(checkpoint: Checkpoint, add: int, tokens: int) -> None:
    if checkpoint.is_quantized:
        raise ValueError("A quantized model cannot be fitted. Adapt it before it is quantized, or leave `fit` out.")
    device, dtype = running.device_and_dtype()
    free = torch.cuda.mem_get_info()[0] if device == "cuda" else import_extra("psutil", "lm").virtual_memory().available
    needed = _bytes_needed(checkpoint, add, tokens, dtype.itemsize)
    if needed > free:
        place = "the GPU" if device == "cuda" else "this machine"
        sizes = f"Fitting this model needs about {needed / 1e9:,.1f} GB, and {place} has {free / 1e9:,.1f} GB free."
        raise ValueError(f"{sizes} Use a larger one, or leave `fit` out.")


def _bytes_needed(checkpoint: Checkpoint, add: int, tokens: int, number_size: int) -> int:
    width = max(table.width for table in checkpoint.tables)
    # A transformer keeps about two numbers a token for each row of its matrices.
    activations = batch_size(tokens) * 2 * checkpoint.parameter_count // width
    # A row brings about three features, and each vector has a gradient, two moments and a copy.
    fitted = (1 if checkpoint.is_tied else 2) * add * 4 * 5 * width
    logits = 3 * 512 * (checkpoint.length + add)
    return number_size * (checkpoint.parameter_count + activations) + 4 * (fitted + logits)


@dataclass(frozen=True)
class Fitting:
    """`ids` are those of the rows to fit, and `tokens` is how many tokens of `text` to fit them on."""

    old: Tokenizer
    new: Tokenizer
    ids: list[int]
    is_masked: bool
    text: Texts
    keep: Texts | None
    ban: Ban | None
    tokens: int
    seed: int
    threads: int
    progress: bool

    def run(self, source: Folder, written: Checkpoint, held_out: list[str]) -> Fit:
        """Change the written rows, and put them back unless the written model is the better for it."""
        with _seeded_torch(self.seed, self.threads):
            random = np.random.default_rng(self.seed)
            kept, kept_samples = self._named_texts_to_keep(random)
            samples = {"new": held_out} | kept_samples
            prompts = held_out[:: len(held_out) // _PROMPTS + 1]
            original: dict[str, float] = {}
            if not self.is_masked:  # Unknown tokens would make a masked original's loss look small.
                model = self._loaded(source, "Running the original model, and sampling text from it")
                own, own_samples = self._own_texts_to_keep(model)
                kept = own + kept
                samples = {"new": held_out} | own_samples | kept_samples
                original = running.bits_of_samples(model, self.old, samples)
                old_characters = running.characters_per_step(model, self.old, prompts, _SAMPLED_STEPS)
                del model

            model = self._loaded(written.folder, "Running the unfitted model")
            unfitted = self._losses(model, samples)
            moves, tokens = self._moves(model, kept, random)
            del model
            undoing = [table.add(self.ids, change) for table, change in _tables_for(written, self.ids, moves)]

            model = self._loaded(written.folder, "Running the fitted model")
            fitted = self._losses(model, samples)
            limits = {name: (1 + _HARM) * max(original.get(name, 0), unfitted[name]) for name in samples}
            is_kept = fitted["new"] < unfitted["new"] and all(fitted[name] <= limits[name] for name in samples)
            if not is_kept:
                del model
                for undo in reversed(undoing):
                    undo()
                warn("The fit did more harm than good on held-out text, so the folder has the unfitted rows.")
            if self.is_masked:
                losses = {name: (unfitted[name], fitted[name]) for name in samples}
                return Fit(len(self.ids), tokens, is_kept, {}, None, losses)
            model = model if is_kept else running.loaded_model(written.folder)
            new_characters = running.characters_per_step(model, self.new, prompts, _SAMPLED_STEPS)
        bits = {name: (original[name], unfitted[name], fitted[name]) for name in samples}
        return Fit(len(self.ids), tokens, is_kept, bits, (old_characters, new_characters))

    def _loaded(self, folder: Folder, step: str) -> Any:
        if self.progress:
            print(f"{step}.", file=sys.stderr)
        return running.loaded_model(folder, self.is_masked)

    def _losses(self, model: Any, samples: dict[str, list[str]]) -> dict[str, float]:
        """In bits per byte, or for a masked model in nats per character."""
        if not self.is_masked:
            return running.bits_of_samples(model, self.new, samples)
        masked = MaskedModel(model, self.ids, self.new)
        losses = {}
        for name, texts in samples.items():
            documents = (Window(ids, 1) for ids in self._encoded(texts))
            windows = list(windows_of(self.new, documents, self._window_length(model)))
            losses[name] = masked.mean_loss(windows) * token_count(windows) / sum(map(len, texts))
        return losses

    def _window_length(self, model: Any) -> int:
        return min(running.context_of(model) - (_AROUND_A_WINDOW if self.is_masked else 0), _WINDOW)

    @property
    def _kept_tokens(self) -> int:
        return min(max(self.tokens // 12, _KEPT_TOKENS.start), _KEPT_TOKENS.stop)

    def _named_texts_to_keep(self, random: np.random.Generator) -> tuple[list[str], dict[str, list[str]]]:
        """Return those to train on, and by name those to judge by."""
        if self.keep is None:
            return [], {}
        keep = SplitText(self.keep)
        passages = sampled_passages(keep, _CHARACTERS_OF_A_KEPT_TOKEN * self._kept_tokens, self.old, self.ban, random)
        sample = sample_of(lambda: filter(self._is_encodable, keep.held_out))
        return [text for text, _ in passages], {"keep": sample} if sample else {}

    def _own_texts_to_keep(self, model: Any) -> tuple[list[str], dict[str, list[str]]]:
        """Likewise. The model's own cover what `keep` lacks."""
        written = [text for text in running.own_texts(model, self.old, self._kept_tokens) if self._is_encodable(text)]
        sample = written[::_HELD_OUT_EVERY]
        del written[::_HELD_OUT_EVERY]
        return written, {"own": sample} if sample else {}

    def _is_encodable(self, text: str) -> bool:
        return bool(text) and self.old.model.vocabulary.lacking_bytes.isdisjoint(text.encode())

    def _moves(self, model: Any, kept: list[str], random: np.random.Generator) -> tuple[_Moves, int]:
        """Train the rows. Also return how many tokens that took."""
        length = self._window_length(model)
        frozen: FrozenModel
        if self.is_masked:
            frozen = MaskedModel(model, self.ids, self.new)
            old_words = windows_of_old_words(self.old, self._kept_tokens, length // 4 + 1, random)
        else:
            frozen = FrozenModel(model, self.ids, running.start_id_of(self.new))
            old_words = []
        characters = max(_SAMPLED_CHARACTERS, 10 * self.tokens)
        passages = sampled_passages(self.text, characters, self.new, self.ban, random)
        encoded = self._encoded([text for text, _ in passages])
        documents = (Window(ids, weight) for ids, (_, weight) in zip(encoded, passages, strict=True))
        windows = list(windows_of(self.new, documents, length))
        if (most := MOST_PASSES * token_count(windows)) < self.tokens:
            reason = f"which is {MOST_PASSES} times through the text"
            warn(f"Fitting takes only {most:,} tokens, {reason}. For {self.tokens:,}, give it more text.")
        documents = (Window(ids, 1, is_kept=True) for ids in self._encoded(kept, allowed_special="all"))
        kept_windows = [*windows_of(self.new, documents, length), *old_words]
        features = features_of_rows(self.new, self.ids)
        broken = broken_ids_of(self.new)
        changes = trained_changes(frozen, features, windows, kept_windows, self.tokens, random, self.progress, broken)
        inputs, outputs = (layer.weight[frozen.ids].float().cpu().numpy() for layer in (frozen.embedding, frozen.head))
        return {Side.INPUT: (inputs, changes.input), Side.OUTPUT: (outputs, changes.output)}, changes.tokens

    def _encoded(self, texts: list[str], **options: Any) -> list[np.ndarray]:
        ids, bounds = self.new.encode_to_numpy(texts, threads=self.threads, **options)
        return np.split(ids.astype(np.int64), bounds[1:-1].astype(np.int64))


@contextmanager
def _seeded_torch(seed: int, threads: int) -> Iterator[None]:
    """The caller's own random state and threads come back afterwards."""
    threads_before = torch.get_num_threads()
    torch.set_num_threads(min(threads, threads_before))
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())), torch.enable_grad():
            torch.manual_seed(seed)
            yield
    except torch.OutOfMemoryError:
        raise MemoryError from None
    finally:
        torch.set_num_threads(threads_before)


def _tables_for(written: Checkpoint, ids: list[int], moves: _Moves) -> Iterator[tuple[Table, Rows]]:
    """Tables are told by their rows, so that each stored copy of one changes with it, and no other table does."""
    for table, side in written.tables.items():
        loaded, change = moves[Side.INPUT if side is Side.INPUT else Side.OUTPUT]
        stored = table.rows(ids)
        if stored.shape == loaded.shape and np.allclose(stored, loaded, rtol=0.01):  # It may have loaded in bfloat16.
            yield table, change
