"""What the side files change about how text is cut and merged."""

from dataclasses import replace
from typing import Any

import msgspec

from ..._native import Prefix
from ...model.model import Model
from ...storage.lookalikes import FileKind
from ...text.normalizers import SPACE_MARKER, WITH_SPACE_MARKER
from ...text.splitters import Pretokenizer
from ..dialects import Step
from ..folders import CONFIGURATION_FILE
from ..protocol import UnsupportedError
from ..sentencepiece.reading import proto_in
from ..sources import Located
from ..tokenizer_json.reading import model_of_file
from ..tokenizer_json.records import AddedToken, File
from ..tokenizer_json.steps import DOUBLE_FIRST_SPACE, MARK_SPACES, SCHEMES
from ..tokenizer_json.user_defined import isolating_as_transformers
from .class_defaults import GENERIC
from .configuration import Configuration

_LLAMA_CLASSES = ("LlamaTokenizer", "CodeLlamaTokenizer")
_MISTRAL_TYPES = ("", "mistral", "mistral3", "ministral", "ministral3", "pixtral", "voxtral")


def with_configured_steps(model: Model, configuration: Configuration) -> Model:
    """A tokenizer.json decides, but for the two options that say that it is not to be run as it is."""
    fields = configuration.fields
    is_byte_level = model.settings.units != "characters"
    if fields.get("fix_mistral_regex") and is_byte_level and configuration.model_type in _MISTRAL_TYPES:
        model = model.with_settings(pretokenizer=Pretokenizer.of("tekken"))
    wants_prefix = fields.get("add_prefix_space")
    has_prefix = model.settings.prefix is not Prefix.never
    if wants_prefix in (None, has_prefix) or configuration.class_name in (GENERIC, "GemmaTokenizer"):
        return model
    if configuration.class_name in _LLAMA_CLASSES and model.settings.has_space_marker:
        return model.with_settings(normalizer=WITH_SPACE_MARKER[SCHEMES[_scheme_of_llama(configuration)]])
    if has_prefix:
        return model
    raise UnsupportedError(
        f"the add_prefix_space of its {CONFIGURATION_FILE}, which changes the text. Set that to false to go on "
        "without the space"
    )


def _scheme_of_llama(configuration: Configuration) -> str:
    if configuration.fields.get("add_prefix_space") is False:
        return "never"
    return "always" if configuration.fields.get("legacy") else "first"


def is_converted(file: Located, configuration: Configuration) -> bool:
    """Whether a folder has only a SentencePiece file, which AutoTokenizer would convert in a way that we know."""
    is_known = configuration.class_name in (GENERIC, "LlamaTokenizer", "GemmaTokenizer")
    is_found = not file.is_named and file.path.name == "tokenizer.model"
    return is_known and is_found and file.kind is FileKind.SENTENCEPIECE


def as_converted(model: Model, file: Located, configuration: Configuration) -> tuple[Model, Configuration]:
    """Read the tokenizer.json that transformers would make of the file. `model` is what sentencepiece makes of it."""
    proto = proto_in(file)
    if configuration.class_name == GENERIC:
        converted = _by_the_generic_class(proto, configuration)
        if proto.normalizer_spec.add_dummy_prefix:
            listed = [msgspec.structs.replace(token, normalized=False) for token in configuration.listed]
            configuration = replace(configuration, listed=listed)
    else:
        converted = _by_its_own_class(proto, configuration)
    roles = msgspec.structs.replace(model.roles, post_processor=None)  # Only add_bos_token adds one there.
    return replace(model_of_file(converted), roles=roles), configuration


def _by_the_generic_class(proto: Any, configuration: Configuration) -> File:
    """It merges by score, and sets the user-defined symbols apart after the first space is added."""
    _rename_placeholders(proto, configuration)
    kinds = proto.SentencePiece
    normal = [piece for piece in proto.pieces if piece.type == kinds.NORMAL]
    by_score = [piece.piece for piece in sorted(normal, key=lambda piece: -piece.score)]
    symbols = [piece.piece for piece in proto.pieces if piece.type == kinds.USER_DEFINED]
    normalizers: list[Step] = [MARK_SPACES]
    steps = [isolating_as_transformers(symbols)] if symbols else []
    if proto.normalizer_spec.add_dummy_prefix:
        is_legacy = configuration.fields.get("legacy", True)
        normalizers += [DOUBLE_FIRST_SPACE] if is_legacy else []
        steps.insert(0, _metaspace("always" if is_legacy else "first"))
    added = _added_tokens(proto, (kinds.CONTROL, kinds.UNKNOWN))
    added += [AddedToken(token.content, token.special) for token in configuration.listed if token.content in symbols]
    return File(
        model=_bpe(proto, by_score) | {"ignore_merges": bool(symbols)},
        added_tokens=added,
        normalizer={"type": "Sequence", "normalizers": normalizers},
        pre_tokenizer={"type": "Sequence", "pretokenizers": steps},
    )


def _rename_placeholders(proto: Any, configuration: Configuration) -> None:
    """The configuration may give a piece another text, unless a piece that stays has that."""
    listed = configuration.fields.get("added_tokens_decoder", {})
    texts = {int(token_id): token["content"] for token_id, token in listed.items()}
    kept = {piece.piece for token_id, piece in enumerate(proto.pieces) if token_id not in texts}
    for token_id, text in texts.items():
        if 0 <= token_id < len(proto.pieces) and text not in kept:
            proto.pieces[token_id].piece = text


def _by_its_own_class(proto: Any, configuration: Configuration) -> File:
    """These merge by id, and take the user-defined symbols for added tokens."""
    kinds = proto.SentencePiece
    scheme = _scheme_of_llama(configuration) if configuration.class_name in _LLAMA_CLASSES else "never"
    return File(
        model=_bpe(proto, [piece.piece for piece in proto.pieces if piece.type != kinds.BYTE]),
        added_tokens=_added_tokens(proto, (kinds.CONTROL, kinds.UNKNOWN, kinds.USER_DEFINED)),
        pre_tokenizer=_metaspace(scheme),
    )


def _metaspace(scheme: str) -> Step:
    return {"type": "Metaspace", "replacement": SPACE_MARKER, "prepend_scheme": scheme, "split": False}


def _added_tokens(proto: Any, kinds: tuple[int, ...]) -> list[AddedToken]:
    user_defined = proto.SentencePiece.USER_DEFINED
    return [AddedToken(each.piece, special=each.type != user_defined) for each in proto.pieces if each.type in kinds]


def _bpe(proto: Any, in_order: list[str]) -> dict[str, Any]:
    """Any two of these tokens that make a third are a merge."""
    known = set(in_order)
    pairs = ((token[:cut], token[cut:]) for token in in_order for cut in range(1, len(token)))
    merges = [pair for pair in pairs if known.issuperset(pair)]
    vocab = {piece.piece: token_id for token_id, piece in enumerate(proto.pieces)}
    return {"type": "BPE", "vocab": vocab, "merges": merges, "byte_fallback": True}
