"""SentencePiece's BPE as ranked pairs. It joins any two neighbours that make a token, the best score first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from math import isnan

from ... import _native
from ...model.model import Model
from ...model.settings import Settings
from ...model.space_cuts import with_harmless_cuts
from ...model.vocabulary import Kind
from ...rules.rank import Rank
from ...text.normalizers import WITH_SPACE_MARKER
from ..named_bpe import Added, named_bpe
from ..protocol import UnsupportedError
from ..rank_file.ranks import LONGEST_TOKEN


def scored_bpe(
    names: Mapping[str, int], scores: Sequence[float], added: Mapping[str, Added], has_prefix: bool
) -> Model:
    normalizer = WITH_SPACE_MARKER[_native.Prefix.always if has_prefix else _native.Prefix.never]
    model = named_bpe(names, (), added, Settings("characters", normalizer=normalizer), size=len(scores))
    return with_harmless_cuts(replace(model, rule=Rank(pairs_by_score(model, scores))))


def pairs_by_score(model: Model, scores: Sequence[float]) -> tuple[tuple[int, int], ...]:
    tokens = model.vocabulary.ordinary_tokens
    _check_tokens(model, scores)
    # Of equal scores the leftmost pair merges. In a run of one character, that is the pair that makes the longest.
    in_order = sorted(range(len(tokens)), key=lambda token_id: (-scores[token_id], -len(tokens[token_id])))
    ranks = sorted(range(len(tokens)), key=in_order.__getitem__)
    pairs = _native.last_pairs_by_token(tokens, ranks, True)
    made = {token_id: pair for token_id in in_order if (pair := pairs[token_id])}
    for _, tied in groupby(made, scores.__getitem__):
        _check_ties([tokens[token_id].decode() for token_id in tied])
    return tuple(made.values())


def _check_tokens(model: Model, scores: Sequence[float]) -> None:
    vocabulary = model.vocabulary
    if any(map(isnan, scores)) or any(len(token) > LONGEST_TOKEN for token in vocabulary.ids):
        raise UnsupportedError(f"a score that is no number, or a token of over {LONGEST_TOKEN} bytes")
    if not all(map(_native.is_utf8, vocabulary.ids)):
        raise UnsupportedError("its tokens that hold only a part of a character")
    known = {*vocabulary.ids, *vocabulary.tokens_of(vocabulary.ids_of_kind(Kind.ADDED))}
    for character in sorted(set(b"".join(vocabulary.ids).decode())):
        if character.encode() not in known:
            raise UnsupportedError(f"its tokens with {character!r}, which is no token itself")


def _check_ties(tied: list[str]) -> None:
    if len(tied) > 1 and any(len(set(text)) > 1 for text in tied):
        raise UnsupportedError(f"its tokens {tied[0]!r} and {tied[1]!r}, which have the same score")
