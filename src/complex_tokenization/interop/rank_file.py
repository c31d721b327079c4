"""tiktoken's rank files, with a token in Base64 and its id on each line, and Mistral's tekken.json."""

import base64
import codecs
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..base import InexactError, _native, one_of, packaged_table, redacted, replacing, whole_number
from ..models import Roles, Settings, Vocabulary
from ..models.model import IdMerge, Model, RankedPairs
from ..reading.reader import Reader
from ..rules import Rank
from ..storage.lookalikes import FileKind, kind_of_file
from ..text import Pretokenizer, RegexPattern, normalizer_of
from .dialects import newer_in, to_tiktoken_pattern
from .named_bpe import Added, vocabulary_of
from .protocol import LONGEST_TOKEN, ReadOptions, Source, WriteOptions, checked_import, roles_with_start_token
from .sources import Located


class Family(msgspec.Struct):
    """A table of rank_families.toml, which explains its fields."""

    size: int
    pattern: str
    following: str = ""
    fixed: dict[int, str] = {}
    roles: dict[str, str] = {}
    normalizer: str | None = None

    def special_ids(self, first_free: int) -> dict[str, int]:
        runs = [*self.fixed.items(), (first_free, self.following)]
        return {text: token_id for first, names in runs for token_id, text in enumerate(_texts_of(names), first)}


def _texts_of(names: str) -> Iterator[str]:
    for name, first, last in re.findall(r"(\S+?)(?:(\d+)\.\.(\d+))?(?!\S)", names):
        yield from (f"<|{name}{number}|>" for number in (range(int(first), int(last) + 1) if first else [""]))


FAMILIES = msgspec.convert(packaged_table("interop/rank_families.toml"), dict[str, Family], str_keys=True)


def read_with_pattern(source: Source, pretokenizer: object, special_tokens: Mapping[str, int] | None) -> Model:
    """Read what must be a rank file, whatever it looks like."""
    if not isinstance(special_tokens or {}, Mapping):
        raise TypeError("`special_tokens` must map each text to its id, as in {'<|endoftext|>': 100257}.")
    options = ReadOptions(pretokenizer=Pretokenizer.of(pretokenizer), special_tokens=special_tokens)
    return read(Located(redacted(str(source)), source), options)


def read(file: Located, options: ReadOptions) -> Model:
    if not options.describe_ranks:
        raise FileKind.RANKS.refusal(file.name)
    if options.family is not None and options.pretokenizer is not None:
        raise ValueError("A family has its own pattern. Give only one of `family` and `pretokenizer`.")
    name = None if options.family is None else one_of("family", options.family, FAMILIES)
    by_id = _tokens_in(file)
    tokens = list(filter(None, by_id.values()))
    if not tokens or len(set(tokens)) < len(tokens):
        raise ValueError(f"{file.name} has no token, or has one twice. Pass a tiktoken rank file.")
    family = _checked_family(name, by_id, file) if name else Family(len(by_id), "none")
    special_ids = family.special_ids(max(by_id) + 1)
    taken = {*by_id, *special_ids.values()}
    for text, number in (options.special_tokens or {}).items():
        token_id = whole_number("A special token's id", number, 0, _native.MAX_VOCABULARY - 1)
        if token_id in taken or not _native.to_utf8(text, "A special token") or text in special_ids:
            raise ValueError(f"The special token {text!r} needs a text, and an id of its own instead of {token_id}.")
        special_ids[text] = token_id
    pretokenizer = options.pretokenizer or Pretokenizer.of(family.pattern)
    settings = Settings("utf8", pretokenizer=pretokenizer, normalizer=normalizer_of(family.normalizer))
    return _model_of_ranks(by_id, special_ids, settings, roles_with_start_token(family.roles, special_ids))


def _checked_family(name: str, by_id: Mapping[int, bytes], file: Located) -> Family:
    """A file that was trained further has a size of its own, and still belongs to its family."""
    family = FAMILIES[name]
    fitting = [other for other, each in FAMILIES.items() if each.size == len(by_id)]
    if fitting and name not in fitting:
        raise ValueError(f"{file.name} has the size of {fitting[0]}, and not of {name}. Name that family instead.")
    if not by_id.keys().isdisjoint(family.special_ids(max(by_id) + 1).values()):
        raise ValueError(
            f"{file.name} uses ids that {name} has for special tokens. In place of a family, give "
            f"`pretokenizer={family.pattern!r}` and `special_tokens` to `ctok import` or Tokenizer.from_tiktoken."
        )
    return family


def _tokens_in(file: Located) -> dict[int, bytes]:
    by_id: dict[int, bytes] = {}
    for number, line in enumerate(_lines_of(file), start=1):
        if not line.strip():
            continue
        try:
            encoded, rank = line.split()
            token = b"" if encoded == "=" else base64.b64decode(encoded, validate=True)  # Whisper has an empty one.
            token_id = int(rank)
            is_valid = token_id not in by_id and 0 <= token_id < _native.MAX_VOCABULARY and len(token) <= LONGEST_TOKEN
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError(
                f"{file.name}, line {number}: expected a token of at most {LONGEST_TOKEN} bytes in Base64, a space "
                f"and a new id under {_native.MAX_VOCABULARY:,}, not {line[:40]!r}. Pass a tiktoken rank file."
            )
        by_id[token_id] = token
    return by_id


def _lines_of(file: Located) -> Iterator[str]:
    kind = kind_of_file(file.path)
    if kind not in (None, FileKind.RANKS):
        raise kind.refusal(file.name)
    # Latin-1 takes any bytes, so that a wrong file is refused as no rank file, and not for its encoding.
    lines = iter(Reader(file.location, format="text", documents="line", encoding="latin-1"))
    try:
        yield next(lines, "").removeprefix(codecs.BOM_UTF8.decode("latin-1"))
        yield from lines
    except ValueError:  # The reader's remedies are options that an import lacks.
        raise ValueError(f"{file.name} cannot be read as lines of text. Pass a whole tiktoken rank file.") from None


def _model_of_ranks(by_id: dict[int, bytes], special_ids: dict[str, int], settings: Settings, roles: Roles) -> Model:
    """Of two special tokens with one id, the first is what it decodes as."""
    texts = {token_id: text for text, token_id in reversed(list(special_ids.items()))}
    added = {text: Added(token_id, True) for text, token_id in special_ids.items()}
    vocabulary = vocabulary_of(by_id, added, aliased=added.keys() - texts.values())
    if len(vocabulary.ids) + len(vocabulary.kinds) < len(vocabulary):
        raise ValueError("it has a token twice")
    rule = Rank(tuple(_implied_merges(vocabulary)), ignore_merges=True)
    return Model(settings, vocabulary, rule, trained=True, roles=roles)


def _implied_merges(vocabulary: Vocabulary) -> list[IdMerge]:
    """tiktoken joins any two tokens that make a third."""
    pairs = _native.last_pairs_by_token(vocabulary.ordinary_tokens, range(len(vocabulary)), False)
    return [pair for pair in pairs if pair]


def write(model: Model, path: Path, options: WriteOptions) -> tuple[str, dict[str, Any]]:
    with replacing(path) as file:
        arguments = convert(model)
        file.write(to_rank_file(arguments.pop("mergeable_ranks")))
    return "A rank file holds no pattern or special tokens.", arguments


def to_rank_file(ranks: Mapping[bytes, int]) -> bytes:
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def convert(model: Model) -> dict[str, Any]:
    """Return the arguments of `tiktoken.Encoding`."""
    pairs = model.ranked_pairs
    is_imported = isinstance(model.rule, Rank)  # It keeps its settings.
    if model.settings.units == "characters":
        remedy = "" if is_imported else "Train it with utf8_characters units."
        raise InexactError("its units are characters, and tiktoken starts from bytes", remedy)
    if model.settings.normalizer:
        raise InexactError("it has a normalizer", "" if is_imported else "Train it without one.")
    if model.vocabulary.fallback_ids:
        raise InexactError("it has fallback tokens for bytes, which would be taken for ordinary ones there")
    if not model.vocabulary.has_every_byte:
        raise InexactError("it lacks some bytes")
    _check_special_tokens(model.vocabulary)
    if not _merges_as_tiktoken_does(pairs, model.vocabulary):
        raise InexactError("tiktoken joins any two tokens that make a third, which its merges do not")
    pattern = to_tiktoken_pattern(model.phase.pretokenizer, newer_in(model.vocabulary))
    special_ids = dict(model.vocabulary.specials.ids)
    return {"pat_str": pattern, "mergeable_ranks": dict(model.vocabulary.ids), "special_tokens": special_ids}


def _check_special_tokens(vocabulary: Vocabulary) -> None:
    early = [text for text in vocabulary.specials.ids if not vocabulary.matching_of(text).is_late]
    for text, matching in vocabulary.matching.items():
        if matching.lstrip or matching.rstrip:
            raise InexactError(f"its added token {text!r} takes the spaces beside it")
        endings = tuple(text[start:] for start in range(1, len(text)))
        if any(other in text or other.startswith(endings) for other in early):
            raise InexactError(f"its added token {text!r} is found only after the others")
    for shorter, longer in pairwise(sorted(vocabulary.specials.ids)):
        if longer.startswith(shorter):
            reason = f"its special token {longer!r} begins with {shorter!r}, and tiktoken may find either"
            raise InexactError(reason, "Give one of them another text.")


def _merges_as_tiktoken_does(pairs: RankedPairs, vocabulary: Vocabulary) -> bool:
    last_pairs = _native.last_pairs_by_merge(vocabulary.ordinary_tokens, pairs.merges, False)
    used = {pair for pair in last_pairs if pair}
    # tiktoken would give a token that merging never does, for a whole word.
    gives_every_token = len(used) == sum(len(token) > 1 for token in vocabulary.ids)
    if not pairs.ignore_merges and not gives_every_token:
        return False
    # Where merging gives every token, two neighbours that make one are its last pair, so only the order can differ.
    merges = [merge for merge in pairs.merges if merge in used]
    return merges == (list(filter(None, last_pairs)) if gives_every_token else _implied_merges(vocabulary))


# The first files do not list theirs.
_FIRST_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
_TEKKEN_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}


class _TekkenConfig(msgspec.Struct):
    pattern: str
    default_vocab_size: Annotated[int, msgspec.Meta(ge=1, le=_native.MAX_VOCABULARY)]
    default_num_special_tokens: Annotated[int, msgspec.Meta(ge=0, le=_native.MAX_VOCABULARY)]


class _TekkenToken(msgspec.Struct):
    rank: int
    token_bytes: Annotated[bytes, msgspec.Meta(min_length=1, max_length=LONGEST_TOKEN)]


class _TekkenSpecialToken(msgspec.Struct):
    rank: int
    token_str: Annotated[str, msgspec.Meta(min_length=1)]


class _TekkenFile(msgspec.Struct):
    config: _TekkenConfig
    vocab: list[_TekkenToken]
    special_tokens: list[_TekkenSpecialToken] | None = None


def read_tekken(file: Located) -> Model:
    try:
        return checked_import(_tekken_model(msgspec.json.decode(file.data, type=_TekkenFile)))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        reason = str(error).rstrip(".")
        raise ValueError(f"{file.name} is not a whole tekken.json in UTF-8: {reason}. Fetch it again.") from None


def _tekken_model(file: _TekkenFile) -> Model:
    count = file.config.default_num_special_tokens
    if file.special_tokens is None:
        texts = dict(enumerate(_FIRST_SPECIAL_TOKENS))
    else:
        texts = {token.rank: token.token_str for token in file.special_tokens}
    special_ids = {texts.get(token_id, f"<SPECIAL_{token_id}>"): token_id for token_id in range(count)}
    if len(special_ids) < count or not all(0 <= token_id < count for token_id in texts):
        raise ValueError(f"its special tokens are not {count} different ones")
    size = file.config.default_vocab_size - count
    used = file.vocab[: max(size, 0)]  # The file has more.
    if [token.rank for token in used] != list(range(size)):
        raise ValueError(f"it lacks the ranks up to {size} in their order")
    by_id = {count + token.rank: token.token_bytes for token in used}
    settings = Settings("utf8", pretokenizer=Pretokenizer.of(RegexPattern(file.config.pattern, 0).compiled))
    return _model_of_ranks(by_id, special_ids, settings, roles_with_start_token(_TEKKEN_ROLES, special_ids))
