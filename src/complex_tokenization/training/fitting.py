"""Fixing the settings that depend on a training's text or size."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

from ..base.errors import warn
from ..corpus.counting import Counts
from ..model.model import Model
from ..model.units import Units
from .data import CountedText
from .options import TrainingOptions

_WORRYING_SHARE = 0.02  # Of the words, that begin with a mark.
_JOINERS = "\u200c\u200d"


class NoRoomError(ValueError):
    """The size that was asked for cannot hold the tokens that must be there."""


def fitted(model: Model, text: CountedText, options: TrainingOptions) -> Model:
    scripts = model.settings.scripts.fitted(partial(text.characters, model.phase))
    model = model.with_settings(scripts=scripts)
    if model.settings.units == "characters":
        model = model.with_alphabet(_alphabet_of(model, text, options.character_coverage))
    model = replace(model, trained=True)
    check_room(model, options)
    return model


def with_transition_fixed(model: Model, options: TrainingOptions) -> Model:
    second_phase = model.settings.second_phase
    if second_phase is None or second_phase.start is not None:
        return model
    halfway = len(model.merges) + max(options.steps_left_for(model), 0) // 2
    return replace(model, settings=model.settings.with_transition(halfway))


def check_room(model: Model, options: TrainingOptions) -> None:
    """Refuse a size that cannot hold the base tokens, once they are all known."""
    alphabet_is_known = model.trained or model.settings.units != "characters"
    if alphabet_is_known and not model.merges and options.steps_left_for(model) < 0:
        advice = ""
        if model.alphabet:
            advice = (
                ", leave the rarest characters out with `character_coverage=0.99` or less, or start a new model from "
                "bytes with `units='utf8_characters'`"
            )
        raise NoRoomError(
            f"`vocab_size={options.size}` cannot hold the base tokens. The smallest possible is "
            f"{len(model.vocabulary)}: raise it{advice}."
        )


def check_coverage(model: Model, options: TrainingOptions) -> None:
    if options.character_coverage is None:
        return
    if model.settings.units != "characters":
        raise ValueError("A character coverage needs `units='characters'`. Other units merge their own characters.")
    if model.trained and model.rule.needs_every_byte:
        raise ValueError("The first training fixed this model's alphabet. Leave the character coverage out.")


def _most_common(characters: Mapping[str, int], coverage: float) -> list[str]:
    """Return the fewest characters that make up this share of the text."""
    lacking = coverage * sum(characters.values())
    chosen = []
    for character in sorted(characters, key=lambda each: (-characters[each], each)):
        if lacking <= 0 and coverage < 1:
            break
        chosen.append(character)
        lacking -= characters[character]
    return chosen


def _alphabet_of(model: Model, text: CountedText, coverage: float | None) -> Iterable[str]:
    if coverage is not None:
        return _most_common(_characters_left_as_text(model, text), coverage)
    if not model.settings.scripts:
        return text.characters(model.phase)
    phases = model.settings.phases_from(len(model.merges))
    return Units(model).characters_in(chain.from_iterable(map(text.clusters, phases)))


def _characters_left_as_text(model: Model, text: CountedText) -> Counter[str]:
    units = Units(model)
    characters: Counter[str] = Counter()
    for cluster, weight in text.clusters(model.phase).items():
        for character in units.characters_in([cluster]):
            characters[character] += weight
    return characters


def with_leaves_for(model: Model, text: CountedText, options: TrainingOptions) -> Model:
    """Give ids to the bytes that the model lacks, or under `characters` units to the text's common characters."""
    characters = text.characters(model.phase)
    if model.settings.units != "characters":
        return model.with_bytes("".join(characters).encode())
    known = model.vocabulary.ids
    # A line end or a tab stays a fallback token, so that old text keeps its ids.
    missing = [each for each in characters if not each.isascii() and each.encode() not in known]
    common = [each for each in missing if characters[each] >= options.fewest_occurrences]
    if options.character_coverage is not None:
        covered = set(_most_common(_characters_left_as_text(model, text), options.character_coverage))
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
