"""Writing tokenizer.json."""

import re
from typing import Any

import msgspec

from ..._native import is_utf8
from ...base.inexact import InexactError
from ...model.model import Model
from ...text.splitters import NamedPattern, Pretokenizer
from ..dialects import Step, to_steps
from ..exactness import check_no_fallback_tokens
from .letters import byte_level_name, is_byte_level
from .reachable_specials import safe_vocabulary_size

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_BYTE_FALLBACK = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]}
_NO_FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}

_ANOTHER_SPECIAL = "Give the special token another text, such as '<|end|>'."
_NO_BYTE_FALLBACK = "Train it with utf8_characters units."


def to_tokenizer_json(model: Model) -> bytes:
    check_no_fallback_tokens(model)
    merges, ignore_merges = model.rule.as_ranked_pairs(model)
    by_character = model.settings.units == "characters"
    pre_tokenizer = _pre_tokenizer(model.phase.pretokenizer, by_character)
    names = _character_names(model) if by_character else _byte_level_names(model)
    normalizer = model.settings.normalizer
    file = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": _added_tokens(model),
        "normalizer": {"type": normalizer.huggingface_type} if normalizer else None,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": model.roles.post_processor,
        "decoder": _BYTE_FALLBACK if by_character else _BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "byte_fallback": by_character,
            "ignore_merges": ignore_merges,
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


def _added_tokens(model: Model) -> list[dict[str, Any]]:
    specials = model.vocabulary.specials
    texts = sorted(specials.ids, key=specials.ids.__getitem__)
    return [
        {"id": specials.ids[text], "content": text, **_NO_FLAGS, "special": text not in specials.added}
        for text in texts
    ]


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
    for text in model.vocabulary.specials.ids:
        if not text.isascii() and is_byte_level(text):
            raise InexactError(
                f"its special token {text!r} would be decoded there as if its letters stood for bytes", _ANOTHER_SPECIAL
            )
    return model.vocabulary.names(byte_level_name)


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
    return model.vocabulary.names(_character_name)


def _character_name(token_id: int, token: bytes) -> str:
    return token.decode() if is_utf8(token) else f"<0x{token[0]:02X}>"
