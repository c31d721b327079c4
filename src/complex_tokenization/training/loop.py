"""The training loop. It owns replay, phases, callbacks and statistics, for both engines."""

from __future__ import annotations

import warnings
from array import array
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple, TypedDict

from .. import _native
from ..model import Model
from ..progress import progress_bar
from ..settings import Settings
from ..units import Units
from .engine import Engine, Goal, Source, Steps
from .extension import with_bytes_of

_STEPS_PER_CALL = 512


class NoRoomError(ValueError):
    """The size that was asked for cannot hold the base tokens."""


class MergeStats(TypedDict):
    step: int
    pair: tuple[str, ...]
    frequency: int
    total_tokens: int
    compression: float
    bytes_per_token: float


class _Batch(NamedTuple):
    steps: Steps
    merges_before: int
    settings: Settings
    first_tokens: int
    total_bytes: int


class Learner:
    """A model, and the record of how it grew.

    Training only ever appends a batch of steps, and the model catches up when it is read. So a callback always
    sees the model as it stands, and an interruption at any point leaves a whole one.
    """

    def __init__(self, model: Model) -> None:
        self._batches: list[_Batch] = []
        self._caught_up = model, 0
        self._is_training = False

    @property
    def model(self) -> Model:
        model, folded = self._caught_up
        if folded < len(self._batches):
            batches = self._batches[folded:]
            model = replace(
                model,
                tokens=(*model.tokens, *chain.from_iterable(batch.steps.new_tokens for batch in batches)),
                merges=(*model.merges, *chain.from_iterable(batch.steps.merges for batch in batches)),
                settings=batches[-1].settings,
            )
            self._caught_up = model, folded + len(batches)
        return model

    @model.setter
    def model(self, model: Model) -> None:
        self._refuse_while_training()
        self._caught_up = model, len(self._batches)

    def _refuse_while_training(self) -> None:
        if self._is_training:
            raise RuntimeError("A tokenizer cannot be changed while it trains. Change a copy, or wait for the end.")

    def branch(self, model: Model) -> Learner:
        """Return a learner for a model whose merges are the first of this one's."""
        learner = Learner(model)
        for batch in self._batches:
            if (kept := len(model.merges) - batch.merges_before) > 0:
                learner._batches.append(batch._replace(steps=Steps._make(column[:kept] for column in batch.steps)))
        learner.model = model
        return learner

    def stats(self) -> list[MergeStats]:
        merges = self.model.merge_strings()
        return [
            MergeStats(
                step=index + 1,
                pair=merges[index],
                frequency=frequency,
                total_tokens=total,
                compression=1 - total / batch.first_tokens,
                bytes_per_token=batch.total_bytes / total,
            )
            for batch in self._batches
            for index, (frequency, total) in enumerate(
                zip(batch.steps.frequencies, batch.steps.total_tokens, strict=True), start=batch.merges_before
            )
        ]

    def bytes_per_token(self) -> float | None:
        return self._batches[-1].total_bytes / self._batches[-1].steps.total_tokens[-1] if self._batches else None

    def train(self, read: Callable[[], Source], goal: Goal) -> None:
        self._refuse_while_training()
        try:
            self._is_training = True
            self._train(read, goal)
        finally:
            self._is_training = False

    def _train(self, read: Callable[[], Source], goal: Goal) -> None:
        model = self.model
        model.require_merges("more training")
        _check_room(model, goal)
        if model.merges and _steps_left(model, goal) <= 0:
            _warn(
                f"Nothing was learned: {goal.size_name}={goal.size} is a total, and the model already has "
                f"{len(model.merges)} merges and {len(model.tokens)} tokens. Ask for more."
            )
            return
        source = read()
        if not model.trained:
            model = _fitted(model, source, goal)
            self._caught_up = model, len(self._batches)
        if model.rule == "rank":
            model = with_bytes_of(model, "".join(source.characters(model.phase)))
            self._caught_up = model, len(self._batches)
            if complaint := source.complaint(model.phase):
                _warn(complaint)
        phases = model.settings.phases_from(len(model.merges))
        with progress_bar(goal.progress, "Merging", "merges", _steps_left(model, goal)) as advance:
            for number, phase in enumerate(phases, start=1):
                model, limit = self.model, _steps_left(self.model, goal)
                settings, last_step = model.settings, None
                if number < len(phases):
                    assert settings.second_phase
                    last_step = settings.second_phase.start
                elif number > 1:
                    settings = settings.with_transition(len(model.merges))
                if limit <= 0 or last_step == len(model.merges):
                    continue
                engine, total_bytes = source.engine(model, phase, goal), source.total_bytes(phase)
                if number == len(phases):
                    del source  # The engine has its own copy, and merging needs the memory.
                _native.release_free_memory(total_bytes)
                self._run_phase(engine, settings, total_bytes, goal, last_step, advance)
                del engine
                _native.release_free_memory(total_bytes)
        model = self.model
        if _steps_left(model, goal) > 0:
            advice = ", or lower the minimum frequency" if goal.min_frequency > 1 else ""
            _warn(
                f"Training stopped at {len(model.merges)} merges and a vocabulary of {len(model.tokens)}, short of "
                f"{goal.size_name}={goal.size}, because no candidate is left. Train on more text to go further"
                f"{advice}."
            )

    def _run_phase(
        self,
        engine: Engine,
        settings: Settings,
        total_bytes: int,
        goal: Goal,
        last_step: int | None,
        advance: Callable[[int], object],
    ) -> None:
        model, first_tokens = self.model, engine.total_tokens
        if model.rule == "replay":
            engine.replay(model.merges)
        step, tokens = len(model.merges), list(model.tokens)
        while (left := goal.steps_left(step, len(tokens))) > 0 and step != last_step:
            count = 1 if goal.on_merge else min(left, _STEPS_PER_CALL)
            steps = Steps(*engine.run(count if last_step is None else min(count, last_step - step)))
            if not steps.merges:
                return
            packed = steps._replace(
                frequencies=array("q", steps.frequencies), total_tokens=array("q", steps.total_tokens)
            )
            self._batches.append(_Batch(packed, step, settings, first_tokens, total_bytes))
            step += len(steps.merges)
            tokens += steps.new_tokens
            advance(left - goal.steps_left(step, len(tokens)))
            if goal.on_merge:
                total = step + goal.steps_left(step, len(tokens))
                nodes = tuple(tokens[part] for part in steps.merges[0])
                goal.on_merge(step, total, b"".join(nodes), nodes)


def _steps_left(model: Model, goal: Goal) -> int:
    return goal.steps_left(len(model.merges), len(model.tokens))


def _check_room(model: Model, goal: Goal) -> None:
    """Refuse a size that cannot hold the base tokens, once they are all known."""
    alphabet_is_known = model.trained or model.settings.units != "characters"
    if alphabet_is_known and not model.merges and _steps_left(model, goal) < 0:
        advice = ""
        if model.alphabet:
            advice = ", or start a new model from bytes with --units utf8_characters (units='utf8_characters')"
        raise NoRoomError(
            f"vocab_size={goal.size} cannot hold the base tokens. The smallest possible is {len(model.tokens)}: "
            f"raise it{advice}."
        )


def _fitted(model: Model, source: Source, goal: Goal) -> Model:
    """Fix the settings that depend on the corpus or the size."""
    characters = partial(source.characters, model.phase)
    model = model.with_settings(scripts=model.settings.scripts.fitted(characters))
    if model.settings.units == "characters":
        clusters = chain.from_iterable(map(source.clusters, model.settings.phases_from(len(model.merges))))
        model = model.with_alphabet(Units(model).characters_in(clusters) if model.settings.scripts else characters())
    model = replace(model, trained=True)
    _check_room(model, goal)
    if (second := model.settings.second_phase) and second.start is None:
        start = len(model.merges) + max(_steps_left(model, goal), 0) // 2
        model = replace(model, settings=model.settings.with_transition(start))
    return model


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)  # The caller of the public `train`.
