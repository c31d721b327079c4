"""What a rank file does not hold, for the families whose makers keep that in their code."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..text import NFC, Normalizer


class Family(NamedTuple):
    size: int  # Of the maker's own file.
    pattern: str
    following: tuple[str, ...] = ()  # The special tokens whose ids follow the file's last.
    fixed: Mapping[str, int] = {}  # Those with ids of their own.
    roles: Mapping[str, str] = {}
    normalizer: Normalizer | None = None


def _tokens(names: str) -> tuple[str, ...]:
    return tuple(f"<|{name}|>" for name in names.split())


def _numbered(name: str, start: int, stop: int) -> tuple[str, ...]:
    return tuple(f"<|{name}_{number}|>" for number in range(start, stop))


def _from(first_id: int, texts: Iterable[str]) -> dict[str, int]:
    return {text: token_id for token_id, text in enumerate(texts, first_id)}


_LLAMA3 = (
    *_tokens("begin_of_text end_of_text"),
    *_numbered("reserved_special_token", 0, 2),
    *_tokens("finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image"),
    *_numbered("reserved_special_token", 2, 246),
)
_LLAMA4 = (
    *_tokens("begin_of_text end_of_text fim_prefix fim_middle fim_suffix header_start header_end eom eot step"),
    *_numbered("text_post_train_reserved_special_token", 0, 6),
    *_tokens("python_start python_end finetune_right_pad"),
    *_numbered("text_post_train_reserved_special_token", 8, 69),
    *_tokens("image_start image_end"),
    *_numbered("vision_reserved_special_token", 0, 2),
    *_tokens("tile_x_separator tile_y_separator"),
    *_numbered("vision_reserved_special_token", 2, 6),
    *_tokens("image vision_reserved_special_token_6 patch"),
    *_numbered("vision_reserved_special_token", 7, 1048),
    *_numbered("reasoning_reserved_special_token", 0, 8),
    *_tokens("reasoning_thinking_start reasoning_thinking_end"),
    *_numbered("reserved_special_token", 0, 904),
)
_QWEN2 = (*_tokens("endoftext im_start im_end"), *_numbered("extra", 0, 205))
_FILL_IN = _tokens("fim_prefix fim_middle fim_suffix")
_END = "<|endoftext|>"
_O200K = {_END: 199_999, "<|endofprompt|>": 200_018}
_HARMONY = {
    **_O200K,
    "<|startoftext|>": 199_998,
    **_from(200_000, _tokens("reserved_200000 reserved_200001 return constrain reserved_200004 channel start end")),
    **_from(200_008, _tokens("message reserved_200009 reserved_200010 reserved_200011 call")),
    **_from(200_013, _numbered("reserved", 200_013, 201_088)),
}
_CL100K = {**_from(100_257, (_END, *_FILL_IN)), "<|endofprompt|>": 100_276}

_LLAMA_ROLES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
_ROLES = {"eos_token": _END}
_GPT2 = Family(50_256, "gpt2", fixed={_END: 50_256}, roles=_ROLES)

FAMILIES = {
    "llama3": Family(128_000, "llama3", _LLAMA3, roles=_LLAMA_ROLES),
    "llama4": Family(200_000, "gpt4o", _LLAMA4, roles=_LLAMA_ROLES),
    "qwen2": Family(151_643, "qwen2", _QWEN2, roles=_ROLES, normalizer=NFC),
    "gpt2": _GPT2,
    "r50k_base": _GPT2,
    "p50k_base": Family(50_280, "gpt2", fixed=_GPT2.fixed, roles=_ROLES),
    "p50k_edit": Family(50_280, "gpt2", fixed={**_GPT2.fixed, **_from(50_281, _FILL_IN)}, roles=_ROLES),
    "cl100k_base": Family(100_256, "gpt4", fixed=_CL100K, roles=_ROLES),
    "o200k_base": Family(199_998, "gpt4o", fixed=_O200K, roles=_ROLES),
    "o200k_harmony": Family(199_998, "gpt4o", fixed=_HARMONY, roles=_ROLES),
}
