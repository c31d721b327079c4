"""Reading a tokenizer.json, with every id as it is."""

from dataclasses import replace
from typing import Any

import msgspec

from ...base._native import Prefix
from ...model.model import Model
from ...model.roles import Roles
from ...model.safe_cuts import with_harmless_cuts
from ...text.normalizers import SPACE_MARKER
from ...text.specials import Matching
from ...text.splitters import Pretokenizer
from ..dialects import pretokenizer_of_steps
from ..named_bpe import Added, cannot_hold, named_bpe, sound
from ..protocol import ReadOptions, UnsupportedError
from ..sources import Located
from .steps import (
    DOUBLE_FIRST_SPACE,
    Bpe,
    File,
    Sided,
    has_prefix_space,
    isolating_as_transformers,
    normalizer_steps,
    obstacle_to_isolating,
    roles_of,
    steps_of,
)
from .tokens import added_tokens_of, check_out_of_reach
from .unigram import is_unigram_on_bytes, unigram_model_of


def read(file: Located, options: ReadOptions) -> Model:
    data = file.data
    try:
        return model_of_file(msgspec.json.decode(data, type=File))
    except UnsupportedError:
        raise
    except KeyError as error:
        raise unreadable(file, f"it lacks {error}") from None
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise unreadable(file, str(error).rstrip(".")) from None


def unreadable(file: Located, reason: str) -> ValueError:
    """Return the error for what could not be read as a tokenizer.json. Only a broken file is worth fetching again."""
    advice = "Pass a model file of ours, a tokenizer's own file, its folder, or its name on the hub."
    try:
        content = msgspec.json.decode(file.data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if file.data.lstrip()[:1] in (b"{", b""):
            return ValueError(f"{file.name} is not a whole model file or tokenizer.json: {reason}. Fetch it again.")
        return ValueError(f"{file.name} is not a model file, nor any other tokenizer's file. {advice}")
    if isinstance(content, dict) and "model" in content:
        return ValueError(f"{file.name} is not a whole tokenizer.json: {reason}. Pass one as tokenizers saved it.")
    return ValueError(f"{file.name} is JSON, but not a model file or a tokenizer.json. {advice}")


def model_of_file(file: File) -> Model:
    if has_prefix_space(file.pre_tokenizer):
        raise UnsupportedError("its add_prefix_space, which changes the text")
    model = unigram_model_of(file) if is_unigram_on_bytes(file) else _bpe_model_of(file)
    return sound(replace(model, roles=_roles(file, model)))


def _bpe_model_of(file: File) -> Model:
    normalizers = normalizer_steps(file.normalizer)  # First, since no other model would mend a loss of text.
    _check_plain_bpe(file.model)
    settings, user_defined = steps_of(normalizers, file.pre_tokenizer, bool(file.model.get("byte_fallback")))
    bpe = msgspec.convert(file.model, Bpe)
    added = added_tokens_of(file.added_tokens, bpe, settings)
    check_out_of_reach(added, bpe, settings)
    if DOUBLE_FIRST_SPACE in normalizers and (late := [text for text in added if added[text].matching.is_late]):
        raise UnsupportedError(f"its added token {late[0]!r}, which is `normalized` and has a space put after it")
    symbols = [name for name in user_defined if name not in added]  # The others are found before the Split runs.
    if symbols and settings.prefix in (Prefix.unless_space, Prefix.at_start):
        # A user-defined symbol of ours would get no space before it here, so the Split stays.
        if SPACE_MARKER in "".join(symbols):
            raise UnsupportedError("its Split pre-tokenizer")
        settings = replace(settings, pretokenizer=pretokenizer_of_steps([isolating_as_transformers(symbols)]))
        return named_bpe(bpe.vocab, _merges(bpe), added, settings, bpe.ignore_merges)
    for name in symbols:
        added[name.replace(SPACE_MARKER, " ")] = Added(bpe.vocab.pop(name), False, Matching(user_defined=True))
    model = named_bpe(bpe.vocab, _merges(bpe), added, settings, bpe.ignore_merges and not user_defined)
    if user_defined and (not bpe.ignore_merges or obstacle_to_isolating(sound(model))):
        raise UnsupportedError("its Split pre-tokenizer")
    if model.settings.has_space_marker and settings.pretokenizer == Pretokenizer.of("none"):
        model = model if bpe.ignore_merges and not user_defined else with_harmless_cuts(model)
    return model


def _check_plain_bpe(model: dict[str, Any]) -> None:
    likely_type = "BPE" if "merges" in model else "WordPiece or Unigram"  # Old files do not say.
    model_type = model.get("type", likely_type)
    if model_type != "BPE":
        raise UnsupportedError(f"its {model_type} model")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise UnsupportedError(f"its {option}")


def _merges(bpe: Bpe) -> list[tuple[str, str]]:
    pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in reversed(bpe.merges))
    last_first = dict.fromkeys((left, right) for left, right in pairs)  # A repeated pair has its last rank.
    return list(reversed(last_first))


def _roles(file: File, model: Model) -> Roles:
    try:
        roles = roles_of(file.post_processor)
    except msgspec.ValidationError as error:
        raise cannot_hold(error) from None
    padding = file.padding or Sided()
    truncation = file.truncation or Sided()
    pad_token = padding.pad_token if padding.pad_token in model.vocabulary.specials.ids else None
    return roles.overlaid(Roles(pad_token=pad_token, padding_side=padding.side, truncation_side=truncation.side))
