"""What every format shares: the options of reading and writing, refusals, and the tokens around a text."""

from collections.abc import Mapping
from typing import NamedTuple, TypedDict

import msgspec

from ..base import StrPath
from ..models import Model, Roles, Template
from ..storage.model_file import checked
from ..text import Pretokenizer
from ..text.normalizers import Normalizer, Records, lossy_normalizer

Source = StrPath  # A path, a URL or a name on the hub.
LONGEST_TOKEN = 4096  # Of a file that holds no merges. Finding a token's merge takes the square of its length.


class ReadOptions(NamedTuple):
    """What a caller says beside the source."""

    family: str | None = None
    revision: str | None = None
    subfolder: str | None = None
    pretokenizer: Pretokenizer | None = None
    special_tokens: Mapping[str, int] | None = None

    @property
    def describe_ranks(self) -> bool:
        return self.family is not None or self.pretokenizer is not None


class WriteOptions(TypedDict, total=False):
    """What a caller says beside the path. `Tokenizer.export` says what each means, and None is "not given"."""

    bos_token: str | None
    eos_token: str | None
    pad_token: str | None
    unk_token: str | None
    mask_token: str | None
    model_max_length: int | None
    chat_template: str | None
    add_bos_token: bool | None
    add_eos_token: bool | None
    add_prefix_space: bool | None
    weights: Source | None
    llama_cpp: Source | None
    force: bool  # Every format honours it.


class UnsupportedError(ValueError):
    """An undamaged file has what we cannot run. The message goes on from "because of"."""


def loses_text(what: str, families: str | None = None) -> UnsupportedError:
    like = f" as in {families}," if families else ""
    return UnsupportedError(f"{what},{like} which loses text: decoding could not give it back")


def imported_normalizer(records: Records) -> Normalizer:
    try:
        return lossy_normalizer(records)
    except ValueError as error:
        raise UnsupportedError(str(error).rstrip(".")) from None


def checked_import(model: Model) -> Model:
    try:
        return checked(model)
    except ValueError as error:
        reason = str(error).rstrip(".")
        raise UnsupportedError(f"what a model of ours cannot hold ({reason})") from None


def roles_with_start_token(named: Mapping[str, str], ids: Mapping[str, int]) -> Roles:
    """`named` maps roles to texts, of which the special tokens count. The makers put the start token before a text."""
    roles = msgspec.convert({role: text for role, text in named.items() if text in ids}, Roles)
    return with_tokens_around(roles, ids, adds_bos=True, adds_eos=False)


def with_tokens_around(roles: Roles, ids: Mapping[str, int], adds_bos: bool, adds_eos: bool) -> Roles:
    before = {roles.bos_token: ids[roles.bos_token]} if adds_bos and roles.bos_token else {}
    after = {roles.eos_token: ids[roles.eos_token]} if adds_eos and roles.eos_token else {}
    return msgspec.structs.replace(roles, post_processor=Template.around_each_text(before, after))
