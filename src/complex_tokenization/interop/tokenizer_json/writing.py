"""Writing tokenizer.json."""

import re
from typing import Any

import msgspec

from ..._native import Prefix, is_utf8
from ...base.inexact import InexactError
from ...base.token_strings import fallback_name
from ...model.model import Model
from ...text.normalizers import NFC, SPACE_MARKER
from ...text.splitters import NamedPattern, Pretokenizer
from ..dialects import Step, to_steps
from ..space_cuts import cuts_nothing_that_matters
from ..token_names import byte_level_name, character_name, is_byte_level, marked_name
from .added_tokens import is_found_alike
from .post_processors import step_of
from .reachable_specials import safe_vocabulary_size
from .steps import BEFORE_EACH_SPACE, MARK_SPACES, PREPEND, SCHEMES
from .user_defined import isolating, obstacle_to_isolating

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_UNMARK_SPACES = {"type": "Replace", "pattern": {"String": SPACE_MARKER}, "content": " "}
_STRIP_PREFIX = {"type": "Strip", "content": " ", "start": 1, "stop": 0}

_ANOTHER_SPECIAL = "Give the special token another text, such as '<|end|>'."
_NO_BYTE_FALLBACK = "Train it with utf8_characters units."


def to_tokenizer_json(model: Model) -> bytes:
    merges, ignore_merges = model.rule.as_ranked_pairs(model)
    by_character = model.settings.units == "characters"
    if model.settings.has_space_marker:
        normalizer, pre_tokenizer = _steps_with_marker(model, ignore_merges)
    else:
        normalizer = {"type": "NFC"} if model.settings.normalizer is NFC else None
        pre_tokenizer = _pre_tokenizer(model.phase.pretokenizer, by_character)
    names = _character_names(model) if by_character else _byte_level_names(model)
    isolated = _isolated(model)
    file = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [each for each in _added_tokens(model, names) if each["id"] not in isolated],
        "normalizer": normalizer,
        "pre_tokenizer": isolating(names[token_id] for token_id in isolated) if isolated else pre_tokenizer,
        "post_processor": step_of(model.roles),
        "decoder": _character_decoder(model) if by_character else _BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "byte_fallback": by_character,
            "ignore_merges": ignore_merges or bool(isolated),
            "vocab": _vocab(model, names, ignore_merges),
            "merges": [[names[left], names[right]] for left, right in merges],
        },
    }
    return msgspec.json.encode(file)


def _pre_tokenizer(pretokenizer: Pretokenizer, by_character: bool) -> Step:
    steps = to_steps(pretokenizer)
    if not by_character:
        # ByteLevel has GPT-2's pattern built in, and other readers of the file know it only in that form.
        ends_with_gpt2 = pretokenizer.splitters[-1] == NamedPattern("gpt2")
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
    if model.settings.units != "characters" or not (is_uncut or is_cut_at_spaces):
        raise InexactError(f"its pattern would see {SPACE_MARKER} for a space there")
    if model.settings.prefix is Prefix.always:
        return {"type": "Sequence", "normalizers": [PREPEND, MARK_SPACES]}, None
    if model.settings.prefix is Prefix.never and is_uncut:
        return MARK_SPACES, None
    scheme = next(name for name, prefix in SCHEMES.items() if prefix is model.settings.prefix)
    return None, {"type": "Metaspace", "replacement": SPACE_MARKER, "prepend_scheme": scheme, "split": not is_uncut}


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
    vocab = {name: token_id for token_id, name in enumerate(names)}
    if len(vocab) < len(names):
        twice = next(name for token_id, name in enumerate(names) if vocab[name] != token_id)
        raise InexactError(
            f"two of its tokens would both be named {twice!r} there, and share an id", _remedy_for(twice, model)
        )
    size = safe_vocabulary_size(model, ignore_merges)
    for name in names[size:]:
        del vocab[name]
    return vocab


def _remedy_for(name: str, model: Model) -> str:
    return _ANOTHER_SPECIAL if name in model.vocabulary.specials.ids else _NO_BYTE_FALLBACK


def _byte_level_names(model: Model) -> list[str]:
    vocabulary = model.vocabulary
    if vocabulary.fallback_ids:
        raise InexactError("it has fallback tokens for bytes, which would be taken for ordinary ones there")
    for text, token_id in vocabulary.specials.ids.items():
        if not text.isascii() and is_byte_level(text) and token_id in vocabulary.kinds:
            raise InexactError(
                f"its special token {text!r} would be decoded there as if its letters stood for bytes", _ANOTHER_SPECIAL
            )
    names = vocabulary.names(byte_level_name)
    if vocabulary.tokens.count(b"") == 1:  # Whisper's empty token.
        names[vocabulary.tokens.index(b"")] = ""
    return names


def _character_names(model: Model) -> list[str]:
    for merge in model.merges:
        if not all(map(is_utf8, model.vocabulary.tokens_of(merge))):
            raise InexactError(
                "it merges the bytes of a character outside its alphabet, which byte fallback cannot", _NO_BYTE_FALLBACK
            )
    for token in model.vocabulary.tokens:
        if re.fullmatch(rb"<0x[0-9A-Fa-f+][0-9A-Fa-f]>", token):
            name = token.decode()
            raise InexactError(f"its token {name} would be decoded there as a byte", _remedy_for(name, model))
    vocabulary = model.vocabulary
    names = vocabulary.names(marked_name if model.settings.has_space_marker else character_name)
    for byte, token_id in vocabulary.fallback_ids.items():
        names[token_id] = fallback_name(byte)
    for text, matching in vocabulary.matching.items():
        if matching.user_defined:
            names[vocabulary.specials.ids[text]] = text.replace(" ", SPACE_MARKER)
    return names
