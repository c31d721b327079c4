"""Training, for both engines: its checks, what it fixes from the text, and the loop with its phases and callbacks."""

import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from ..base import Advance, _native, progress_bar, warn
from ..corpus.corpus import Corpus, Counts
from ..corpus.texts import Texts
from ..models import Model, Settings, Units
from .data import CountedText, GivenGraphs, counts_for, source_stats
from .learner import Learned, Learner, Run
from .options import Engine, NoRoomError, Steps, TrainingOptions
from .required import check_requirable, checked_texts, lacking_among, with_covered, with_required, with_room_for

_STEPS_PER_CALL = 512
_WORRYING_SHARE = 0.02  # Of the words, that begin with a mark.
_JOINERS = "\u200c\u200d"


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
    model.check_is_lossless("more training")
    required = checked_texts(options.required, model, options.max_token_bytes)
    _check_room(model, options)
    if options.character_coverage is not None:
        if model.settings.units != "characters":
            raise ValueError("A character coverage needs `units='characters'`. Other units merge their own characters.")
        if model.trained and model.rule.needs_every_byte:
            raise ValueError("The first training fixed this model's alphabet. Leave the character coverage out.")
    widest = model
    if _may_widen(model, options):
        widest = model.with_settings(pretokenizer=model.phase.pretokenizer.widened())
    check_requirable(widest, required, options, engine)
    if not model.merges or options.steps_left_for(model) > 0:
        return True
    present = f"the model already has {len(model.merges)} merges and {len(model.vocabulary)} tokens"
    message = f"Nothing was learned: `{options.size_name}={options.size}` is a total, and {present}. Ask for more."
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
    reached = f"{len(learner.model.merges)} merges and a vocabulary of {len(learner.model.vocabulary)}"
    short = f"Training stopped at {reached}, short of `{options.size_name}={options.size}`"
    warn(f"{short}, because no candidate is left. Train on more text to go further{advice}.")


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
            learner.go_back_to(*with_room_for(start, learner.model, required, options, data.engine_name))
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
    advance: Advance,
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
    """Fix what depends on the training's text or size."""
    if not model.trained:
        model = model.with_settings(scripts=model.settings.scripts.fitted(partial(text.characters, model.phase)))
        if model.settings.units == "characters":
            model = model.with_alphabet(_alphabet_of(model, text, options.character_coverage))
        model = replace(model, trained=True)
        _check_room(model, options)
    if _may_widen(model, options):
        model = widened_for(model, text.counts)
        check_requirable(model, required, options, text.engine_name)
    model = with_covered(model, options, text.engine_name)
    if not model.rule.needs_every_byte:
        model = _with_leaves_for(model, text, options)
    second_phase = model.settings.second_phase
    if second_phase is None or second_phase.start is not None:
        return model
    halfway = len(model.merges) + max(options.steps_left_for(model), 0) // 2
    return replace(model, settings=model.settings.with_transition(halfway))


def _check_room(model: Model, options: TrainingOptions) -> None:
    """Refuse a size that cannot hold the base tokens, once they are all known."""
    alphabet_is_known = model.trained or model.settings.units != "characters"
    if alphabet_is_known and not model.merges and options.steps_left_for(model) < 0:
        advice = ""
        if model.alphabet:
            advice = ", leave the rarest characters out with `character_coverage=0.99` or less"
            advice += ", or start a new model from bytes with `units='utf8_characters'`"
        problem = f"`vocab_size={options.size}` cannot hold the base tokens"
        raise NoRoomError(f"{problem}. The smallest possible is {len(model.vocabulary)}: raise it{advice}.")


def _alphabet_of(model: Model, text: CountedText, coverage: float | None) -> Iterable[str]:
    if coverage is not None:
        return _most_common(model, text, coverage)
    if not model.settings.scripts:
        return text.characters(model.phase)
    phases = model.settings.phases_from(len(model.merges))
    clusters = (cluster for phase in phases for cluster in text.words(phase).pieces(clusters=True))
    return Units(model).characters_in(clusters)


def _most_common(model: Model, text: CountedText, coverage: float) -> list[str]:
    """Return the fewest characters that make up this share of what the scripts leave as text."""
    units = Units(model)
    characters: Counter[str] = Counter()
    for cluster, weight in text.words(model.phase).pieces(clusters=True).items():
        for character in units.characters_in([cluster]):
            characters[character] += weight
    lacking = coverage * characters.total()
    chosen = []
    for character in sorted(characters, key=lambda each: (-characters[each], each)):
        if lacking <= 0 and coverage < 1:
            break
        chosen.append(character)
        lacking -= characters[character]
    return chosen


def _with_leaves_for(model: Model, text: CountedText, options: TrainingOptions) -> Model:
    """Give ids to the bytes that the model lacks, or under `characters` units to the text's common characters."""
    characters = text.characters(model.phase)
    if model.settings.units != "characters":
        return model.with_bytes("".join(characters).encode())
    known = model.vocabulary.ids
    # A line end or a tab stays a fallback token, so that old text keeps its ids.
    missing = [each for each in characters if not each.isascii() and each.encode() not in known]
    common = [each for each in missing if characters[each] >= options.fewest_occurrences]
    if options.character_coverage is not None:
        covered = set(_most_common(model, text, options.character_coverage))
        common = [each for each in common if each in covered]
    common.sort(key=lambda each: (-characters[each] * (len(each.encode()) - 1), each))
    if options.vocab_size is not None:
        common = common[: max(options.steps_left_for(model) + 1, 0) // 2]  # The other half is for merges.
    return model.with_alphabet(common)


def is_mark_or_joiner(character: str) -> bool:
    return unicodedata.category(character).startswith("M") or character in _JOINERS


def widened_for(model: Model, counts: Counts) -> Model:
    """Give the model its pattern's wider form, if many of the words that it cut begin with a mark or a joiner."""
    pattern = model.phase.pretokenizer
    words = counts.words(pattern).words()
    total = sum(count for _, count in words)
    cut = sum(count for word, count in words if is_mark_or_joiner(word[0]))
    if cut <= _WORRYING_SHARE * total:
        return model
    problem = f"The pattern {pattern} cuts at this text's marks, where {cut / total:.0%} of its words begin"
    if pattern.widened() == pattern:
        warn(f"{problem}, and has no wider form. No token can cross a cut.")
    elif counts.settings.split_like(pattern.widened()) is None:
        warn(f"{problem}, and the counts lack its wider form. Count the text again, or pass `keep_pattern=True`.")
    else:
        return model.with_settings(pretokenizer=pattern.widened())
    return model
