"""Writing tokenizer.json."""

from typing import Any

import msgspec

from ...base._native import Prefix
from ...base.errors import InexactError
from ...model.model import Model
from ...model.safe_cuts import cuts_nothing_that_matters
from ...rules.unigram import Unigram
from ...text.normalizers import NFC, SPACE_MARKER
from ...text.splitters import HuggingFacePreTokenizer, Pretokenizer
from ..dialects import Step, to_steps
from ..named_bpe import LETTERS
from ..newer_characters import newer_in
from .steps import (
    BEFORE_EACH_SPACE,
    MARK_SPACES,
    PREPEND,
    SCHEMES,
    isolated_by,
    isolating,
    obstacle_to_isolating,
    step_of,
    with_prefix_space,
)
from .tokens import check_distinct, is_found_alike, names_of, safe_vocabulary_size
from .unigram import steps_before_unigram, unigram_model

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_UNMARK_SPACES = {"type": "Replace", "pattern": {"String": SPACE_MARKER}, "content": " "}
_STRIP_PREFIX = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def to_tokenizer_json(model: Model, add_prefix_space: bool = False) -> bytes:
    parts = _unigram_parts(model) if isinstance(model.rule, Unigram) else _bpe_parts(model)
    if add_prefix_space and model.settings.prefix is Prefix.never:
        parts["pre_tokenizer"] = with_prefix_space(parts["pre_tokenizer"], _normal_space(model, parts["normalizer"]))
    file = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": parts["added_tokens"],
        "normalizer": parts["normalizer"],
        "pre_tokenizer": parts["pre_tokenizer"],
        "post_processor": step_of(model.roles),
        "decoder": _character_decoder(model) if model.settings.units == "characters" else _BYTE_LEVEL,
        "model": parts["model"],
    }
    return msgspec.json.encode(file)


def _normal_space(model: Model, normalizer: Step | None) -> str:
    if isinstance(model.rule, Unigram):
        return LETTERS[ord(" ")]
    return SPACE_MARKER if normalizer == MARK_SPACES else " "


def _unigram_parts(model: Model) -> dict[str, Any]:
    normalizer, pre_tokenizer = steps_before_unigram(model)
    names = names_of(model)
    check_distinct(names, model)
    return {
        "added_tokens": _added_tokens(model, names),
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "model": unigram_model(model, names),
    }


def _bpe_parts(model: Model) -> dict[str, Any]:
    merges, ignore_merges = model.rule.as_ranked_pairs(model)
    by_character = model.settings.units == "characters"
    if model.settings.has_space_marker:
        normalizer, pre_tokenizer = _steps_with_marker(model, ignore_merges)
    else:
        normalizer = {"type": "NFC"} if model.settings.normalizer is NFC else None
        pre_tokenizer = _pre_tokenizer(model, by_character)
    names = names_of(model)
    isolated = _isolated(model)
    return {
        "added_tokens": [each for each in _added_tokens(model, names) if each["id"] not in isolated],
        "normalizer": normalizer,
        "pre_tokenizer": isolating(names[token_id] for token_id in isolated) if isolated else pre_tokenizer,
        "model": {
            "type": "BPE",
            "byte_fallback": by_character,
            "ignore_merges": ignore_merges or bool(isolated),
            "vocab": _vocab(model, names, ignore_merges),
            "merges": [[names[left], names[right]] for left, right in merges],
        },
    }


def _pre_tokenizer(model: Model, by_character: bool) -> Step:
    steps = to_steps(model.phase.pretokenizer, newer_in(model.vocabulary))
    if not by_character:
        # ByteLevel has GPT-2's pattern built in, and other readers of the file know it only in that form.
        ends_with_gpt2 = steps[-1:] == to_steps(Pretokenizer.of("gpt2"))
        if ends_with_gpt2:
            steps.pop()
        steps.append(_BYTE_LEVEL | {"use_regex": ends_with_gpt2})
    if len(steps) == 1:
        return steps[0]
    return {"type": "Sequence", "pretokenizers": steps}


def _steps_with_marker(model: Model, ignore_merges: bool) -> tuple[Step | None, Step | None]:
    """Return the normalizer and the pre-tokenizer, in the shapes that other readers of the file know."""
    pretokenizer = model.phase.pretokenizer
    is_uncut = pretokenizer == Pretokenizer.of("none") if ignore_merges else cuts_nothing_that_matters(model)
    is_cut_at_spaces = pretokenizer == BEFORE_EACH_SPACE and model.settings.prefix is not Prefix.always
    isolating_steps = _isolating_after_metaspace(model)
    if model.settings.units != "characters" or not (is_uncut or is_cut_at_spaces or isolating_steps):
        raise InexactError(f"its pattern would see {SPACE_MARKER} for a space there")
    if model.settings.prefix is Prefix.always:
        return {"type": "Sequence", "normalizers": [PREPEND, MARK_SPACES]}, None
    if model.settings.prefix is Prefix.never and is_uncut:
        return MARK_SPACES, None
    scheme = next(name for name, prefix in SCHEMES.items() if prefix is model.settings.prefix)
    is_cut = is_cut_at_spaces and not is_uncut
    metaspace = {"type": "Metaspace", "replacement": SPACE_MARKER, "prepend_scheme": scheme, "split": is_cut}
    return None, {"type": "Sequence", "pretokenizers": [metaspace, *isolating_steps]} if isolating_steps else metaspace


def _isolating_after_metaspace(model: Model) -> list[Step]:
    """Return the model's one step, if it only sets symbols apart that have no space."""
    match model.settings.prefix, model.phase.pretokenizer.splitters:
        case Prefix.unless_space | Prefix.at_start, [HuggingFacePreTokenizer(config)]:
            step = msgspec.json.decode(config)
            symbols = "".join(isolated_by(step))
            return [step] if symbols and {" ", SPACE_MARKER}.isdisjoint(symbols) else []
    return []


def _character_decoder(model: Model) -> Step:
    first = [_UNMARK_SPACES] if model.settings.has_space_marker else []
    last = [] if model.settings.prefix is Prefix.never else [_STRIP_PREFIX]
    return {"type": "Sequence", "decoders": [*first, {"type": "ByteFallback"}, {"type": "Fuse"}, *last]}


def _isolated(model: Model) -> set[int]:
    """Return the ids of the user-defined symbols that cannot be added tokens."""
    vocabulary = model.vocabulary
    if model.settings.prefix is not Prefix.always:
        return set()
    ids = {vocabulary.specials.ids[text] for text, matching in vocabulary.matching.items() if matching.user_defined}
    if ids and (obstacle := obstacle_to_isolating(model)):
        raise InexactError(f"it has user-defined symbols, and {obstacle}")
    return ids


def _added_tokens(model: Model, names: list[str]) -> list[dict[str, Any]]:
    vocabulary = model.vocabulary
    tokens = []
    for text, token_id in sorted(vocabulary.specials.ids.items(), key=lambda item: item[1]):
        matching = vocabulary.matching_of(text)
        if text != names[token_id] and not matching.user_defined:
            raise InexactError(f"{text!r} and {names[token_id]!r} share an id")
        if not is_found_alike(text, matching, model.settings):
            raise InexactError(f"its added token {text!r} would be found in other places there")
        flags = {"single_word": False, "lstrip": matching.lstrip, "rstrip": matching.rstrip}
        flags |= {"normalized": matching.is_late, "special": text not in vocabulary.specials.added}
        tokens.append({"id": token_id, "content": names[token_id], **flags})
    return tokens


def _vocab(model: Model, names: list[str], ignore_merges: bool) -> dict[str, int]:
    check_distinct(names, model)
    size = safe_vocabulary_size(model, ignore_merges)
    return {name: token_id for token_id, name in enumerate(names[:size])}
