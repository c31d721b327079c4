"""The training loop. It owns replay, phases and callbacks, for both engines."""

from array import array
from collections.abc import Callable, Sequence

from ..base import _native
from ..base.errors import warn
from ..base.progress import progress_bar
from ..corpus.corpus import Corpus
from ..corpus.texts import Texts
from ..corpus.uses import source_stats
from ..model.model import Model
from ..model.settings import Settings
from .data import CountedText, GivenGraphs, counts_for
from .fitting import (
    NoRoomError,
    check_coverage,
    check_room,
    fitted,
    widened_for,
    with_leaves_for,
    with_transition_fixed,
)
from .history import Run
from .learner import Learned, Learner
from .options import Engine, Steps, TrainingOptions
from .required import (
    check_requirable,
    checked_texts,
    lacking_among,
    with_covered,
    with_required,
    with_room_for_required,
)

_STEPS_PER_CALL = 512


def train(learner: Learner, texts: Texts | Corpus, options: TrainingOptions, engine: str) -> None:
    """From text to counts, and from counts to merges."""
    with learner.training():
        if needs_text(learner, options, engine):
            text = CountedText(counts_for(learner.model, texts, options), engine)
            ingredients = text.counts.ingredients
            learner.dropped_shares = [text.counts.dropped_share]
            train_on(learner, text, options)
            learner.source_stats = source_stats(learner.model, ingredients, engine, options.thread_count)


def needs_text(learner: Learner, options: TrainingOptions, engine: str) -> bool:
    """Refuse what cannot work, before any text is read. A model that has the size already needs none."""
    model = learner.model
    model.merging_rule("more training")
    required = checked_texts(options.required, model, options.max_token_bytes)
    check_room(model, options)
    check_coverage(model, options)
    widest = model
    if _may_widen(model, options):
        widest = model.with_settings(pretokenizer=model.phase.pretokenizer.widened())
    check_requirable(widest, required, options, engine)
    if not model.merges or options.steps_left_for(model) > 0:
        return True
    message = (
        f"Nothing was learned: `{options.size_name}={options.size}` is a total, and the model already has "
        f"{len(model.merges)} merges and {len(model.vocabulary)} tokens. Ask for more."
    )
    if lacking_among(model, [*required, *options.covered]):
        raise ValueError(message)
    learner.start_from(with_required(model, [*required, *options.covered], engine))
    warn(message)
    return False


def train_on(learner: Learner, data: CountedText | GivenGraphs, options: TrainingOptions) -> None:
    """Learn, and warn if the size is not reached."""
    if learn(learner, data, options):
        return
    advice = ", or lower the minimum frequency with `min_frequency=1`" if options.fewest_occurrences > 1 else ""
    warn(
        f"Training stopped at {len(learner.model.merges)} merges and a vocabulary of {len(learner.model.vocabulary)}, "
        f"short of `{options.size_name}={options.size}`, because no candidate is left. Train on more text to go "
        f"further{advice}."
    )


def learn(learner: Learner, data: CountedText | GivenGraphs, options: TrainingOptions) -> bool:
    """Return whether there were candidates enough."""
    old = learner.model
    required = checked_texts(options.required, old, options.max_token_bytes)
    start = _prepared(old, data, required, options) if isinstance(data, CountedText) else old
    learner.start_from(start)
    _merge(learner, data, options)
    had_enough = options.steps_left_for(learner.model) <= 0
    if required:
        try:
            learner.go_back_to(*with_room_for_required(start, learner.model, required, options, data.engine_name))
        except NoRoomError:
            learner.go_back_to(old, len(old.merges))  # The size that the error names counts from there.
            raise
    return had_enough or options.steps_left_for(learner.model) <= 0


def _merge(learner: Learner, data: CountedText | GivenGraphs, options: TrainingOptions) -> None:
    phases = learner.model.settings.phases_from(len(learner.model.merges))
    with progress_bar(options.progress, "Merging", "merges", options.steps_left_for(learner.model)) as advance:
        for phase in phases:
            model = learner.model
            is_last = phase is phases[-1]
            second_phase = model.settings.second_phase
            last_step = second_phase.start if second_phase and not is_last else None
            if options.steps_left_for(model) <= 0 or last_step == len(model.merges):
                continue
            settings = model.settings
            if phase is not phases[0]:  # The first phase may have run out of candidates early.
                settings = settings.with_transition(len(model.merges))
            engine = data.engine(model, phase, options)
            total_bytes = data.total_bytes(phase)
            if is_last:
                data.release()
            _native.release_free_memory(total_bytes)
            _run_phase(learner, engine, settings, total_bytes, options, last_step, advance)
            del engine
            _native.release_free_memory(total_bytes)


def _run_phase(
    learner: Learner,
    engine: Engine,
    settings: Settings,
    total_bytes: int,
    options: TrainingOptions,
    last_step: int | None,
    advance: Callable[[int], object],
) -> None:
    model = learner.model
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
        learner.append(Learned(steps.merges, steps.new_tokens, settings, run))
        step += len(steps.merges)
        tokens += steps.new_tokens
        steps_left_before, steps_left = steps_left, options.steps_left(step, len(tokens))
        advance(steps_left_before - steps_left)
        if options.on_merge:
            nodes = tuple(tokens[token_id] for token_id in steps.merges[0])
            options.on_merge(step, step + steps_left, b"".join(nodes), nodes)


def _may_widen(model: Model, options: TrainingOptions) -> bool:
    return not (model.rule.needs_every_byte or options.keep_pattern)


def _prepared(model: Model, text: CountedText, required: Sequence[str], options: TrainingOptions) -> Model:
    if not model.trained:
        model = fitted(model, text, options)
    if _may_widen(model, options):
        model = widened_for(model, text.counts)
        check_requirable(model, required, options, text.engine_name)
    model = with_covered(model, options, text.engine_name)
    if not model.rule.needs_every_byte:
        model = with_leaves_for(model, text, options)
    return with_transition_fixed(model, options)
