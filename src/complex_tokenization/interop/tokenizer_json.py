"""Writing tokenizer.json."""

import re
from typing import Any

import msgspec

from .._native import is_utf8
from ..base.inexact import InexactError
from ..model.model import Model
from ..text.splitters import NamedPattern
from .dialects import to_steps
from .reachable_specials import safe_vocabulary_size

_SHOWN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _SHOWN]
# GPT-2's letter for each byte: itself where that can be seen, and otherwise the next from U+0100 on.
LETTERS = {byte: chr(byte) for byte in _SHOWN} | {byte: chr(0x100 + index) for index, byte in enumerate(_HIDDEN)}
UNUSED = "<unused id {}>"  # No text reaches it, as a space has another letter.

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}

_ANOTHER_SPECIAL = "Give the special token another text, such as '<|end|>'."
_NO_BYTE_FALLBACK = "Train it with utf8_characters units."


def byte_level_name(token_id: int, token: bytes) -> str:
    return token.decode("latin-1").translate(LETTERS) or UNUSED.format(token_id)


def to_tokenizer_json(model: Model) -> bytes:
    merges, ignore_merges = model.rule.as_ranked_pairs(model)
    steps = to_steps(model.phase.pretokenizer)
    if not (by_character := model.settings.units == "characters"):
        # ByteLevel has GPT-2's pattern built in, and other readers of the file know it only in that form.
        is_gpt2 = model.phase.pretokenizer.splitters[-1] == NamedPattern("gpt2")
        steps[len(steps) - is_gpt2 :] = [_BYTE_LEVEL | {"use_regex": is_gpt2}]
    names = _fallback_names(model) if by_character else _byte_level_names(model)
    vocab = {name: token_id for token_id, name in enumerate(names)}
    if len(vocab) < len(names):
        twice = next(name for token_id, name in enumerate(names) if vocab[name] != token_id)
        raise InexactError(
            f"two of its tokens would both be named {twice!r} there, and share an id",
            _ANOTHER_SPECIAL if twice in model.vocabulary.specials.ids else _NO_BYTE_FALLBACK,
        )
    for name in names[safe_vocabulary_size(model, ignore_merges) :]:
        del vocab[name]
    decoder: dict[str, Any] = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    file = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": token_id, "content": text, **flags, "special": text not in model.vocabulary.specials.added}
            for text, token_id in sorted(model.vocabulary.specials.ids.items(), key=lambda entry: entry[1])
        ],
        "normalizer": model.settings.normalizer and {"type": model.settings.normalizer.huggingface_type},
        "pre_tokenizer": steps[0] if len(steps) == 1 else {"type": "Sequence", "pretokenizers": steps},
        "post_processor": model.roles.post_processor,
        "decoder": decoder if by_character else _BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "byte_fallback": by_character,
            "ignore_merges": ignore_merges,
            "vocab": vocab,
            "merges": [[names[left], names[right]] for left, right in merges],
        },
    }
    return msgspec.json.encode(file)


def _byte_level_names(model: Model) -> list[str]:
    for text in model.vocabulary.specials.ids:
        if not text.isascii() and set(LETTERS.values()).issuperset(text):
            raise InexactError(
                f"its special token {text!r} would be decoded there as if its letters stood for bytes", _ANOTHER_SPECIAL
            )
    return model.vocabulary.names(byte_level_name)


def _fallback_names(model: Model) -> list[str]:
    if not all(is_utf8(part) for merge in model.merges for part in model.vocabulary.tokens_of(merge)):
        raise InexactError(
            "it merges the bytes of a character outside its alphabet, which byte fallback cannot", _NO_BYTE_FALLBACK
        )
    for token in model.vocabulary.tokens:
        if re.fullmatch(rb"<0x[0-9A-Fa-f+][0-9A-Fa-f]>", token):
            remedy = _ANOTHER_SPECIAL if token.decode() in model.vocabulary.specials.ids else _NO_BYTE_FALLBACK
            raise InexactError(f"its token {token.decode()} would be decoded there as a byte", remedy)
    return model.vocabulary.names(lambda _, token: token.decode() if is_utf8(token) else f"<0x{token[0]:02X}>")
