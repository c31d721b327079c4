"""A model as the keys of a GGUF file, wherever llama.cpp would give the very same ids."""

import re
from collections.abc import Collection
from typing import Any

from ...base import _native
from ...base.errors import InexactError
from ...model.model import Model
from ...model.rule import IdMerge, RankedPairs
from ...model.safe_cuts import cuts_nothing_that_matters
from ...model.vocabulary import Kind
from ...rules.rank import Rank
from ...text.normalizers import NFC
from ...text.patterns import PATTERNS
from ...text.splitters import Pretokenizer
from ..newer_characters import check_known_to_llama_cpp
from ..protocol import UnsupportedError
from ..sentencepiece import pairs_by_score
from ..tokenizer_json.tokens import character_names, check_distinct, names_of
from .keys import EXACT_PRE, PRE, ROLE_KEYS, TokenType

_TYPES = {
    Kind.ORDINARY: TokenType.NORMAL,
    Kind.SPECIAL: TokenType.CONTROL,
    Kind.ADDED: TokenType.USER_DEFINED,
    Kind.FALLBACK: TokenType.BYTE,
    Kind.UNUSED: TokenType.UNUSED,
}
# llama.cpp makes a special token of any token with such a name.
_TAKEN_FOR_SPECIAL = re.compile(
    r"[▁_]?<(?:EOT|MID|PAD|PRE|REPO|SUF|eos|/s|reponame|turn\||end_of_\w+|fim[-_]\w+|[|｜].+[|｜])>|\[(?:EOS|EOT|PAD)\]"
)
# llama.cpp has no list of end tokens, but it stops at the token of each of these keys.
_END_KEYS = tuple(f"{role}_token_id" for role in ("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"))
_USE_QWEN35 = "Train BPE with --pretokenizer qwen35 (pretokenizer='qwen35'), which keeps marks with their letters."


def keys_of(model: Model) -> dict[str, Any]:
    """Return them without their prefix, and `chat_template` beside them."""
    if not model.merges:
        raise InexactError(
            "it has no merges, and each search by scores there loses some text or breaks ties another way", _USE_QWEN35
        )
    pairs = model.rule.as_ranked_pairs(model)
    if model.settings.normalizer is NFC:
        remedy = "" if isinstance(model.rule, Rank) else "Train it without a normalizer."
        raise InexactError("it brings text to NFC, which llama.cpp does not", remedy)
    keys = _sentencepiece_keys(model, pairs) if model.settings.has_space_marker else _byte_level_keys(model, pairs)
    _check_found_alike(model, keys["tokens"])
    return {**keys, "token_type": _types(model), **_role_keys(model)}


def with_end_ids(keys: dict[str, Any], end_ids: list[int]) -> dict[str, Any]:
    """Return the keys under which generation stops at these ids too."""
    own = [keys["eos_token_id"]] if "eos_token_id" in keys else []
    ends = list(dict.fromkeys(own + end_ids))
    if len(ends) > len(_END_KEYS):
        raise ValueError(
            f"The model has {len(ends)} end tokens, and a GGUF file holds {len(_END_KEYS)}. List fewer as eos_token_id "
            "in the weights' generation_config.json."
        )
    start = {"bos_token_id": ends[0]} if ends else {}
    return start | keys | dict(zip(_END_KEYS, ends, strict=False))


def _byte_level_keys(model: Model, pairs: RankedPairs) -> dict[str, Any]:
    if model.settings.units == "characters":
        raise InexactError("its units are characters, and llama.cpp's patterns go with bytes", _USE_QWEN35)
    pre = _pre_for(model, pairs)
    check_known_to_llama_cpp(model.vocabulary, (PATTERNS[name] for name in PRE[pre].patterns))
    names = names_of(model)
    check_distinct(names, model)
    merges = [f"{names[left]} {names[right]}" for left, right in pairs.merges]
    return {"model": "gpt2", "pre": pre, "tokens": names, "merges": merges, "clean_spaces": False}


def _pre_for(model: Model, pairs: RankedPairs) -> str:
    pretokenizer = model.phase.pretokenizer.recognised()
    names = [name for name in EXACT_PRE if Pretokenizer.of(PRE[name].patterns) == pretokenizer]
    if not names:
        is_namesake = str(pretokenizer) in ("gpt4o", "tekken")
        why = "the one of that name there cuts at marks or misreads case" if is_namesake else "a file cannot add one"
        raise InexactError(f"llama.cpp lacks its pattern, {pretokenizer}: {why}", _USE_QWEN35)
    takes_whole_words = pairs.ignore_merges and not _merges_give_every_token(model, pairs)
    for name in names:
        if PRE[name].ignore_merges == takes_whole_words:
            return name
    raise InexactError(f"it looks whole words up before merging, which llama.cpp cannot under {pretokenizer}")


def _merges_give_every_token(model: Model, pairs: RankedPairs) -> bool:
    tokens = model.vocabulary.ordinary_tokens
    last_pairs = _native.last_pairs_by_merge(tokens, pairs.merges, False)
    return all(pair or len(token) <= 1 for token, pair in zip(tokens, last_pairs, strict=True))


def _sentencepiece_keys(model: Model, pairs: RankedPairs) -> dict[str, Any]:
    vocabulary = model.vocabulary
    prefix = model.settings.prefix
    if prefix not in (_native.Prefix.never, _native.Prefix.always):
        raise InexactError(
            "it puts no space before a text that has one, and llama.cpp does", "Export its tokenizer.model instead."
        )
    if model.settings.units != "characters" or pairs.ignore_merges or not cuts_nothing_that_matters(model):
        raise InexactError("it cuts a text into words, and llama.cpp merges a SentencePiece text whole")
    if vocabulary.lacking_bytes:
        raise InexactError("it lacks some bytes")
    names = character_names(model)
    check_distinct(names, model)
    for token_id in vocabulary.ids_of_kind(Kind.ADDED):  # llama.cpp finds these before it marks the spaces.
        names[token_id] = vocabulary.tokens[token_id].decode()
    scores = _scores_for(model, pairs)
    return {"model": "llama", "tokens": names, "scores": scores, "add_space_prefix": prefix is _native.Prefix.always}


def _scores_for(model: Model, pairs: RankedPairs) -> list[float]:
    """Return scores under which joining any two neighbours that make a token comes to these merges."""
    tokens = model.vocabulary.ordinary_tokens
    used = set(_native.last_pairs_by_merge(tokens, pairs.merges, True))
    merges: list[IdMerge] = [merge for merge in pairs.merges if merge in used]
    scores = [-float(len(merges))] * len(tokens)
    for rank, merge in enumerate(merges):
        scores[model.id_of(merge)] = -float(rank)
    try:
        is_alike = pairs_by_score(model, scores) == tuple(merges)
    except UnsupportedError:
        is_alike = False
    if not is_alike:
        raise InexactError("llama.cpp joins any two tokens that make a third, which its merges do not")
    return scores


def _check_found_alike(model: Model, names: list[str]) -> None:
    vocabulary = model.vocabulary
    specials = vocabulary.specials.ids
    has_prefix = model.settings.prefix is not _native.Prefix.never
    for text, token_id in specials.items():
        matching = vocabulary.matching_of(text)
        if matching.lstrip or matching.rstrip:
            raise InexactError(f"its added token {text!r} takes the spaces beside it")
        if matching.is_late and has_prefix:
            raise InexactError(f"llama.cpp would put a space after its added token {text!r}")
        if names[token_id] != text or "\0" in text:
            raise InexactError(f"its added token {text!r} would not be found there")
    if overlapping := _overlapping(specials):
        first, second = overlapping
        raise InexactError(
            f"its special token {second!r} can begin within {first!r}, and llama.cpp finds the longer one first",
            "Give one of them another text.",
        )
    for token_id, name in enumerate(names):
        if token_id not in vocabulary.kinds and name not in specials and _TAKEN_FOR_SPECIAL.fullmatch(name):
            raise InexactError(f"llama.cpp would take its ordinary token {name!r} for a special one")


def _overlapping(texts: Collection[str]) -> tuple[str, str] | None:
    """Return a text that ends as another, no shorter, begins. Among runs of one character that changes nothing."""
    by_beginning: dict[str, list[str]] = {}
    for text in texts:
        for end in range(1, len(text)):
            by_beginning.setdefault(text[:end], []).append(text)
    for first in texts:
        for start in range(1, len(first)):
            for second in by_beginning.get(first[start:], ()):
                if second != first and len(second) >= len(first) and len({*first, *second}) > 1:
                    return first, second
    return None


def _types(model: Model) -> list[int]:
    vocabulary = model.vocabulary
    types = [_TYPES[vocabulary.kinds.get(token_id, Kind.ORDINARY)] for token_id in range(len(vocabulary))]
    for alias in vocabulary.aliases.values():
        types[alias.id] = TokenType.CONTROL if alias.special else TokenType.USER_DEFINED
    return list(map(int, types))


def _role_keys(model: Model) -> dict[str, Any]:
    roles = model.roles
    ids = model.vocabulary.specials.ids
    keys: dict[str, Any] = {key: ids[text] for role, key in ROLE_KEYS.items() if (text := getattr(roles, role)) in ids}
    for role, added in zip(("bos", "eos"), roles.ids_around(), strict=True):
        if added and [keys.setdefault(f"{role}_token_id", added[0])] != added:
            raise InexactError(
                f"it puts other tokens around a text than its {role}_token",
                f"Say what to add, with add_{role}_token (--add-{role}-token or --no-add-{role}-token).",
            )
        keys[f"add_{role}_token"] = bool(added)
    if "eos_token_id" in keys:  # Or llama.cpp would take id 11 for the start of a text.
        keys.setdefault("bos_token_id", keys["eos_token_id"])
    return {**keys, "chat_template": roles.chat_template}
