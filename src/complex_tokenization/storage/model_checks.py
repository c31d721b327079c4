"""Whether a model from a file is sound."""

from .. import _native
from ..base.token_strings import token_string
from ..model.model import Model
from ..model.vocabulary import BYTES, Kind


def checked(model: Model) -> Model:
    """Raise ValueError with the reason alone."""
    _check_vocabulary(model)
    _check_alphabet(model)
    _check_merges(model)
    _check_settings(model)
    model.rule.check(model)
    template = model.roles.post_processor
    if template and not template.is_sound(model.vocabulary.specials.ids.values()):
        raise ValueError("its post-processor names a text or a special token that there is not")
    return model


def _check_vocabulary(model: Model) -> None:
    vocabulary = model.vocabulary
    needs_every_byte = model.rule.needs_every_byte
    has_repeats = len(vocabulary.ids) + len(vocabulary.kinds) != len(vocabulary)
    if has_repeats or (needs_every_byte and vocabulary.ids_of_kind(Kind.UNUSED)):
        raise ValueError("the vocabulary has an empty or a repeated token")
    needed = [*(BYTES if needs_every_byte else ()), *model.settings.scripts.parts]
    for token in needed:
        if token not in vocabulary.ids:
            raise ValueError(f"the vocabulary lacks the {'part' if token[1:] else 'byte'} {token_string(token)!r}")
    if any(each >= len(vocabulary) or not vocabulary.tokens[each] for each in model.required_ids):
        raise ValueError("a required id has no token")
    if vocabulary.scores and len(vocabulary.scores) != len(vocabulary):
        raise ValueError("it has not one score for each token")


def _check_alphabet(model: Model) -> None:
    tokens = model.vocabulary.ordinary_tokens
    for token_id in model.alphabet:
        is_character = token_id < len(tokens) and len(tokens[token_id].decode(errors="backslashreplace")) == 1
        if model.settings.units != "characters" or not is_character:
            raise ValueError(f"id {token_id} cannot be in the alphabet")


def _check_merges(model: Model) -> None:
    sound = _native.count_sound_merges(model.vocabulary.ordinary_tokens, model.merges)
    if sound < len(model.merges):
        merge = list(model.merges[sound])
        raise ValueError(f"merge {sound + 1}, {merge}, does not join ordinary tokens into one of the vocabulary")


def _check_settings(model: Model) -> None:
    second_phase = model.settings.second_phase
    if second_phase and second_phase.start is None and model.trained:
        raise ValueError("a trained SuperBPE model needs disconnected_merges")
    for splitter in model.settings.pretokenizer.splitters:
        splitter.split("")  # Compiles it, so that a bad one is found now.
