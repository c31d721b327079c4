"""Fixing the settings that depend on the first training's text or size."""

from dataclasses import replace
from functools import partial
from itertools import chain

from ..model.model import Model
from ..model.units import Units
from .options import TrainingOptions
from .protocols import TrainingData


class NoRoomError(ValueError):
    """The size that was asked for cannot hold the base tokens."""


def fitted(model: Model, data: TrainingData, options: TrainingOptions) -> Model:
    scripts = model.settings.scripts.fitted(partial(data.characters, model.phase))
    model = model.with_settings(scripts=scripts)
    if model.settings.units == "characters":
        model = _with_alphabet_of(model, data)
    model = replace(model, trained=True)
    check_room(model, options)
    second_phase = model.settings.second_phase
    if second_phase and second_phase.start is None:
        halfway = len(model.merges) + max(options.steps_left_for(model), 0) // 2
        model = replace(model, settings=model.settings.with_transition(halfway))
    return model


def check_room(model: Model, options: TrainingOptions) -> None:
    """Refuse a size that cannot hold the base tokens, once they are all known."""
    alphabet_is_known = model.trained or model.settings.units != "characters"
    if alphabet_is_known and not model.merges and options.steps_left_for(model) < 0:
        advice = ""
        if model.alphabet:
            advice = ", or start a new model from bytes with --units utf8_characters (units='utf8_characters')"
        raise NoRoomError(
            f"vocab_size={options.size} cannot hold the base tokens. The smallest possible is "
            f"{len(model.vocabulary)}: raise it{advice}."
        )


def _with_alphabet_of(model: Model, data: TrainingData) -> Model:
    if not model.settings.scripts:
        return model.with_alphabet(data.characters(model.phase))
    phases = model.settings.phases_from(len(model.merges))
    clusters = chain.from_iterable(map(data.clusters, phases))
    return model.with_alphabet(Units(model).characters_in(clusters))
