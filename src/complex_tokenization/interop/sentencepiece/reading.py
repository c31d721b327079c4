"""Reading a SentencePiece model."""

from dataclasses import replace
from typing import Any

from ...base.extras import import_extra
from ...model.model import Model
from ...text.normalizers import SPACE_MARKER
from ...text.specials import Matching
from ..default_roles import roles_with_start_token
from ..named_bpe import Added, sound
from ..protocol import ReadOptions, UnsupportedError, loses_text
from ..sources import Located
from .scored import scored_bpe


def read(file: Located, options: ReadOptions) -> Model:
    proto = proto_in(file)
    _check_keeps_text(proto)
    _check_plain_bpe(proto)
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
    return sound(replace(model, roles=roles_with_start_token(named, model.vocabulary.specials.ids)))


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


def _check_keeps_text(proto: Any) -> None:
    normalizer = proto.normalizer_spec
    if normalizer.precompiled_charsmap:
        raise loses_text(f"its {normalizer.name} normalizer", "XLM-R, T5 and NLLB")
    if normalizer.remove_extra_whitespaces:
        raise loses_text("its remove_extra_whitespaces")
    if not proto.trainer_spec.byte_fallback:
        raise loses_text("its lack of byte fallback")


def _check_plain_bpe(proto: Any) -> None:
    trainer = proto.trainer_spec
    if trainer.model_type != trainer.BPE:
        raise UnsupportedError(f"its {trainer.ModelType.Name(trainer.model_type).title()} model")
    if trainer.treat_whitespace_as_suffix:
        raise UnsupportedError("its treat_whitespace_as_suffix")
    if not proto.normalizer_spec.escape_whitespaces or proto.denormalizer_spec.precompiled_charsmap:
        raise UnsupportedError("its unescaped spaces, or its denormalizer")
