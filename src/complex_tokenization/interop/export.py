"""Handing a model to other libraries, exactly or not at all."""

from typing import Any

from ..base.extras import import_extra
from ..base.inexact import InexactError
from ..model.model import Model
from .tiktoken_file import to_tiktoken_arguments
from .tokenizer_json import to_tokenizer_json

_AS_A_FOLDER = "`save_pretrained` (`ctok export MODEL -o FOLDER --format transformers`) serves it to transformers"
_AS_TOKENIZER_JSON = "`to_huggingface` (`ctok export MODEL -o NAME.json`) gives a tokenizer.json of it"


def exact_tokenizer_json(model: Model) -> bytes:
    try:
        return to_tokenizer_json(model)
    except InexactError as error:
        raise _refusal("tokenizer.json", error, _AS_A_FOLDER) from None


def exact_tiktoken_arguments(model: Model) -> dict[str, Any]:
    try:
        return to_tiktoken_arguments(model)
    except InexactError as error:
        other_way = _AS_TOKENIZER_JSON if _fits_tokenizer_json(model) else _AS_A_FOLDER
        raise _refusal("tiktoken", error, other_way) from None


def _fits_tokenizer_json(model: Model) -> bool:
    try:
        to_tokenizer_json(model)
    except InexactError:
        return False
    return True


def _refusal(format: str, error: InexactError, other_way: str) -> ValueError:
    reason = f"{format} cannot express this model exactly: {error}."
    as_it_is = f"As it is, {other_way}."
    return ValueError(" ".join(filter(None, (reason, error.remedy, as_it_is))))


def to_huggingface(model: Model) -> Any:
    file = exact_tokenizer_json(model)
    return import_extra("tokenizers", "huggingface").Tokenizer.from_buffer(file)


def to_tiktoken(model: Model) -> Any:
    arguments = exact_tiktoken_arguments(model)
    return import_extra("tiktoken", "tiktoken").Encoding("complex_tokenization", **arguments)
