"""Reading the tekken.json of Mistral."""

from typing import Annotated

import msgspec

from ..base import _native
from ..model.model import Model
from ..text.splitters import Pretokenizer, RegexPattern
from .protocol import LONGEST_TOKEN, ReadOptions, checked_import, roles_with_start_token
from .rank_file import model_of_ranks
from .sources import Located

_Size = Annotated[int, msgspec.Meta(ge=0, le=_native.MAX_VOCABULARY)]

# The first files do not list theirs.
_FIRST_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}


class _Config(msgspec.Struct):
    pattern: str
    default_vocab_size: _Size
    default_num_special_tokens: _Size


class _Token(msgspec.Struct):
    rank: int
    token_bytes: Annotated[bytes, msgspec.Meta(min_length=1, max_length=LONGEST_TOKEN)]


class _SpecialToken(msgspec.Struct):
    rank: int
    token_str: Annotated[str, msgspec.Meta(min_length=1)]


class _File(msgspec.Struct):
    config: _Config
    vocab: list[_Token]
    special_tokens: list[_SpecialToken] | None = None


def read(file: Located, options: ReadOptions) -> Model:
    try:
        return checked_import(_model_of(msgspec.json.decode(file.data, type=_File)))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        reason = str(error).rstrip(".")
        raise ValueError(f"{file.name} is not a whole tekken.json in UTF-8: {reason}. Fetch it again.") from None


def _model_of(file: _File) -> Model:
    special_ids = _special_ids(file)
    size = file.config.default_vocab_size - len(special_ids)
    used = file.vocab[: max(size, 0)]  # The file has more.
    if [token.rank for token in used] != list(range(size)):
        raise ValueError(f"it lacks the ranks up to {size} in their order")
    by_id = {len(special_ids) + token.rank: token.token_bytes for token in used}
    pretokenizer = Pretokenizer.of(RegexPattern(file.config.pattern, 0).compiled)
    named = {role: text for role, text in _ROLES.items() if text in special_ids}
    return model_of_ranks(by_id, special_ids, pretokenizer, roles_with_start_token(named, special_ids))


def _special_ids(file: _File) -> dict[str, int]:
    count = file.config.default_num_special_tokens
    if file.special_tokens is None:
        texts = dict(enumerate(_FIRST_SPECIAL_TOKENS))
    else:
        texts = {token.rank: token.token_str for token in file.special_tokens}
    ids = {texts.get(token_id, f"<SPECIAL_{token_id}>"): token_id for token_id in range(count)}
    if len(ids) < count or not all(0 <= token_id < count for token_id in texts):
        raise ValueError(f"its special tokens are not {count} different ones")
    return ids
