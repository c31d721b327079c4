"""Reading a rank file, with every id as it is."""

import base64
import codecs
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...base import _native
from ...base.arguments import one_of, whole_number
from ...base.urls import redacted
from ...model.model import Model
from ...reading.reader import Reader
from ...storage.lookalikes import FileKind, kind_of_file
from ...text.splitters import Pretokenizer
from ..protocol import ReadOptions, Source, roles_with_start_token
from ..sources import Located
from .families import FAMILIES, Family
from .ranks import LONGEST_TOKEN, model_of_ranks


def read(file: Located, options: ReadOptions) -> Model:
    if not options.describe_ranks:
        raise FileKind.RANKS.refusal(file.name)
    if options.family is not None and options.pretokenizer is not None:
        raise ValueError("A family has its own pattern. Give only one of --family and --pretokenizer.")
    name = None if options.family is None else one_of("family", options.family, FAMILIES)
    by_id = _tokens_in(file.location)
    tokens = list(filter(None, by_id.values()))
    if not tokens or len(set(tokens)) < len(tokens):
        raise ValueError(f"{file.name} has no token, or has one twice. Pass a tiktoken rank file.")
    family = _checked_family(name, by_id, file) if name else Family(len(by_id), "none")
    special_ids = family.special_ids(max(by_id) + 1)
    special_ids |= _given_special_ids(options.special_tokens or {}, {*by_id, *special_ids.values()}, special_ids)
    pretokenizer = options.pretokenizer or Pretokenizer.of(family.pattern)
    roles = roles_with_start_token(family.roles, special_ids)
    return model_of_ranks(by_id, special_ids, pretokenizer, family.normalizer, roles)


def _checked_family(name: str, by_id: Mapping[int, bytes], file: Located) -> Family:
    """A file that was trained further has a size of its own, and still belongs to its family."""
    family = FAMILIES[name]
    fitting = [other for other, each in FAMILIES.items() if each.size == len(by_id)]
    if fitting and name not in fitting:
        raise ValueError(f"{file.name} has the size of {fitting[0]}, and not of {name}. Name that family instead.")
    if not by_id.keys().isdisjoint(family.fixed.values()):
        raise ValueError(
            f"{file.name} uses ids that {name} has for special tokens. In place of a family, use "
            f"`ctok import --pretokenizer {family.pattern} --special TOKEN=ID`, or Tokenizer.from_tiktoken."
        )
    return family


def _given_special_ids(given: Mapping[str, int], taken: set[int], of_family: Mapping[str, int]) -> dict[str, int]:
    ids = {}
    for text, number in given.items():
        token_id = whole_number("A special token's id", number, 0, _native.MAX_VOCABULARY - 1)
        if token_id in taken or not _native.to_utf8(text, "A special token") or text in of_family:
            raise ValueError(f"The special token {text!r} needs a text, and an id of its own instead of {token_id}.")
        ids[text] = token_id
    return ids


def _tokens_in(source: Source) -> dict[int, bytes]:
    by_id: dict[int, bytes] = {}
    for number, line in enumerate(_lines_of(source), start=1):
        fields = line.split()
        if not fields:
            continue
        try:
            encoded, rank = fields
            token = b"" if encoded == "=" else base64.b64decode(encoded, validate=True)  # Whisper has an empty one.
            token_id = int(rank)
        except ValueError:
            raise _bad_line(source, number, line) from None
        is_new_id = token_id not in by_id and 0 <= token_id < _native.MAX_VOCABULARY
        if not is_new_id or len(token) > LONGEST_TOKEN:
            raise _bad_line(source, number, line)
        by_id[token_id] = token
    return by_id


def _bad_line(source: Source, number: int, line: str) -> ValueError:
    return ValueError(
        f"{redacted(str(source))}, line {number}: expected a token of at most {LONGEST_TOKEN} bytes in Base64, "
        f"a space and a new id under {_native.MAX_VOCABULARY:,}, not {line[:40]!r}. Pass a tiktoken rank file."
    )


def _lines_of(source: Source) -> Iterator[str]:
    kind = kind_of_file(Path(source))
    if kind not in (None, FileKind.RANKS):
        raise kind.refusal(source)
    # Latin-1 takes any bytes, so that a wrong file is refused as no rank file, and not for its encoding.
    lines = iter(Reader(source, format="text", documents="line", encoding="latin-1"))
    try:
        first = next(lines, "")
        yield first.removeprefix(codecs.BOM_UTF8.decode("latin-1"))
        yield from lines
    except ValueError:  # The reader's remedies are options that an import lacks.
        raise ValueError(
            f"{redacted(str(source))} cannot be read as lines of text. Pass a whole tiktoken rank file."
        ) from None
