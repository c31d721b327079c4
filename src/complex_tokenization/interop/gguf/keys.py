"""What a GGUF file says of its tokenizer, and which patterns llama.cpp has."""

import struct
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import msgspec

from ...base import _native
from ...base.errors import import_extra
from ..sources import Located


class Pre(NamedTuple):
    patterns: tuple[str, ...]  # Of our catalogue, in turn.
    ignore_merges: bool = False
    adds_bos: bool = False  # Unless a key says otherwise.


_NAMES = {
    Pre(("gpt2",)): "gpt-2 phi-2 mpt olmo jais trillion exaone4 granite-docling gigachat mellum a.x-4.0",
    Pre(("digits", "gpt2")): "smollm starcoder refact command-r codeshell exaone minerva-7b mellum2",
    Pre(("llama3",)): "dbrx smaug-bpe chatglm-bpe",
    Pre(("llama3",), ignore_merges=True): "glm4 glm5",
    Pre(("llama3",), ignore_merges=True, adds_bos=True): "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2",
    Pre(("qwen2",)): "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez solar-open",
    Pre(("qwen35",)): "qwen35",
    Pre(("deepseek3",)): "deepseek-v3 hunyuan-dense",
    # llama.cpp comes only close to these two patterns. We run the makers' own.
    Pre(("gpt4o",)): "gpt-4o llama4",
    Pre(("tekken",), ignore_merges=True, adds_bos=True): "tekken pixtral",
}

PRE = {name: pre for pre, names in _NAMES.items() for name in names.split()}

# The names that we write. Under each, llama.cpp cuts as we do. Where several would do, it is one under which older
# builds keep the spaces before punctuation in llama_detokenize. Llama 3's pattern has no such name.
EXACT_PRE = ("trillion", "smollm", "dbrx", "llama-bpe", "qwen2", "qwen35", "deepseek-v3")


_PREFIX = "tokenizer.ggml."
_TEMPLATE = "tokenizer.chat_template"
_LIST_HEADER = struct.Struct("<IQ")
_LENGTH = struct.Struct("<Q")
_LONGEST_LIST = 4 * _native.MAX_VOCABULARY

ROLE_KEYS = {
    "unk_token": "unknown_token_id",
    "bos_token": "bos_token_id",
    "eos_token": "eos_token_id",
    "pad_token": "padding_token_id",
    "sep_token": "seperator_token_id",
    "mask_token": "mask_token_id",
}


class TokenType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class Keys(msgspec.Struct):
    """Without their prefix."""

    model: str
    tokens: Annotated[list[str], msgspec.Meta(max_length=_native.MAX_VOCABULARY)]
    pre: str | None = None
    token_type: list[int] | None = None
    scores: list[float] | None = None
    merges: list[str] = []
    add_space_prefix: bool | None = None
    remove_extra_whitespaces: bool = False
    add_bos_token: bool | None = None
    add_eos_token: bool = False
    bos_token_id: int | None = None
    eos_token_id: int | None = None
    unknown_token_id: int | None = None
    padding_token_id: int | None = None
    seperator_token_id: int | None = None  # So spelled.
    mask_token_id: int | None = None
    # From other keys.
    model_name: str = ""
    chat_templates: dict[str, str] = {}


def keys_in(file: Located) -> Keys:
    """The weights are mapped, and never read."""
    gguf = import_extra("gguf", "gguf")
    if not file.path.is_file():
        raise ValueError(f"{file.name} is a pipe, which a GGUF file cannot be read from. Pass the file itself.")
    try:
        fields = _metadata_reader(gguf)(file.path).fields
        values = {key: field.contents() for key, field in fields.items() if key.startswith(("tokenizer.", "general."))}
    except (ValueError, LookupError, OverflowError, RecursionError, struct.error) as error:
        raise ValueError(f"{file.name} is not a whole GGUF file ({error}). Fetch it again.") from None
    if f"{_PREFIX}tokens" not in values:
        raise ValueError(f"{file.name} holds no tokenizer. Pass the model's own file, or the first of its parts.")
    keys = {key.removeprefix(_PREFIX): value for key, value in values.items() if key.startswith(_PREFIX)}
    keys["model_name"] = values.get("general.name", "")
    keys["chat_templates"] = {
        key.removeprefix(_TEMPLATE).removeprefix(".") or "default": value
        for key, value in values.items()
        if key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")
    }
    try:
        return msgspec.convert(keys, Keys)
    except msgspec.ValidationError as error:
        raise ValueError(f"{file.name} has a damaged tokenizer ({error}). Convert or fetch it again.") from None


def _metadata_reader(gguf: Any) -> Any:
    class MetadataReader(gguf.GGUFReader):  # type: ignore[misc]
        def _build_tensors(self, *arguments: object) -> None:
            """Their types may be newer than the library."""

        def _get(self, offset: int, dtype: Any, count: int = 1, override_order: str | None = None) -> Any:
            """The library would read on past the end, for as many items as a damaged file claims."""
            values = super()._get(offset, dtype, count, override_order)
            if len(values) < count:
                raise ValueError("it ends too early")
            return values

        def _get_field_parts(self, offset: int, raw_type: int) -> Any:
            """The library makes NumPy arrays of each item of a list, which takes half a minute for Gemma."""
            if raw_type != gguf.GGUFValueType.ARRAY or self.endianess != gguf.GGUFEndian.LITTLE:
                return super()._get_field_parts(offset, raw_type)
            item_type, count = _LIST_HEADER.unpack_from(self.data, offset)
            start = offset + _LIST_HEADER.size
            if item_type == gguf.GGUFValueType.STRING:
                parts, end = _strings_in(memoryview(self.data), start, count)
            elif item_type in self.gguf_scalar_to_np:
                parts = [self._get(start, self.gguf_scalar_to_np[item_type], count)]
                end = start + parts[0].nbytes
            else:
                return super()._get_field_parts(offset, raw_type)
            return end - offset, parts, range(len(parts)), [gguf.GGUFValueType.ARRAY, gguf.GGUFValueType(item_type)]

    return MetadataReader


def _strings_in(data: memoryview, at: int, count: int) -> tuple[list[Any], int]:
    """Return them, and where they end."""
    if count > _LONGEST_LIST:
        raise ValueError(f"it claims a list of {count:,} texts")
    strings = []
    for _ in range(count):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack_from(data, at)[0]
        strings.append(data[start:at])
    return strings, at
