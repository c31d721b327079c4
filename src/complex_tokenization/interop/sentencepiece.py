"""Reading the BPE models of SentencePiece."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from math import isnan
from typing import Any

from ..base import _native
from ..base.errors import import_extra
from ..model.model import Model
from ..model.safe_cuts import with_harmless_cuts
from ..model.settings import Settings
from ..model.vocabulary import Kind
from ..rules.rank import Rank
from ..text.normalizers import SPACE_MARKER, WITH_SPACE_MARKER
from ..text.specials import Matching
from .named_bpe import Added, named_bpe
from .protocol import LONGEST_TOKEN, ReadOptions, UnsupportedError, checked_import, loses_text, roles_with_start_token
from .sources import Located


def scored_bpe(
    names: Mapping[str, int], scores: Sequence[float], added: Mapping[str, Added], has_prefix: bool
) -> Model:
    normalizer = WITH_SPACE_MARKER[_native.Prefix.always if has_prefix else _native.Prefix.never]
    model = named_bpe(names, (), added, Settings("characters", normalizer=normalizer), size=len(scores))
    return with_harmless_cuts(replace(model, rule=Rank(pairs_by_score(model, scores))))


def pairs_by_score(model: Model, scores: Sequence[float]) -> tuple[tuple[int, int], ...]:
    vocabulary = model.vocabulary
    if any(map(isnan, scores)) or any(len(token) > LONGEST_TOKEN for token in vocabulary.ids):
        raise UnsupportedError(f"a score that is no number, or a token of over {LONGEST_TOKEN} bytes")
    if not all(map(_native.is_utf8, vocabulary.ids)):
        raise UnsupportedError("its tokens that hold only a part of a character")
    known = {*vocabulary.ids, *vocabulary.tokens_of(vocabulary.ids_of_kind(Kind.ADDED))}
    for character in sorted(set(b"".join(vocabulary.ids).decode())):
        if character.encode() not in known:
            raise UnsupportedError(f"its tokens with {character!r}, which is no token itself")
    tokens = vocabulary.ordinary_tokens
    # Of equal scores the leftmost pair merges. In a run of one character, that is the pair that makes the longest.
    in_order = sorted(range(len(tokens)), key=lambda token_id: (-scores[token_id], -len(tokens[token_id])))
    ranks = sorted(range(len(tokens)), key=in_order.__getitem__)
    pairs = _native.last_pairs_by_token(tokens, ranks, True)
    made = {token_id: pair for token_id in in_order if (pair := pairs[token_id])}
    for _, tied in groupby(made, scores.__getitem__):
        texts = [tokens[token_id].decode() for token_id in tied]
        if len(texts) > 1 and any(len(set(text)) > 1 for text in texts):
            raise UnsupportedError(f"its tokens {texts[0]!r} and {texts[1]!r}, which have the same score")
    return tuple(made.values())


def read(file: Located, options: ReadOptions) -> Model:
    proto = proto_in(file)
    _check_is_lossless_bpe(proto)
    piece_types = proto.SentencePiece
    names: dict[str, int] = {}
    added: dict[str, Added] = {}
    for token_id, piece in enumerate(proto.pieces):
        if piece.type == piece_types.UNUSED:
            raise UnsupportedError(f"its token {piece.piece!r}, which merges make but which is marked as unused")
        if piece.type == piece_types.USER_DEFINED:
            added[piece.piece.replace(SPACE_MARKER, " ")] = Added(token_id, False, Matching(user_defined=True))
        elif piece.type in (piece_types.CONTROL, piece_types.UNKNOWN):
            added[piece.piece] = Added(token_id, True)
        else:
            names[piece.piece] = token_id
    model = scored_bpe(names, [piece.score for piece in proto.pieces], added, proto.normalizer_spec.add_dummy_prefix)
    trainer = proto.trainer_spec
    texts = {f"{role}_token": getattr(trainer, f"{role}_piece") for role in ("bos", "eos", "unk", "pad")}
    named = {role: text for role, text in texts.items() if text in added}
    return checked_import(replace(model, roles=roles_with_start_token(named, model.vocabulary.specials.ids)))


def processor_of(file: Located) -> Any:
    """Return the file as its own library runs it, which also checks it."""
    sentencepiece = import_extra("sentencepiece", "sentencepiece")
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.LoadFromSerializedProto(file.data)
    except (RuntimeError, ValueError, OSError):
        raise _damaged(file) from None
    return processor


def proto_in(file: Located) -> Any:
    processor_of(file)
    messages = import_extra("sentencepiece.sentencepiece_model_pb2", "sentencepiece")
    try:
        proto = messages.ModelProto.FromString(file.data)
    except import_extra("google.protobuf.message", "sentencepiece").DecodeError:  # This parser is the stricter one.
        raise _damaged(file) from None
    # The settings come last, so a file that is cut off between two tokens still parses.
    if not proto.HasField("normalizer_spec") or not all(isinstance(piece.piece, str) for piece in proto.pieces):
        raise _damaged(file)
    return proto


def _damaged(file: Located) -> ValueError:
    return ValueError(f"{file.name} is not a whole SentencePiece model. Fetch it again.")


def _check_is_lossless_bpe(proto: Any) -> None:
    trainer = proto.trainer_spec
    normalizer = proto.normalizer_spec
    if normalizer.precompiled_charsmap:
        raise loses_text(f"its {normalizer.name} normalizer", "XLM-R, T5 and NLLB")
    if normalizer.remove_extra_whitespaces:
        raise loses_text("its remove_extra_whitespaces")
    if not trainer.byte_fallback:
        raise loses_text("its lack of byte fallback")
    if trainer.model_type != trainer.BPE:
        raise UnsupportedError(f"its {trainer.ModelType.Name(trainer.model_type).title()} model")
    if trainer.treat_whitespace_as_suffix:
        raise UnsupportedError("its treat_whitespace_as_suffix")
    if not normalizer.escape_whitespaces or proto.denormalizer_spec.precompiled_charsmap:
        raise UnsupportedError("its unescaped spaces, or its denormalizer")
