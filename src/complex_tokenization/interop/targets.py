"""What lies where an export is to go: files that it would replace, and a model that it must fit."""

import json
from pathlib import Path

from ..model.model import Model
from ..storage.lookalikes import FileKind, kind_of_data
from .side_files import Fields, json_of
from .sources import LocalFolder

_GGUF_TENSOR_COUNT = slice(8, 16)
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_TEXT_PARTS = ("text_config", "llm_config", "language_config", "decoder")


def check_replaceable(path: Path, format_name: str, has_weights: bool = False) -> None:
    """Refuse to replace a file of another kind than the format's."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(4096)
    if format_name == "gguf":
        is_alike = start.startswith(b"GGUF") and (has_weights or not any(start[_GGUF_TENSOR_COUNT]))
    elif format_name == "tiktoken":
        is_alike = kind_of_data(start) is FileKind.RANKS
    else:
        is_alike = start.lstrip().startswith(b"{") and _is_tokenizer_json(path)
    if start and not is_alike:
        raise FileExistsError(
            f"{path} holds something else than this export writes. Choose another name, or pass `force=True` to "
            "replace it."
        )


def _is_tokenizer_json(path: Path) -> bool:
    try:
        return "vocab" in json.loads(path.read_bytes())["model"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def check_fits_weights(model: Model, folder: Path) -> None:
    if not any(path for pattern in _WEIGHTS for path in folder.glob(pattern)):
        return
    rows = _text_configuration(folder).get("vocab_size")
    size = len(model.vocabulary)
    if isinstance(rows, int) and rows < size:
        raise ValueError(
            f"The weights in {folder} have rows for {rows:,} tokens, and the tokenizer has {size:,}. Save them there "
            f"after resize_token_embeddings({size}), or let `ctok adapt` extend a model together with its tokenizer."
        )


def end_ids_of_weights(model: Model, folder: Path) -> list[int]:
    """Return the ids at which `generate` stops. Chat models have several, of which a tokenizer names only one."""
    ends = json_of(LocalFolder(folder), "generation_config.json", Fields).get("eos_token_id")
    if ends is None:
        ends = _text_configuration(folder).get("eos_token_id")
    if isinstance(ends, list):
        return [each for each in ends if isinstance(each, int) and 0 <= each < len(model.vocabulary)]
    # A single ordinary id is the architecture's default, which was meant for another tokenizer.
    return [ends] if ends in model.vocabulary.specials.ids.values() else []


def _text_configuration(folder: Path) -> Fields:
    """The part that writes text overrules the whole, except in where to stop."""
    whole: Fields = json_of(LocalFolder(folder), "config.json", Fields)
    fields = whole
    while parts := [fields[name] for name in _TEXT_PARTS if isinstance(fields.get(name), dict)]:
        fields = parts[0]
    ends = {"eos_token_id": whole["eos_token_id"]} if whole.get("eos_token_id") is not None else {}
    return whole | fields | ends
