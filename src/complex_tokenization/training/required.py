"""Tokens that must be there, whatever the corpus holds. The engine learns them from a corpus of just their texts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from ..base import _native
from ..base.arguments import LARGEST_COUNT, items_of
from ..corpus.corpus import Counts
from ..encoding.codec import NativeCodec
from ..models import CountSettings, MergingRule, Model, Units
from ..models.safe_cuts import with_harmless_cuts
from ..rules import Unigram
from ..rules.likelihood import SCORE_STEP, Likelihood
from ..text import NO_SPECIALS, NamedPattern
from .data import CountedText
from .options import NoRoomError, Steps, TrainingOptions

_UNLIMITED = TrainingOptions(_native.MAX_VOCABULARY, max_token_bytes=LARGEST_COUNT)
_ROUNDS = 4  # By rank, a merge that makes an old token can let old merges cut a text another way.
_NEIGHBOURS = 8  # Of the last length that fits, among which one may fill the size exactly.


def checked_texts(texts: Iterable[str], model: Model, max_token_bytes: int) -> tuple[str, ...]:
    """Return each text as the model's words hold it."""
    normalizer = model.settings.normalizer
    checked = []
    for text in items_of("The required tokens", texts):
        model.check_is_lossless("a required token")
        size = len(_native.to_utf8(text, "A required token"))
        if not 0 < size <= max_token_bytes:
            raise ValueError(f"The required token {text[:40]!r} must have from 1 to {max_token_bytes:,} bytes.")
        if any(each.token_id is not None for each in model.stages(model.vocabulary.specials.added).cut(text)):
            raise ValueError(f"The required token {text!r} holds an added token, which is found first. Leave it out.")
        text = normalizer.apply(text) if normalizer else text
        lacks_prefix = model.settings.prefix is not _native.Prefix.never and not text.startswith(" ")
        checked.append(f" {text}" if lacks_prefix else text)  # Such a model has a space before every word.
    return tuple(dict.fromkeys(checked))


def with_required(model: Model, texts: Sequence[str], engine: str) -> Model:
    """Append what it takes for each text to encode to one token, or raise ValueError."""
    for _ in range(_ROUNDS):
        lacking = lacking_among(model, texts)
        if not lacking:
            return _remembering(model, texts)
        model = with_tokens_for(model, lacking, engine)
    raise _refusal(model, lacking)


def _remembering(model: Model, texts: Sequence[str]) -> Model:
    return model.requiring(token_id for ids in ids_of(model, texts) for token_id in ids) if texts else model


def check_requirable(model: Model, required: Sequence[str], options: TrainingOptions, engine: str) -> None:
    """Try them under the phase that training is to end in, so that a refusal costs no training."""
    second_phase = model.settings.second_phase
    last_step = len(model.merges) + options.steps_left_for(model)
    ends_early = second_phase is not None and (second_phase.start or 0) >= last_step
    phase = model.settings.phases_from(len(model.merges))[0 if ends_early else -1]
    with_required(model.in_phase(phase), required, engine)


def lacking_among(model: Model, texts: Sequence[str]) -> list[str]:
    """Return those that are not one token."""
    encodable = tuple(text for text in texts if model.vocabulary.lacking_bytes.isdisjoint(text.encode()))
    whole = {text for text, ids in zip(encodable, ids_of(model, encodable), strict=True) if len(ids) == 1}
    return [text for text in texts if text not in whole]


def ids_of(model: Model, texts: Sequence[str]) -> list[list[int]]:
    return NativeCodec(model.with_settings(normalizer=None)).encode_batch(tuple(texts), NO_SPECIALS, 1) if texts else []


def with_tokens_for(model: Model, texts: Sequence[str], engine: str) -> Model:
    """Bring each text as near to one token as its graph allows."""
    if not isinstance(model.rule, MergingRule):
        return _with_whole_words(model, texts)
    if model.settings.units == "characters":
        clusters = (cluster for text in texts for cluster in _native.split_clusters(text))
        model = model.with_alphabet(Units(model).characters_in(clusters))
    if not model.rule.needs_every_byte:  # A byte that it lacks, or has only as a fallback, could not merge.
        leaves = "".join(texts).encode("ascii" if model.settings.units == "characters" else "utf-8", "ignore")
        model = model.with_bytes(leaves)
    phase = replace(model.phase, max_words=None)
    counts = Counts(CountSettings({phase.pretokenizer: phase.connected}, (), None))
    counts.add_weighted([(text, 1) for text in texts], threads=1)
    trainer = CountedText(counts, engine, learns_addresses=True).engine(model, phase, _UNLIMITED)
    if model.merging_rule("a new merge").is_replay:
        trainer.replay(model.merges)
    steps = Steps(*trainer.run(_UNLIMITED.size))
    settings = model.settings
    second_phase = settings.second_phase
    if second_phase and second_phase.start is not None and second_phase.start >= len(model.merges):
        settings = settings.with_transition(second_phase.start + len(steps.merges))  # So that the phase stays.
    return replace(model.with_merges(steps.merges, steps.new_tokens), settings=settings)


def _with_whole_words(model: Model, texts: Sequence[str]) -> Model:
    """A refined model needs no steps towards a token."""
    if isinstance(model.rule, Likelihood):
        return _with_likely_tokens(model, texts)
    if isinstance(model.rule, Unigram):
        return with_harmless_cuts(model.with_tokens(text.encode() for text in texts))
    units = Units(model)
    splits = (model.phase.pretokenizer.split(text) for text in texts)
    whole = [words for words in splits if len(words) == 1 or model.phase.connected]
    return model.with_tokens(b"".join(bytes(units.graph(word)) for word in words) for words in whole)


def _with_likely_tokens(model: Model, texts: Sequence[str]) -> Model:
    """Each scores a little more than its best spelling in other tokens. Its characters become tokens too."""
    model = model.with_tokens(each.encode() for each in sorted(set("".join(texts))))
    for _, group in groupby(sorted(texts, key=len), len):  # Only a shorter one can be in another's spelling.
        same_length = [text for text in group if len(text) > 1]
        sums = [sum(model.vocabulary.scores[each] for each in ids) for ids in ids_of(model, same_length)]
        vocabulary = model.vocabulary.with_tokens(map(str.encode, same_length))
        scores = list(vocabulary.scores)
        for text, total in zip(same_length, sums, strict=True):
            token_id = vocabulary.ids[text.encode()]
            scores[token_id] = max(scores[token_id], total + SCORE_STEP)
        model = replace(model, vocabulary=replace(vocabulary, scores=tuple(scores)))
    return with_harmless_cuts(model)


def with_whole_tokens(refined: Model, required: Sequence[str], covered: Sequence[str]) -> Model:
    """For a model without merges."""
    model = with_required(_with_whole_words(refined, covered), required, "native")
    return _remembering(model, covered)


def _refusal(model: Model, texts: Sequence[str]) -> ValueError:
    words = model.phase.pretokenizer.split(texts[0])
    reason = f"the pattern cuts it into {words}" if len(words) > 1 else "its graph cannot merge into one"
    others = f" Nor can {len(texts) - 1:,} more." if len(texts) > 1 else ""
    remedy = "Leave it out, or name it in `special_tokens`, which encoding finds under `allowed_special`."
    if len(words) > 1:
        pattern = "qwen35" if _are_uncut_by("qwen35", texts) else "none"
        digits = "" if _are_uncut_by("digits", texts) else " and without `split_digits`"
        remedy += f" Or train plain BPE with `pretokenizer='{pattern}'`{digits}, which does not cut it."
    return ValueError(f"{texts[0]!r} cannot be one token, since {reason}.{others} {remedy}")


def _are_uncut_by(pattern: str, texts: Sequence[str]) -> bool:
    return all(len(NamedPattern(pattern).split(text)) == 1 for text in texts)


def with_covered(model: Model, options: TrainingOptions, engine: str) -> Model:
    lacking = lacking_among(model, options.covered)
    covered = with_tokens_for(model, lacking, engine) if lacking else model
    if lacking and options.steps_left_for(covered) < 0:
        raise _no_room("the covered characters", covered, options)
    return _remembering(covered, options.covered)


def with_room_for(
    start: Model, trained: Model, required: Sequence[str], options: TrainingOptions, engine: str
) -> tuple[Model, int]:
    """Give up as few of the last merges as the required tokens need. Return the model, and how many merges stayed."""

    @cache
    def model_at(length: int) -> Model:
        return with_required(_earlier(start, trained, length), required, engine)

    def room_at(length: int) -> int:
        return options.steps_left_for(model_at(length))

    first = len(start.merges)
    fits = too_long = len(trained.merges)
    stride = 1
    while room_at(fits) < 0:
        if fits == first:
            raise _no_room("the required tokens", model_at(first), options)
        too_long = fits
        fits = max(fits + stride * room_at(fits), first)
        stride *= 2
    while too_long - fits > 1 and room_at(fits) > 0:
        middle = (fits + too_long) // 2
        fits, too_long = (middle, too_long) if room_at(middle) >= 0 else (fits, middle)
    if fits < len(trained.merges):
        nearby = range(fits, max(fits - _NEIGHBOURS, first - 1), -1)
        fits = next((length for length in nearby if room_at(length) == 0), fits)
    return model_at(fits), fits


def _earlier(start: Model, trained: Model, length: int) -> Model:
    """Return the model as it was when it had so many merges."""
    merges = trained.merges[len(start.merges) : length]
    size = max(map(trained.id_of, merges), default=0) + 1
    earlier = start.with_merges(merges, trained.vocabulary.tokens[len(start.vocabulary) : size])
    return replace(earlier, settings=trained.settings)


def _no_room(what: str, model: Model, options: TrainingOptions) -> NoRoomError:
    needed = options.size - options.steps_left_for(model)
    return NoRoomError(f"`{options.size_name}={options.size}` has no room for {what}. Raise it to {needed} or more.")
