"""The fields of a tokenizer.json that an import reads."""

from typing import Annotated, Any

import msgspec

from ... import _native
from ...model.roles import Side
from ..dialects import Step

_Id = Annotated[int, msgspec.Meta(ge=0, lt=_native.MAX_VOCABULARY)]


class AddedToken(msgspec.Struct):
    """tokenizers does not read its id."""

    content: Annotated[str, msgspec.Meta(min_length=1)]
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class Sided(msgspec.Struct):
    """Of padding and truncation, transformers keeps only this."""

    direction: str = "Right"
    pad_token: str | None = None

    @property
    def side(self) -> Side | None:
        return "left" if self.direction == "Left" else None


class File(msgspec.Struct):
    model: dict[str, Any]
    added_tokens: list[AddedToken] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None
    padding: Sided | None = None
    truncation: Sided | None = None


class Bpe(msgspec.Struct):
    vocab: dict[str, _Id]
    merges: list[str | tuple[str, str]]
    ignore_merges: bool = False


class UnigramModel(msgspec.Struct):
    vocab: Annotated[list[tuple[str, float]], msgspec.Meta(max_length=_native.MAX_VOCABULARY)]
