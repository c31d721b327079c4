"""SentencePiece's file: reading and writing its BPE and Unigram models."""

from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from itertools import groupby
from math import isnan
from typing import Any

from ..base import InexactError, Prefix, _native, fallback_byte, fallback_name, import_extra
from ..models import BYTES, Kind, MergingRule, Model, Settings
from ..models.safe_cuts import cuts_nothing_that_matters, with_harmless_cuts
from ..rules import Rank
from ..rules.likelihood import Likelihood, has_exact_sums
from ..text import NFC, SPACE_MARKER, WITH_SPACE_MARKER, Matching, Pretokenizer, saved_form_of
from .named_bpe import Added, named_bpe, names_of
from .protocol import LONGEST_TOKEN, UnsupportedError, checked_import, imported_normalizer, roles_with_start_token
from .sources import Located

_NORMALIZER_FIELDS = ("precompiled_charsmap", "add_dummy_prefix", "remove_extra_whitespaces")
_HOW_TO_TRAIN = "Train a Unigram model, or BPE with `units='characters'` and `pretokenizer='none'`."


class TokenType(IntEnum):
    """A GGUF file has the same numbers."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


TYPE_OF_KIND = {Kind.ORDINARY: TokenType.NORMAL, Kind.SPECIAL: TokenType.CONTROL, Kind.ADDED: TokenType.USER_DEFINED}
TYPE_OF_KIND |= {Kind.FALLBACK: TokenType.BYTE, Kind.UNUSED: TokenType.UNUSED}


def pairs_by_score(model: Model, scores: Sequence[float]) -> tuple[tuple[int, int], ...]:
    vocabulary = model.vocabulary
    if any(map(isnan, scores)) or any(len(token) > LONGEST_TOKEN for token in vocabulary.ids):
        raise UnsupportedError(f"a score that is no number, or a token of over {LONGEST_TOKEN} bytes")
    texts = [token for token in vocabulary.ids if len(token) > 1 or token.isascii()]  # Not our own lone bytes.
    if not all(map(_native.is_utf8, texts)):
        raise UnsupportedError("its tokens that hold only a part of a character")
    known = {*vocabulary.ids, *vocabulary.tokens_of(vocabulary.ids_of_kind(Kind.ADDED))}
    for character in sorted(set(b"".join(texts).decode())):
        if character.encode() not in known:
            raise UnsupportedError(f"its tokens with {character!r}, which is no token itself")
    tokens = vocabulary.ordinary_tokens
    # Of equal scores the leftmost pair merges. In a run of one character, that is the pair that makes the longest.
    in_order = sorted(range(len(tokens)), key=lambda token_id: (-scores[token_id], -len(tokens[token_id])))
    ranks = sorted(range(len(tokens)), key=in_order.__getitem__)
    pairs = _native.last_pairs_by_token(tokens, ranks, True)
    made = {token_id: pair for token_id in in_order if (pair := pairs[token_id])}
    for _, tied in groupby(made, scores.__getitem__):
        alike = [tokens[token_id].decode() for token_id in tied]
        if len(alike) > 1 and any(len(set(text)) > 1 for text in alike):
            raise UnsupportedError(f"its tokens {alike[0]!r} and {alike[1]!r}, which have the same score")
    return tuple(made.values())


def scores_of_merges(model: Model, library: str = "sentencepiece") -> list[float]:
    """Return scores under which its way of merging gives the model's ids, or raise InexactError."""
    pairs = model.ranked_pairs
    used = set(_native.last_pairs_by_merge(model.vocabulary.ordinary_tokens, pairs.merges, True))
    merges = tuple(merge for merge in pairs.merges if merge in used)
    scores = [-float(len(merges))] * len(model.vocabulary)
    for rank, merge in enumerate(merges):
        scores[model.id_of(merge)] = -float(rank)
    with suppress(UnsupportedError):
        if pairs_by_score(model, scores) == merges and not pairs.ignore_merges:
            return scores
    raise InexactError(f"{library} joins any two tokens that make a third, which its merges do not")


def read(file: Located) -> Model:
    proto = proto_in(file)
    _check_is_supported(proto)
    trainer = proto.trainer_spec
    is_unigram = trainer.model_type == trainer.UNIGRAM
    names: dict[str, int] = {}
    added: dict[str, Added] = {}
    scores = [piece.score if piece.type == TokenType.NORMAL else 0.0 for piece in proto.pieces]
    for token_id, piece in enumerate(proto.pieces):
        if piece.type == TokenType.UNUSED and not is_unigram:
            raise UnsupportedError(f"its token {piece.piece!r}, which merges make but which is marked as unused")
        if piece.type == TokenType.USER_DEFINED and is_unigram:  # There it only has a score that is hard to beat.
            names[piece.piece] = token_id
            scores[token_id] = 0.1 * (len(piece.piece.encode()) - 1)
        elif piece.type == TokenType.USER_DEFINED:
            added[piece.piece.replace(SPACE_MARKER, " ")] = Added(token_id, False, Matching(user_defined=True))
        elif piece.type in (TokenType.CONTROL, TokenType.UNKNOWN):
            added[piece.piece] = Added(token_id, True)
        elif piece.type != TokenType.UNUSED:
            names[piece.piece] = token_id
    model = named_bpe(names, (), added, _settings_of(proto), size=len(scores))
    if not trainer.byte_fallback:
        unknown_id = next(index for index, piece in enumerate(proto.pieces) if piece.type == TokenType.UNKNOWN)
        model = replace(model, vocabulary=replace(model.vocabulary, unknown_id=unknown_id))
    if is_unigram:
        vocabulary = replace(model.vocabulary, scores=tuple(scores))
        model = replace(model, vocabulary=vocabulary, rule=Likelihood(sums_floats=not has_exact_sums(vocabulary)))
    else:
        model = replace(model, rule=Rank(pairs_by_score(model, scores)))
    if b" " in model.vocabulary.ids or trainer.byte_fallback:  # Or unknown text could fuse over a space.
        model = with_harmless_cuts(model)
    named = {f"{role}_token": getattr(trainer, f"{role}_piece") for role in ("bos", "eos", "unk", "pad")}
    return checked_import(replace(model, roles=roles_with_start_token(named, model.vocabulary.specials.ids)))


def _settings_of(proto: Any) -> Settings:
    spec = proto.normalizer_spec
    prefix = Prefix.always if spec.add_dummy_prefix else Prefix.never
    normalizer = WITH_SPACE_MARKER[prefix] if spec.escape_whitespaces else None
    if spec.precompiled_charsmap or spec.remove_extra_whitespaces:
        record = {name: getattr(spec, name) for name in _NORMALIZER_FIELDS}
        normalizer = imported_normalizer([{"type": "SentencePiece", **record, "user_defined": symbols_in(proto)}])
    decoder = None
    if not proto.trainer_spec.byte_fallback or (normalizer and normalizer.is_lossy):
        decoder = "sentencepiece_once" if spec.add_dummy_prefix else "sentencepiece_plain"
        decoder = "sentencepiece" if spec.remove_extra_whitespaces else decoder
    return Settings("characters", pretokenizer=Pretokenizer.of("none"), normalizer=normalizer, decoder=decoder)


def symbols_in(proto: Any) -> list[str]:
    return [piece.piece for piece in proto.pieces if piece.type == TokenType.USER_DEFINED]


def proto_in(file: Located) -> Any:
    damaged = ValueError(f"{file.name} is not a whole SentencePiece model. Fetch it again.")
    processor = import_extra("sentencepiece", "sentencepiece").SentencePieceProcessor()
    messages = import_extra("sentencepiece.sentencepiece_model_pb2", "sentencepiece")
    protobuf = import_extra("google.protobuf.message", "sentencepiece")
    try:
        processor.LoadFromSerializedProto(file.data)  # Its own library checks it.
        proto = messages.ModelProto.FromString(file.data)  # This parser is the stricter one.
    except (RuntimeError, ValueError, OSError, protobuf.DecodeError):
        raise damaged from None
    # The settings come last, so a file that is cut off between two tokens still parses.
    if not proto.HasField("normalizer_spec") or not all(isinstance(piece.piece, str) for piece in proto.pieces):
        raise damaged
    return proto


def _check_is_supported(proto: Any) -> None:
    trainer = proto.trainer_spec
    spec = proto.normalizer_spec
    if trainer.model_type not in (trainer.BPE, trainer.UNIGRAM):
        raise UnsupportedError(f"its {trainer.ModelType.Name(trainer.model_type).title()} model")
    if trainer.treat_whitespace_as_suffix:
        raise UnsupportedError("its treat_whitespace_as_suffix")
    if proto.denormalizer_spec.precompiled_charsmap or trainer.unk_surface != type(trainer)().unk_surface:
        raise UnsupportedError("its denormalizer, or its own text for the unknown token")
    normalizes = any(getattr(spec, name) for name in _NORMALIZER_FIELDS)
    if not spec.escape_whitespaces and (normalizes or any(SPACE_MARKER in piece.piece for piece in proto.pieces)):
        raise UnsupportedError("its unescaped spaces")


def check(model: Model) -> None:
    _pieces_of(model)


def convert(model: Model) -> bytes:
    pieces = _pieces_of(model)
    proto = import_extra("sentencepiece.sentencepiece_model_pb2", "sentencepiece").ModelProto()
    for name, score, kind in pieces:
        proto.pieces.add(piece=name, score=score, type=kind)
    trainer = proto.trainer_spec
    trainer.model_type = trainer.UNIGRAM if isinstance(model.rule, Likelihood) else trainer.BPE
    trainer.vocab_size = len(pieces)
    trainer.byte_fallback = model.vocabulary.unknown_id is None
    texts = {role: getattr(model.roles, f"{role}_token") for role in ("bos", "eos", "pad")}
    texts["unk"] = next(name for name, _, kind in pieces if kind is TokenType.UNKNOWN)
    ids = {name: token_id for token_id, (name, _, _) in enumerate(pieces)}
    for role, text in texts.items():
        setattr(trainer, f"{role}_id", ids.get(text, -1))
        if text:
            setattr(trainer, f"{role}_piece", text)
    record = _record_of(model)
    spec = proto.normalizer_spec
    spec.name = "user_defined" if record.get("precompiled_charsmap") else "identity"
    spec.precompiled_charsmap = b64decode(record.get("precompiled_charsmap", ""))
    spec.add_dummy_prefix = record.get("add_dummy_prefix", model.settings.prefix is Prefix.always)
    spec.remove_extra_whitespaces = record.get("remove_extra_whitespaces", False)
    # Our own models keep their spaces, so that a marker in the text stays what it is.
    spec.escape_whitespaces = model.settings.has_space_marker
    return bytes(proto.SerializeToString())


def _record_of(model: Model) -> dict[str, Any]:
    match saved_form_of(model.settings.normalizer):
        case [{"type": "SentencePiece"} as record]:
            return record
        case None | "space_marker" | "space_prefix":
            return {}
    remedy = "Train it without one." if model.settings.normalizer is NFC else ""
    raise InexactError("sentencepiece has no normalizer that does just what its own does", remedy)


def _pieces_of(model: Model) -> list[tuple[str, float, TokenType]]:
    """Return each piece's name, score and type. After our ids come those that the file needs, and no text gets."""
    vocabulary = model.vocabulary
    if model.settings.units != "characters" or not isinstance(model.rule, Likelihood | MergingRule):
        raise InexactError("it is neither Unigram nor BPE on characters", _HOW_TO_TRAIN)
    symbols = set(_record_of(model).get("user_defined", ()))
    if not cuts_nothing_that_matters(model) or model.rule.cuts_at_spaces:
        raise InexactError("sentencepiece runs no pattern", _HOW_TO_TRAIN)
    scores = vocabulary.scores if isinstance(model.rule, Likelihood) else scores_of_merges(model)
    if isinstance(model.rule, Likelihood) and not (model.rule.sums_floats or has_exact_sums(vocabulary)):
        raise InexactError("sentencepiece would round the sums of its scores to 32 bits")
    if vocabulary.aliases or vocabulary.lacking_bytes:
        raise InexactError("it lacks some bytes, or finds tokens in a way that sentencepiece cannot")
    names = names_of(model)
    unknown_id = vocabulary.unknown_id
    if unknown_id is None:
        unknown_id = vocabulary.specials.ids.get(model.roles.unk_token or "")
    if unknown_id is not None and names[unknown_id] in (model.roles.bos_token, model.roles.eos_token):
        unknown_id = vocabulary.unknown_id
    pieces = []
    for token_id, (name, token) in enumerate(zip(names, vocabulary.tokens, strict=True)):
        kind = vocabulary.kinds.get(token_id, Kind.ORDINARY)
        if token == b"\0" and vocabulary.unknown_id is None and b"\0" not in vocabulary.fallback_ids:
            name = fallback_name(token)
        if "\0" in name or len(token) > LONGEST_TOKEN or (SPACE_MARKER.encode() in token and kind is Kind.ORDINARY):
            raise InexactError(f"sentencepiece cannot hold its token {name[:40]!r}", "Ban that character in training.")
        if kind is Kind.ADDED and not vocabulary.matching_of(token.decode()).user_defined:
            raise InexactError(f"sentencepiece would not find its added token {name!r} as it does")
        piece_type = TokenType.USER_DEFINED if name in symbols else TYPE_OF_KIND[kind]
        piece_type = TokenType.BYTE if fallback_byte(name) else piece_type
        score = scores[token_id] * (piece_type is TokenType.NORMAL)
        pieces.append((name, score, TokenType.UNKNOWN if token_id == unknown_id else piece_type))
    taken = {name for name, _, _ in pieces}
    if vocabulary.unknown_id is None:
        pieces += [(name, 0, TokenType.BYTE) for name in map(fallback_name, BYTES) if name not in taken]
    if unknown_id is None:
        candidates = ("<" * count + "unk>" for count in range(1, 99))
        pieces.append((next(name for name in candidates if name not in taken), 0, TokenType.UNKNOWN))
    return pieces
