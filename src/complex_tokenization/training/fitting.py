"""Fixing the settings that depend on the first training's text or size."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

from ..model.model import Model
from ..model.units import Units
from .options import TrainingData, TrainingOptions


class NoRoomError(ValueError):
    """The size that was asked for cannot hold the tokens that must be there."""


def fitted(model: Model, data: TrainingData, options: TrainingOptions) -> Model:
    scripts = model.settings.scripts.fitted(partial(data.characters, model.phase))
    model = model.with_settings(scripts=scripts)
    if model.settings.units == "characters":
        model = model.with_alphabet(_alphabet_of(model, data, options.character_coverage))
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
                ", leave the rarest characters out with --character-coverage 0.99 or less, or start a new model from "
                "bytes with --units utf8_characters (units='utf8_characters')"
            )
        raise NoRoomError(
            f"vocab_size={options.size} cannot hold the base tokens. The smallest possible is "
            f"{len(model.vocabulary)}: raise it{advice}."
        )


def check_coverage(model: Model, options: TrainingOptions) -> None:
    if options.character_coverage is None:
        return
    if model.settings.units != "characters":
        raise ValueError("A character coverage needs --units characters. Other units merge their own characters.")
    if model.trained and model.rule.needs_every_byte:
        raise ValueError("The first training fixed this model's alphabet. Leave the character coverage out.")


def most_common(characters: Mapping[str, int], coverage: float) -> list[str]:
    """Return the fewest characters that make up this share of the text."""
    lacking = coverage * sum(characters.values())
    chosen = []
    for character in sorted(characters, key=lambda each: (-characters[each], each)):
        if lacking <= 0 and coverage < 1:
            break
        chosen.append(character)
        lacking -= characters[character]
    return chosen


def _alphabet_of(model: Model, data: TrainingData, coverage: float | None) -> Iterable[str]:
    if coverage is not None:
        return most_common(characters_left_as_text(model, data), coverage)
    if not model.settings.scripts:
        return data.characters(model.phase)
    phases = model.settings.phases_from(len(model.merges))
    return Units(model).characters_in(chain.from_iterable(map(data.clusters, phases)))


def characters_left_as_text(model: Model, data: TrainingData) -> Counter[str]:
    units = Units(model)
    characters: Counter[str] = Counter()
    for cluster, weight in data.clusters(model.phase).items():
        for character in units.characters_in([cluster]):
            characters[character] += weight
    return characters
