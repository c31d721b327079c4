"""The fields of a tokenizer.json that an import reads."""

from typing import Annotated, Any

import msgspec

from ... import _native
from ..dialects import Step

_Id = Annotated[int, msgspec.Meta(ge=0, lt=_native.MAX_VOCABULARY)]


class AddedToken(msgspec.Struct):
    id: _Id
    content: str
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class File(msgspec.Struct):
    model: dict[str, Any]
    added_tokens: list[AddedToken] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None


class Bpe(msgspec.Struct):
    vocab: dict[str, _Id]
    merges: list[str | tuple[str, str]]
    ignore_merges: bool = False


class UnsupportedError(ValueError):
    """A sound file has what we cannot run. The message goes on from "because of"."""
