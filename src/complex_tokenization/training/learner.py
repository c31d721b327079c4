"""The training loop. It owns replay, phases, callbacks and statistics, for both engines."""

from __future__ import annotations

import warnings
from array import array
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ..base import _native
from ..base.progress import progress_bar
from ..model.model import Model
from ..model.rule import IdMerge
from ..model.settings import Settings
from .extension import with_leaves_for
from .fitting import NoRoomError, check_coverage, check_room, fitted, with_transition_fixed
from .history import MergeStats, Run, stats_of, up_to
from .options import Engine, Steps, TrainingData, TrainingOptions

_STEPS_PER_CALL = 512


class _Learned(NamedTuple):
    merges: list[IdMerge]
    new_tokens: list[bytes]
    settings: Settings
    run: Run


class Learner:
    """A model, and the record of how it grew.

    Training only ever appends to one list, and the model catches up when it is read. So a callback always sees the
    model as it stands, and an interruption at any point leaves a whole one.
    """

    def __init__(self, model: Model, history: Iterable[Run] = ()) -> None:
        self._earlier_history = list(up_to(history, len(model.merges)))
        self._learned: list[_Learned] = []
        self._caught_up = model, 0  # With how many entries of _learned it has.
        self._is_training = False

    @property
    def model(self) -> Model:
        model, count = self._caught_up
        if count < len(self._learned):
            news = self._learned[count:]
            merges = [merge for each in news for merge in each.merges]
            new_tokens = [token for each in news for token in each.new_tokens]
            model = replace(model.with_merges(merges, new_tokens), settings=news[-1].settings)
            self._caught_up = model, count + len(news)
        return model

    @model.setter
    def model(self, model: Model) -> None:
        self._refuse_while_training()
        self._set_model(model)

    @property
    def history(self) -> list[Run]:
        return [*self._earlier_history, *(each.run for each in self._learned)]

    def stats(self) -> list[MergeStats]:
        history = self.history  # First, since another thread may be training.
        return list(stats_of(history, self.model.merge_strings()))

    def bytes_per_token(self) -> float | None:
        """On the text of the last training."""
        history = self.history
        return history[-1].total_bytes / history[-1].total_tokens[-1] if history else None

    def train(self, read: Callable[[], TrainingData], options: TrainingOptions, engine: str = "native") -> None:
        """The text is read here, so that it can be freed once the last engine has its own copy."""
        self._refuse_while_training()
        try:
            self._is_training = True
            self._train(read, options, engine)
        finally:
            self._is_training = False

    def _set_model(self, model: Model) -> None:
        self._caught_up = model, len(self._learned)

    def _go_back_to(self, model: Model, learned_merges: int) -> None:
        self._earlier_history, self._learned = list(up_to(self.history, learned_merges)), []
        self._set_model(model)

    def _refuse_while_training(self) -> None:
        if self._is_training:
            raise RuntimeError("A tokenizer cannot be changed while it trains. Change a copy, or wait for the end.")

    def _train(self, read: Callable[[], TrainingData], options: TrainingOptions, engine: str) -> None:
        from . import required

        model = self.model
        model.merging_rule("more training")
        check_room(model, options)
        check_coverage(model, options)
        required.check_requirable(model, options, engine)
        if model.merges and options.steps_left_for(model) <= 0:
            if required.lacking_among(model, [*options.required, *options.covered]):
                raise ValueError(_nothing_learned(model, options))
            self._set_model(required.with_required(model, [*options.required, *options.covered], engine))
            _warn(_nothing_learned(model, options))
            return
        start = self._merge(read, options, engine)
        has_run_out = options.steps_left_for(self.model) > 0
        if options.required:
            try:
                self._go_back_to(*required.with_room_for_required(start, self.model, options, engine))
            except NoRoomError:
                self._go_back_to(model, len(model.merges))  # The size that the error names counts from there.
                raise
        if has_run_out and options.steps_left_for(self.model) > 0:
            _warn(_stopped_early(self.model, options))

    def _merge(self, read: Callable[[], TrainingData], options: TrainingOptions, engine_name: str) -> Model:
        """Return the model that the merging started from."""
        data = read()
        start = _prepared(self.model, data, options, engine_name)
        self._set_model(start)
        phases = self.model.settings.phases_from(len(start.merges))
        with progress_bar(options.progress, "Merging", "merges", options.steps_left_for(self.model)) as advance:
            for phase in phases:
                model = self.model
                is_last = phase is phases[-1]
                last_step = None if is_last else _transition_of(model)
                if options.steps_left_for(model) <= 0 or last_step == len(model.merges):
                    continue
                settings = model.settings
                if phase is not phases[0]:  # The first phase may have run out of candidates early.
                    settings = settings.with_transition(len(model.merges))
                engine = data.engine(model, phase, options)
                total_bytes = data.total_bytes(phase)
                if is_last:
                    del data
                _native.release_free_memory(total_bytes)
                self._run_phase(engine, settings, total_bytes, options, last_step, advance)
                del engine
                _native.release_free_memory(total_bytes)
        return start

    def _run_phase(
        self,
        engine: Engine,
        settings: Settings,
        total_bytes: int,
        options: TrainingOptions,
        last_step: int | None,
        advance: Callable[[int], object],
    ) -> None:
        model = self.model
        first_tokens = engine.total_tokens
        if model.merging_rule("training").is_replay:
            engine.replay(model.merges)
        step = len(model.merges)
        tokens = list(model.vocabulary.tokens)
        steps_left = options.steps_left(step, len(tokens))
        while steps_left > 0 and step != last_step:
            count = 1 if options.on_merge else min(steps_left, _STEPS_PER_CALL)
            if last_step is not None:
                count = min(count, last_step - step)
            steps = Steps(*engine.run(count))
            if not steps.merges:
                return
            run = Run(step, first_tokens, total_bytes, array("q", steps.frequencies), array("q", steps.total_tokens))
            self._learned.append(_Learned(steps.merges, steps.new_tokens, settings, run))
            step += len(steps.merges)
            tokens += steps.new_tokens
            steps_left_before, steps_left = steps_left, options.steps_left(step, len(tokens))
            advance(steps_left_before - steps_left)
            if options.on_merge:
                nodes = tuple(tokens[token_id] for token_id in steps.merges[0])
                options.on_merge(step, step + steps_left, b"".join(nodes), nodes)


def _prepared(model: Model, data: TrainingData, options: TrainingOptions, engine: str) -> Model:
    from .required import check_requirable, with_covered

    if not model.trained:
        model = fitted(model, data, options)
    if not (model.rule.needs_every_byte or options.keep_pattern):
        model = model.with_settings(pretokenizer=data.suited_pattern(model.phase))
        check_requirable(model, replace(options, keep_pattern=True), engine)
    model = with_covered(model, options, engine)
    if not model.rule.needs_every_byte:
        model = with_leaves_for(model, data, options)
    return with_transition_fixed(model, options)


def _transition_of(model: Model) -> int | None:
    assert model.settings.second_phase
    return model.settings.second_phase.start


def _nothing_learned(model: Model, options: TrainingOptions) -> str:
    return (
        f"Nothing was learned: {options.size_name}={options.size} is a total, and the model already has "
        f"{len(model.merges)} merges and {len(model.vocabulary)} tokens. Ask for more."
    )


def _stopped_early(model: Model, options: TrainingOptions) -> str:
    advice = ", or lower the minimum frequency with --min-frequency 1" if options.fewest_occurrences > 1 else ""
    return (
        f"Training stopped at {len(model.merges)} merges and a vocabulary of {len(model.vocabulary)}, short of "
        f"{options.size_name}={options.size}, because no candidate is left. Train on more text to go further{advice}."
    )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)  # The caller of the public `train`.
