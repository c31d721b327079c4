"""tiktoken's rank files: a token in Base64 and its id on each line."""

import base64
import codecs
import os
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from .. import _native
from ..base.arguments import whole_number
from ..base.inexact import InexactError
from ..model.model import Model
from ..model.rule import IdMerge
from ..model.settings import Settings
from ..model.vocabulary import BYTES, Vocabulary
from ..reading.reader import Reader
from ..rules.rank import Rank, last_pair
from ..storage.lookalikes import FileKind, kind_of_file
from ..text.splitters import Pretokenizer
from .dialects import to_tiktoken_pattern

_LONGEST_TOKEN = 4096  # Finding a token's merge takes the square of its length.


def to_tiktoken_arguments(model: Model) -> dict[str, Any]:
    """Return the arguments of `tiktoken.Encoding`."""
    merges, ignore_merges = model.rule.as_ranked_pairs(model)
    if model.settings.units == "characters":
        raise InexactError(
            "its units are characters, and tiktoken starts from bytes", "Train it with utf8_characters units."
        )
    if model.settings.normalizer:
        remedy = "" if isinstance(model.rule, Rank) else "Train it without one."  # An imported model keeps its own.
        raise InexactError("it has a normalizer", remedy)
    if not all(byte in model.vocabulary.ids for byte in BYTES):
        raise InexactError("it lacks some bytes")
    for shorter, longer in pairwise(sorted(model.vocabulary.specials.ids)):
        if longer.startswith(shorter):
            raise InexactError(
                f"its special token {longer!r} begins with {shorter!r}, and tiktoken may find either",
                "Give one of them another text.",
            )
    ranks = {model.vocabulary.tokens_of(merge): rank for rank, merge in enumerate(merges)}
    pairs = [last_pair(token, ranks.get) for token in model.vocabulary.ids if len(token) > 1]
    applied = [merges[rank] for rank in sorted(ranks[pair] for pair in pairs if pair)]
    if applied != _merges_of(model.vocabulary.ids) or not (ignore_merges or all(pairs)):
        raise InexactError("tiktoken joins any two tokens that spell a third, which its merges do not")
    return {
        "pat_str": to_tiktoken_pattern(model.phase.pretokenizer),
        "mergeable_ranks": dict(model.vocabulary.ids),
        "special_tokens": dict(model.vocabulary.specials.ids),
    }


def to_rank_file(ranks: Mapping[bytes, int]) -> bytes:
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def read_rank_file(
    path: str | os.PathLike[str], pretokenizer: Pretokenizer, special_tokens: Mapping[str, int]
) -> Model:
    by_id: dict[int, bytes] = {}
    for number, line in enumerate(_lines_of(path), start=1):
        if fields := line.split():
            try:
                encoded, rank = fields
                token, token_id = base64.b64decode(encoded, validate=True), int(rank)
                if token_id in by_id or not 0 <= token_id < _native.MAX_VOCABULARY or len(token) > _LONGEST_TOKEN:
                    raise ValueError
            except ValueError:
                raise ValueError(
                    f"{path}, line {number}: expected a token of at most {_LONGEST_TOKEN} bytes in Base64, a space and "
                    f"a new id under {_native.MAX_VOCABULARY:,}, not {line[:40]!r}. Pass a tiktoken rank file."
                ) from None
            by_id[token_id] = token
    ids = {token: token_id for token_id, token in sorted(by_id.items())}
    if len(ids) < len(by_id) or not ids:
        raise ValueError(f"{path} has no token, or has one twice. Pass a tiktoken rank file.")
    specials = {}
    for text, given in special_tokens.items():
        specials[text] = token_id = whole_number("A special token's id", given, 0, _native.MAX_VOCABULARY - 1)
        if token_id in by_id or not text:
            raise ValueError(f"The special token {text!r} needs a text, and an id of its own instead of {token_id}.")
        by_id[token_id] = _native.to_utf8(text, "A special token")
    tokens = tuple(by_id.get(token_id, b"") for token_id in range(max(by_id) + 1))
    settings = Settings("utf8", pretokenizer=pretokenizer)
    return Model(settings, Vocabulary.of(tokens, specials.values()), Rank(tuple(_merges_of(ids)), True), trained=True)


def _lines_of(path: str | os.PathLike[str]) -> Iterator[str]:
    kind = kind_of_file(Path(path))
    if kind not in (None, FileKind.RANKS):
        raise kind.refusal(path)
    # Latin-1 takes any bytes, so that a wrong file is refused as no rank file, and not for its encoding.
    lines = iter(Reader(path, format="text", encoding="latin-1"))
    try:
        yield next(lines, "").removeprefix(codecs.BOM_UTF8.decode("latin-1"))
        yield from lines
    except ValueError:  # The reader's remedies are options that an import lacks.
        raise ValueError(f"{path} cannot be read as lines of text. Pass a whole tiktoken rank file.") from None


def _merges_of(ids: Mapping[bytes, int]) -> list[IdMerge]:
    """Return the merges that tiktoken in effect has. `ids` is in order."""
    pairs = (last_pair(token, lambda pair: ids.get(pair[0] + pair[1])) for token in ids)
    return [(ids[pair[0]], ids[pair[1]]) for pair in pairs if pair and pair[0] in ids and pair[1] in ids]
