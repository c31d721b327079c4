"""Reading a rank file, with every id as it is."""

import base64
import codecs
from collections.abc import Iterator, Mapping
from pathlib import Path

from ... import _native
from ...base.arguments import whole_number
from ...model.model import Model
from ...model.settings import Settings
from ...model.vocabulary import Vocabulary
from ...reading.reader import Reader
from ...rules.rank import Rank
from ...storage.lookalikes import FileKind, kind_of_file
from ...text.splitters import Pretokenizer
from ..protocol import Source
from .merges import implied_merges

_LONGEST_TOKEN = 4096  # Finding a token's merge takes the square of its length.


def read_rank_file(source: Source, pretokenizer: Pretokenizer, special_tokens: Mapping[str, int]) -> Model:
    by_id = _tokens_in(source)
    ids = {token: token_id for token_id, token in sorted(by_id.items())}
    if not ids or len(ids) < len(by_id):
        raise ValueError(f"{source} has no token, or has one twice. Pass a tiktoken rank file.")
    special_ids = []
    for text, given in special_tokens.items():
        token_id = whole_number("A special token's id", given, 0, _native.MAX_VOCABULARY - 1)
        if token_id in by_id or not text:
            raise ValueError(f"The special token {text!r} needs a text, and an id of its own instead of {token_id}.")
        by_id[token_id] = _native.to_utf8(text, "A special token")
        special_ids.append(token_id)
    tokens = [by_id.get(token_id, b"") for token_id in range(max(by_id) + 1)]
    settings = Settings("utf8", pretokenizer=pretokenizer)
    rule = Rank(tuple(implied_merges(ids)), ignore_merges=True)
    return Model(settings, Vocabulary.of(tokens, special_ids), rule, trained=True)


def _tokens_in(source: Source) -> dict[int, bytes]:
    by_id: dict[int, bytes] = {}
    for number, line in enumerate(_lines_of(source), start=1):
        fields = line.split()
        if not fields:
            continue
        try:
            encoded, rank = fields
            token = base64.b64decode(encoded, validate=True)
            token_id = int(rank)
        except ValueError:
            raise _bad_line(source, number, line) from None
        is_new_id = token_id not in by_id and 0 <= token_id < _native.MAX_VOCABULARY
        if not is_new_id or len(token) > _LONGEST_TOKEN:
            raise _bad_line(source, number, line)
        by_id[token_id] = token
    return by_id


def _bad_line(source: Source, number: int, line: str) -> ValueError:
    return ValueError(
        f"{source}, line {number}: expected a token of at most {_LONGEST_TOKEN} bytes in Base64, a space and "
        f"a new id under {_native.MAX_VOCABULARY:,}, not {line[:40]!r}. Pass a tiktoken rank file."
    )


def _lines_of(source: Source) -> Iterator[str]:
    kind = kind_of_file(Path(source))
    if kind not in (None, FileKind.RANKS):
        raise kind.refusal(source)
    # Latin-1 takes any bytes, so that a wrong file is refused as no rank file, and not for its encoding.
    lines = iter(Reader(source, format="text", encoding="latin-1"))
    try:
        first = next(lines, "")
        yield first.removeprefix(codecs.BOM_UTF8.decode("latin-1"))
        yield from lines
    except ValueError:  # The reader's remedies are options that an import lacks.
        raise ValueError(f"{source} cannot be read as lines of text. Pass a whole tiktoken rank file.") from None
