"""The model file: one JSON object, which is checked whole. docs/formats.md describes it."""

import codecs
import errno
import os
from collections.abc import Mapping
from dataclasses import astuple, fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..base import Record, StrPath, _native, token_bytes, token_string
from ..models import BYTES, Kind, MergingRule, Model, Roles, Rule, SecondPhase, Settings, Vocabulary
from ..rules import RULES
from ..scripts.collection import Scripts
from ..scripts.records import ScriptRecord, WrongHandlerError, record_of, script_of
from ..text import Alias, Matching, Pretokenizer, Records, SplitterRecord, normalizer_of, saved_form_of
from .lookalikes import FileKind, kind_of_data, kind_of_file

FORMAT = "complex_tokenization"
VERSION = 3
LARGEST_FILE = 1_000_000_000

Handlers = Mapping[str, Any]  # A user's functions and scripts, by name.

_Id = Annotated[int, msgspec.Meta(ge=0)]
_Merge = Annotated[tuple[_Id, ...], msgspec.Meta(min_length=2)]
# What a rule without these fields saves.
_RULE_DEFAULTS: dict[str, Any] = {"merges": (), "ignore_merges": False, "fuses_unknowns": True}
_RULE_DEFAULTS |= {"sums_floats": False, "cuts_at_spaces": False, "longest_word": 100}


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


class _Function(Record):
    function: str


class _SuperBPE(Record):
    disconnected_merges: int | None
    whole_words: bool
    max_words: int


class _Settings(Record, omit_defaults=True):
    units: str | _Function
    merge_size: int
    connected: bool
    pretokenizer: list[SplitterRecord]
    tie_break: str
    superbpe: _SuperBPE | None
    normalizer: str | Records | None
    scripts: list[ScriptRecord]
    decoder: str | None = None


class _File(Record, omit_defaults=True):
    """A field that came after version 1 has a default, so that older files open."""

    format: str
    version: Annotated[int, msgspec.Meta(ge=1)]
    settings: _Settings
    rule: str
    ignore_merges: bool
    trained: bool
    transformers: Roles
    added_tokens: tuple[str, ...]
    special_tokens: dict[str, _Id]
    alphabet: tuple[_Id, ...]
    parent_ids: tuple[_Id, ...]
    vocabulary: list[str]
    merges: tuple[_Merge, ...]
    fallback_ids: tuple[_Id, ...] = ()
    scores: tuple[float, ...] = ()
    matching: dict[str, Matching] = {}  # noqa: RUF012
    aliases: dict[str, Alias] = {}  # noqa: RUF012
    required_ids: tuple[_Id, ...] = ()
    renames: tuple[dict[str, str], ...] = ()
    unknown_id: _Id | None = None
    fuses_unknowns: bool = True
    sums_floats: bool = False
    cuts_at_spaces: bool = False
    longest_word: int = 100


def model_to_json(model: Model) -> bytes:
    """Write a field on each line."""
    values = msgspec.json.decode(msgspec.json.encode(_file_of(model)), type=dict[str, msgspec.Raw])
    lines = [b'"%s": %s' % (name.encode(), bytes(value)) for name, value in values.items()]
    data = b"{\n%s\n}\n" % b",\n".join(lines)
    if len(data) > LARGEST_FILE:  # It could never be loaded.
        raise ValueError(f"A model file may have at most {LARGEST_FILE:,} bytes. Train a smaller one, or truncate it.")
    return data


def content_digest(model: Model) -> str:
    """Cover all that can change an id. A job that was stopped is resumed only under the same digest."""
    settings = model.settings
    file = _file_of(model)
    content: list[Any] = [settings.units_name, settings.merge_size, settings.connected, file.settings.pretokenizer]
    content += [settings.second_phase and astuple(settings.second_phase), file.settings.normalizer]
    content += [file.settings.scripts, file.rule, file.ignore_merges, sorted(file.special_tokens.items())]
    content += [file.alphabet, model.vocabulary.tokens, file.merges]
    if file.scores or file.fallback_ids:
        content += [file.scores, sorted(file.fallback_ids)]
    if file.matching or file.aliases:
        content += [file.matching, file.aliases]
    if not model.rule.needs_every_byte and (file.unknown_id is not None or file.scores):
        content += [file.unknown_id, file.fuses_unknowns, file.sums_floats, file.cuts_at_spaces, file.longest_word]
    from hashlib import sha256  # Loading a model does without it, and so starts sooner.

    return sha256(msgspec.json.encode(content, order="deterministic")).hexdigest()


def _file_of(model: Model) -> _File:
    settings = model.settings
    vocabulary = model.vocabulary
    special_ids = {text: each for text, each in vocabulary.specials.ids.items() if text not in vocabulary.aliases}
    rule_fields = {field.name: getattr(model.rule, field.name) for field in fields(model.rule)}
    # If no id moved, a truncated model is the very model that a shorter training gives, and so is its file.
    is_unmoved = isinstance(model.rule, MergingRule) and model.parent_ids == tuple(range(len(model.parent_ids)))
    return _File(
        format=FORMAT,
        version=VERSION,
        settings=_Settings(
            units=settings.units if isinstance(settings.units, str) else _Function(settings.units_name),
            merge_size=settings.merge_size,
            connected=settings.connected,
            pretokenizer=settings.pretokenizer.records(),
            tie_break=settings.tie_break,
            superbpe=_SuperBPE(*astuple(settings.second_phase)) if settings.second_phase else None,
            normalizer=saved_form_of(settings.normalizer),
            scripts=[record_of(script) for script in settings.scripts],
            decoder=settings.decoder,
        ),
        rule=model.rule.name,
        trained=model.trained,
        transformers=model.roles,
        added_tokens=tuple(text for text in special_ids if text in vocabulary.specials.added),
        special_tokens=special_ids,
        alphabet=model.alphabet,
        parent_ids=() if is_unmoved else model.parent_ids,
        vocabulary=vocabulary.strings,
        fallback_ids=tuple(vocabulary.ids_of_kind(Kind.FALLBACK)),
        scores=vocabulary.scores,
        matching=dict(vocabulary.matching),
        aliases=dict(vocabulary.aliases),
        required_ids=model.required_ids,
        renames=model.renames,
        unknown_id=vocabulary.unknown_id,
        **(_RULE_DEFAULTS | rule_fields),
    )


def read_model(path: StrPath, handlers: Handlers) -> Model:
    if Path(path).is_dir():
        advice = "Is a folder. Pass a model file, or open the folder with Tokenizer.from_pretrained"
        raise IsADirectoryError(errno.EISDIR, advice, str(path))
    return model_from_json(json_in(Path(path)), path, handlers, handlers)


def json_in(path: Path) -> bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # A pipe has none.
        data = b"" if size > LARGEST_FILE else file.read(size or LARGEST_FILE + 1)
    if max(size, len(data)) > LARGEST_FILE:
        if kind_of_file(path) is FileKind.GGUF:  # It holds the weights too.
            raise FileKind.GGUF.refusal(path)
        raise ValueError(f"{path} is too large: a tokenizer's file may have at most {LARGEST_FILE:,} bytes.")
    return data.removeprefix(codecs.BOM_UTF8)


def is_model_json(data: bytes) -> bool:
    """A damaged one is too, so that loading it can say what is wrong."""
    try:
        return msgspec.json.decode(data, type=_Header).format == FORMAT
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def model_from_json(data: bytes, path: object, units_handlers: Handlers, script_handlers: Handlers) -> Model:
    _check_header(data, path)
    try:
        file = msgspec.json.decode(data, type=_File)
        settings = _settings_of(file.settings, units_handlers, script_handlers)
        model = Model(settings, _vocabulary_of(file), _rule_of(file), file.alphabet, file.trained, file.transformers)
        model = replace(model, parent_ids=file.parent_ids, required_ids=file.required_ids, renames=file.renames)
        return checked(model)
    except WrongHandlerError:
        raise
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}. Restore it, or train it again.") from None


def _check_header(data: bytes, path: object) -> None:
    problem = "is not a model file"
    try:
        header = msgspec.json.decode(data, type=_Header)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        header = _Header()
        problem += f", or is cut off or not saved as UTF-8 ({error})"
    if header.format != FORMAT:
        kind = kind_of_data(data)
        if kind not in (None, FileKind.MODEL):
            raise ValueError(f"{path} is not a model file. It is {kind.value}")
        raise ValueError(f"{path} {problem}. Pass a file that `ctok train`, `ctok import` or `Tokenizer.save` wrote.")
    if isinstance(header.version, int) and header.version > VERSION:
        problem = f"has format version {header.version}, and this release reads up to version {VERSION}"
        raise ValueError(f"{path} {problem}. Upgrade complex_tokenization.")


def _settings_of(saved: _Settings, units_handlers: Handlers, script_handlers: Handlers) -> Settings:
    return Settings(
        units=saved.units if isinstance(saved.units, str) else _handler(units_handlers, saved.units.function),
        merge_size=saved.merge_size,
        connected=saved.connected,
        pretokenizer=Pretokenizer.of(saved.pretokenizer),
        tie_break=saved.tie_break,
        normalizer=normalizer_of(saved.normalizer),
        decoder=saved.decoder,
        second_phase=SecondPhase(*msgspec.structs.astuple(saved.superbpe)) if saved.superbpe else None,
        scripts=Scripts(script_of(each, partial(_handler, script_handlers)) for each in saved.scripts),
    )


def _handler(handlers: Handlers, name: str) -> Any:
    if name not in handlers:
        problem = f"This model needs your own code, {name!r}, which a model file does not hold"
        raise WrongHandlerError(f"{problem}. In Python, pass it: Tokenizer.load(path, handlers={{{name!r}: ...}}).")
    return handlers[name]


def _vocabulary_of(file: _File) -> Vocabulary:
    # Few strings have an escape, and the test is quicker than the call.
    tokens = [token_bytes(string) if "\\" in string else string.encode() for string in file.vocabulary]
    special_ids = file.special_tokens
    for text, token_id in special_ids.items():
        if not text or token_id >= len(tokens) or tokens[token_id] != text.encode():
            raise ValueError(f"the special token {text!r} is not in the vocabulary at id {token_id}")
    if not special_ids.keys() >= set(file.added_tokens):
        raise ValueError("an added token is not among the special ones")
    taken = set(special_ids.values())
    for token_id in file.fallback_ids:
        if token_id >= len(tokens) or len(tokens[token_id]) != 1 or token_id in taken:
            raise ValueError(f"id {token_id} cannot be a fallback byte")
    for text, alias in file.aliases.items():
        if not text or text in special_ids or not 0 <= alias.id < len(tokens) or not tokens[alias.id]:
            raise ValueError(f"{text!r} cannot be an alias of id {alias.id}")
    if not special_ids.keys() | file.aliases.keys() >= file.matching.keys():
        raise ValueError("it says how to find a text that is no special token")
    added_ids = [special_ids[text] for text in file.added_tokens]
    vocabulary = Vocabulary.of(tokens, special_ids.values(), added_ids, file.fallback_ids)
    vocabulary = replace(vocabulary, scores=file.scores)
    return replace(vocabulary, matching=file.matching, aliases=file.aliases, unknown_id=file.unknown_id)


def _rule_of(file: _File) -> Rule:
    if file.rule not in RULES:
        raise ValueError(f"its rule {file.rule[:40]!r} is none of {', '.join(RULES)}")
    rule = RULES[file.rule]
    own_fields = {field.name: getattr(file, field.name) for field in fields(rule)}
    for name, default in _RULE_DEFAULTS.items():
        if name not in own_fields and getattr(file, name) != default:
            raise ValueError(f"the {rule.name} rule has no {name}")
    return rule(**own_fields)


def checked(model: Model) -> Model:
    """Check a model from any file. Raise ValueError with the reason alone."""
    _check_vocabulary(model)
    valid_count = _native.count_sound_merges(model.vocabulary.ordinary_tokens, model.merges)
    if valid_count < len(model.merges):
        merge = list(model.merges[valid_count])
        raise ValueError(f"merge {valid_count + 1}, {merge}, does not join ordinary tokens into one of the vocabulary")
    second_phase = model.settings.second_phase
    if second_phase and second_phase.start is None and model.trained:
        raise ValueError("a trained SuperBPE model needs disconnected_merges")
    for splitter in model.settings.pretokenizer.splitters:
        splitter.split("")  # Compiles it, so that a bad one is found now.
    model.rule.check(model)
    template = model.roles.post_processor
    if template and not template.is_valid(model.vocabulary.specials.ids.values()):
        raise ValueError("its post-processor names a text or a special token that there is not")
    return model


def _check_vocabulary(model: Model) -> None:
    vocabulary = model.vocabulary
    needs_every_byte = model.rule.needs_every_byte
    has_repeats = len(vocabulary.ids) + len(vocabulary.kinds) != len(vocabulary)
    if has_repeats or (needs_every_byte and vocabulary.ids_of_kind(Kind.UNUSED)):
        raise ValueError("the vocabulary has an empty or a repeated token")
    needed_bytes = BYTES if needs_every_byte else ()
    for token in (*needed_bytes, *model.settings.scripts.parts):
        if token not in vocabulary.ids:
            raise ValueError(f"the vocabulary lacks the {'part' if token[1:] else 'byte'} {token_string(token)!r}")
    if any(each >= len(vocabulary) or not vocabulary.tokens[each] for each in model.required_ids):
        raise ValueError("a required id has no token")
    if vocabulary.unknown_id is not None:
        is_special = vocabulary.unknown_id in vocabulary.ids_of_kind(Kind.SPECIAL, Kind.ADDED)
        if needs_every_byte or vocabulary.fallback_ids or not is_special:
            raise ValueError(f"id {vocabulary.unknown_id} cannot be the unknown token")
    if model.settings.decoder and (needs_every_byte or model.settings.units != "characters"):
        raise ValueError("only an imported model of characters has a decoder")
    if vocabulary.scores and len(vocabulary.scores) != len(vocabulary):
        raise ValueError("it has not one score for each token")
    tokens = vocabulary.ordinary_tokens
    for token_id in model.alphabet:
        is_character = token_id < len(tokens) and len(tokens[token_id].decode(errors="backslashreplace")) == 1
        if model.settings.units != "characters" or not is_character:
            raise ValueError(f"id {token_id} cannot be in the alphabet")
