"""The files beside a tokenizer, in which transformers keeps roles, templates and more tokens."""

import json
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from ..base import Prefix, import_extra, packaged_table
from ..models import TOKEN_ROLES, Kind, Model, Roles, chat_template_of
from ..rules import WordPiece
from ..storage.lookalikes import FileKind
from ..text import SPACE_MARKER, WITH_SPACE_MARKER, Alias, Pretokenizer
from ..text.lossy_steps import SCHEMES
from . import sources
from .dialects import Step
from .named_bpe import token_named
from .protocol import UnsupportedError, checked_import, with_tokens_around
from .sentencepiece import TokenType, proto_in, symbols_in
from .sources import CONFIGURATION_FILE, Folder, LocalFolder, Located, place_of
from .tokenizer_json.reading import DOUBLE_FIRST_SPACE, AddedToken, File, matching_of, model_of_file
from .tokenizer_json.writing import MARK_SPACES, isolating_as_transformers, metaspace

GENERIC = "TokenizersBackend"  # It runs a tokenizer.json as it is, and has no defaults.

_KNOWN = packaged_table("interop/transformers_classes.toml")
DEFAULTS = {name: each["defaults"] for name, each in _KNOWN["classes"].items() if "defaults" in each}
CLASSES = {model_type: str(name) for name, each in _KNOWN["classes"].items() for model_type in each.get("types", ())}
OVERRULING = _KNOWN["overruling_types"]
OVERRIDING_TYPES = tuple(_KNOWN["overriding_types"])


def _class_for(declared: str, model_type: str, has_own_code: bool, is_byte_level: bool) -> str:
    """Return the empty text if nothing tells."""
    declared = declared.removesuffix("Fast").replace("PreTrainedTokenizer", GENERIC)
    of_type = CLASSES.get(model_type, "")
    if not declared:
        return GENERIC if model_type == "llama" else of_type
    if has_own_code:
        return declared
    if of_type == GENERIC or model_type in OVERRULING:
        return of_type
    return GENERIC if declared == "LlamaTokenizer" and is_byte_level else declared


# transformers' own defaults, which a model need not keep.
PLAIN_SETTINGS: dict[str, Any] = {"chat_template": None, "model_max_length": None, **_KNOWN["plain_settings"]}
_EXTRA = "extra_special_tokens"
_OLD_EXTRA = "additional_special_tokens"

Fields = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    fields: Fields
    listed: list[AddedToken]  # In the order of their ids. Their flags overrule those of the tokenizer's own file.
    unlisted: list[AddedToken]  # From added_tokens.json, which overrules nothing.
    class_name: str = ""  # The one that AutoTokenizer would take.
    model_type: str = ""

    @property
    def by_role(self) -> dict[str, AddedToken]:
        """The usual roles, in the order in which transformers gives new ids, and then the model's own."""
        extra = self.fields.get(_EXTRA)
        own = {key: value for key, value in self.fields.items() if key.endswith("_token") and isinstance(value, str)}
        own |= self.fields.get("model_specific_special_tokens") or {}
        own |= extra if isinstance(extra, dict) else {}
        usual = {role: self.fields.get(role) for role in TOKEN_ROLES}
        return {role: _special(token) for role, token in (usual | own).items() if token}

    @property
    def extra(self) -> list[AddedToken]:
        extra = self.fields.get(_EXTRA)
        listed = extra if extra and not isinstance(extra, dict) else self.fields.get(_OLD_EXTRA)
        return list(map(_special, msgspec.convert(listed or [], list[Any])))

    def roles_over(self, model: Model, has_post_processor: bool) -> Roles:
        texts = {role: token.content for role, token in self.by_role.items()}
        fields = msgspec.to_builtins(model.roles)
        fields |= {role: texts.get(role) for role in TOKEN_ROLES if role in self.fields}
        if named := {role: text for role, text in texts.items() if role not in TOKEN_ROLES}:
            fields["named_tokens"] = named
        if self.extra:
            fields[_EXTRA] = [token.content for token in self.extra]
        for key, plain in PLAIN_SETTINGS.items():
            if self.fields.get(key) not in (None, ""):
                fields[key] = None if self.fields[key] == plain else self.fields[key]
        roles = msgspec.convert(fields, Roles)
        if has_post_processor or not self.fields.keys() & {"add_bos_token", "add_eos_token"}:
            return roles
        adds_bos, adds_eos = (bool(self.fields.get(key)) for key in ("add_bos_token", "add_eos_token"))
        return with_tokens_around(roles, model.vocabulary.specials.ids, adds_bos, adds_eos)


def with_side_files(model: Model, file: Located, folder: Folder) -> Model:
    """Lay what the side files say over the model, as transformers does."""
    is_tokenizer_json = file.kind is FileKind.TOKENIZER_JSON
    is_sentencepiece = file.kind is FileKind.SENTENCEPIECE
    is_lone = is_sentencepiece and not file.is_named and file.path.name == "tokenizer.model"
    try:
        configuration = _read_configuration(folder, is_tokenizer_json and model.settings.units != "characters")
        if is_sentencepiece and not (model.merges and model.is_lossless):
            if file.is_named or not (configuration.class_name or configuration.model_type):
                return model  # A class would number its pieces anew, so its tokens do not belong with these ids.
            model, is_tokenizer_json = _converted_by_transformers(folder), True
        # AutoTokenizer converts a folder's lone SentencePiece file, and we know how these classes do.
        elif is_lone and configuration.class_name in (GENERIC, "LlamaTokenizer", "GemmaTokenizer"):
            model, configuration = _as_converted(model, file, configuration)
        elif file.kind in (FileKind.TOKENIZER_JSON, FileKind.MODEL) and model.is_lossless:
            model = _with_configured_steps(model, configuration)
        model = _with_configured_tokens(model, configuration)
        roles = configuration.roles_over(model, has_post_processor=is_tokenizer_json or file.kind is FileKind.WORDPIECE)
    except msgspec.ValidationError as error:
        raise _damaged(folder, CONFIGURATION_FILE, error) from None
    return checked_import(replace(model, roles=roles))


def read_wordpiece(file: Located) -> Model:
    """Read a vocab.txt as transformers does for BERT. Only the configuration beside it says how to treat case."""
    folder = file.folder or LocalFolder(file.path.parent)
    configuration = _read_configuration(folder, is_byte_level=False)
    if configuration.class_name not in ("", "BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"):
        raise UnsupportedError(f"its {configuration.class_name}, which reads a vocab.txt in a way of its own")
    defaults = DEFAULTS["BertTokenizer"]
    fields = defaults | configuration.fields
    lines = (_text(folder, file.path.name) or "").removesuffix("\n").split("\n")
    names = {name: token_id for token_id, name in enumerate(lines)}
    roles = {role: _special(fields[role]).content for role in defaults if role in TOKEN_ROLES}
    if lacking := [text for text in roles.values() if text not in names]:
        raise ValueError(f"{file.name} lacks {lacking[0]}, so it is not a whole vocabulary of BERT. Fetch it again.")
    has_capitals = any(name != name.lower() and not name.startswith(("[", "<")) for name in names)
    if "do_lower_case" not in fields and has_capitals:
        problem = f"{file.name} has capitals, and nothing says whether to keep those of a text"
        raise ValueError(f'{problem}. Put a {CONFIGURATION_FILE} with {{"do_lower_case": false}} beside it.')
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": fields.get("tokenize_chinese_chars", True),
        "strip_accents": fields.get("strip_accents"),
        "lowercase": fields.get("do_lower_case", True),
    }
    around = {role: [roles[f"{role}_token"], names[roles[f"{role}_token"]]] for role in ("cls", "sep")}
    wordpiece = {"type": "WordPiece", "vocab": names, "unk_token": roles["unk_token"]}
    added = [AddedToken(text, special=True) for text in roles.values()]
    framing = {"type": "BertProcessing", **around}
    model = model_of_file(File(wordpiece, added, normalizer, {"type": "BertPreTokenizer"}, post_processor=framing))
    return replace(model, roles=model.roles.overlaid(msgspec.convert(defaults | roles, Roles)))


def _converted_by_transformers(folder: Folder) -> Model:
    """Each class numbers SentencePiece's pieces in its own way, as XLM-R's does by adding one."""
    transformers = import_extra("transformers", "transformers")
    place = place_of(folder)
    try:
        loaded = transformers.AutoTokenizer.from_pretrained(place.pop("name"), trust_remote_code=False, **place)
        converted = loaded.backend_tokenizer.to_str()
    except Exception as error:  # Each class fails in its own way, and some have no backend.
        problem = f"transformers makes no tokenizer.json of {folder} ({' '.join(str(error).split())[:200]})"
        raise ValueError(f"{problem}. For sentencepiece's own ids, name its file.") from None
    return model_of_file(msgspec.json.decode(converted, type=File))


def _read_configuration(folder: Folder, is_byte_level: bool) -> Configuration:
    fields = json_of(folder, CONFIGURATION_FILE, Fields)
    msgspec.convert(fields.get("model_specific_special_tokens"), Fields | None)
    if isinstance(fields.get("chat_template"), dict):
        fields["chat_template"] = chat_template_of(fields["chat_template"])
    if templates := _chat_templates(folder):
        fields["chat_template"] = chat_template_of(templates)
    of_model = model_configuration(folder)
    model_type = of_model.model_type or ""
    declared = str(fields.get("tokenizer_class") or of_model.tokenizer_class or "")
    class_name = _class_for(declared, model_type, bool(fields.get("auto_map")), is_byte_level)
    defaults = DEFAULTS.get(class_name, {})
    if "added_tokens_decoder" in fields:
        by_id = msgspec.convert(fields["added_tokens_decoder"], dict[int, AddedToken], str_keys=True)
        listed = [by_id[token_id] for token_id in sorted(by_id)]
        return Configuration(defaults | fields, listed, [], class_name, model_type)
    old_roles = json_of(folder, sources.ROLES_FILE, Fields)
    if fields.get(_OLD_EXTRA):
        old_roles.pop(_OLD_EXTRA, None)
    roles = Configuration(defaults | fields | old_roles, [], [])
    special = {token.content for token in (*roles.by_role.values(), *roles.extra)}
    ids = json_of(folder, sources.ADDED_TOKENS_FILE, dict[str, int])
    texts = sorted(filter(None, ids), key=ids.__getitem__)
    unlisted = [AddedToken(text, special=text in special, normalized=text not in special) for text in texts]
    return Configuration(roles.fields, [], unlisted, class_name, model_type)


def _special(token: object) -> AddedToken:
    fields = token if isinstance(token, dict) else {"content": token}
    return msgspec.convert(fields | {"special": True}, AddedToken)


class ModelConfiguration(msgspec.Struct):
    model_type: str | None = None
    tokenizer_class: str | None = None


def model_configuration(folder: Folder) -> ModelConfiguration:
    configuration: ModelConfiguration = json_of(folder, "config.json", ModelConfiguration)
    return configuration


def _chat_templates(folder: Folder) -> dict[str, str]:
    names = [name for name in folder.names_in(sources.CHAT_TEMPLATES_FOLDER) if name.endswith(".jinja")]
    paths = {name.removesuffix(".jinja"): f"{sources.CHAT_TEMPLATES_FOLDER}/{name}" for name in names}
    texts = {name: _text(folder, file) for name, file in {"default": sources.CHAT_TEMPLATE_FILE, **paths}.items()}
    return {name: text for name, text in texts.items() if text}


def json_of(folder: Folder, name: str, type: Any) -> Any:
    """Python's own reader takes what transformers writes, such as Infinity."""
    try:
        value = json.loads(_text(folder, name) or "{}")
        json.dumps(value, ensure_ascii=False).encode()  # It also takes lone surrogates, which no file of ours can hold.
        return msgspec.convert(value, type)
    except (json.JSONDecodeError, UnicodeError, msgspec.ValidationError, RecursionError) as error:
        raise _damaged(folder, name, error) from None


def _text(folder: Folder, name: str) -> str | None:
    path = folder.file(name)
    try:
        return path.read_text(encoding="utf-8-sig") if path else None
    except UnicodeError as error:
        raise _damaged(folder, name, error) from None


def _damaged(folder: Folder, name: str, error: Exception) -> ValueError:
    return ValueError(f"The {name} of {folder} cannot be read ({error}). Mend it, or remove it to go on without it.")


def _with_configured_tokens(model: Model, configuration: Configuration) -> Model:
    """As in tokenizers, a token has the id of its name in the vocabulary, or else the next."""
    vocabulary = model.vocabulary
    tokens = _tokens_to_set(model, configuration)
    aliases = dict(vocabulary.aliases)
    for text, token in tokens.items():
        name = f" {text}" if isinstance(model.rule, WordPiece) else text
        ordinary_id = vocabulary.ids.get(token_named(name, model.settings) or b"")
        if ordinary_id is not None and text not in vocabulary.specials.ids:
            aliases[text] = Alias(ordinary_id, token.special)
    vocabulary = replace(vocabulary, aliases=aliases).with_special_tokens(list(tokens), Kind.ADDED)
    vocabulary = vocabulary.with_special_tokens(text for text, token in tokens.items() if token.special)
    matching = {text: matching_of(token, model.settings) for text, token in tokens.items()}
    return replace(model, vocabulary=vocabulary.with_matching(matching))


def _tokens_to_set(model: Model, configuration: Configuration) -> dict[str, AddedToken]:
    vocabulary = model.vocabulary
    tokens = {token.content: token for token in configuration.listed}
    for token in (*configuration.unlisted, *configuration.by_role.values(), *configuration.extra):
        if token.content not in vocabulary.specials.ids:
            tokens.setdefault(token.content, token)
    # SentencePiece finds these in a way that no flag can say.
    user_defined = {text for text, matching in vocabulary.matching.items() if matching.user_defined}
    return {text: token for text, token in tokens.items() if text.replace(SPACE_MARKER, " ") not in user_defined}


_LLAMA_CLASSES = ("LlamaTokenizer", "CodeLlamaTokenizer")
_MISTRAL_TYPES = ("", "mistral", "mistral3", "ministral", "ministral3", "pixtral", "voxtral")


def _with_configured_steps(model: Model, configuration: Configuration) -> Model:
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
    raise UnsupportedError(f"the add_prefix_space of its {CONFIGURATION_FILE}, which changes text. Set that to false")


def _scheme_of_llama(configuration: Configuration) -> str:
    if configuration.fields.get("add_prefix_space") is False:
        return "never"
    return "always" if configuration.fields.get("legacy") else "first"


def _as_converted(model: Model, file: Located, configuration: Configuration) -> tuple[Model, Configuration]:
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
    normal = [piece for piece in proto.pieces if piece.type == TokenType.NORMAL]
    by_score = [piece.piece for piece in sorted(normal, key=lambda piece: -piece.score)]
    symbols = symbols_in(proto)
    normalizers: list[Step] = [MARK_SPACES]
    steps = [isolating_as_transformers(symbols)] if symbols else []
    if proto.normalizer_spec.add_dummy_prefix:
        is_legacy = configuration.fields.get("legacy", True)
        normalizers += [DOUBLE_FIRST_SPACE] if is_legacy else []
        steps.insert(0, metaspace("always" if is_legacy else "first"))
    added = _added_tokens(proto, (TokenType.CONTROL, TokenType.UNKNOWN))
    added += [AddedToken(token.content, token.special) for token in configuration.listed if token.content in symbols]
    normalizer = {"type": "Sequence", "normalizers": normalizers}
    pre_tokenizer = {"type": "Sequence", "pretokenizers": steps}
    return File(_bpe(proto, by_score) | {"ignore_merges": bool(symbols)}, added, normalizer, pre_tokenizer)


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
    scheme = _scheme_of_llama(configuration) if configuration.class_name in _LLAMA_CLASSES else "never"
    bpe = _bpe(proto, [piece.piece for piece in proto.pieces if piece.type != TokenType.BYTE])
    added = _added_tokens(proto, (TokenType.CONTROL, TokenType.UNKNOWN, TokenType.USER_DEFINED))
    return File(bpe, added, pre_tokenizer=metaspace(scheme))


def _added_tokens(proto: Any, types: tuple[TokenType, ...]) -> list[AddedToken]:
    pieces = (each for each in proto.pieces if each.type in types)
    return [AddedToken(each.piece, special=each.type != TokenType.USER_DEFINED) for each in pieces]


def _bpe(proto: Any, in_order: list[str]) -> dict[str, Any]:
    """Any two of these tokens that make a third are a merge."""
    known = set(in_order)
    pairs = ((token[:cut], token[cut:]) for token in in_order for cut in range(1, len(token)))
    merges = [pair for pair in pairs if known.issuperset(pair)]
    vocab = {piece.piece: token_id for token_id, piece in enumerate(proto.pieces)}
    return {"type": "BPE", "vocab": vocab, "merges": merges, "byte_fallback": True}
