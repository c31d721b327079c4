"""A model as the fields of its file. docs/formats.md describes them."""

import hashlib
from collections.abc import Callable
from dataclasses import astuple, fields, replace
from typing import Annotated, Any

import msgspec

from ..base.arguments import Record
from ..base.token_strings import token_bytes
from ..model.model import Model
from ..model.roles import Roles
from ..model.rule import MergingRule, Rule
from ..model.settings import SecondPhase, Settings
from ..model.vocabulary import Kind, Vocabulary
from ..rules import RULES
from ..scripts.collection import Scripts
from ..scripts.records import ScriptRecord, record_of, script_of
from ..text.normalizers import name_of, normalizer_of
from ..text.specials import Alias, Matching
from ..text.splitters import Pretokenizer, SplitterRecord

FORMAT = "complex_tokenization"
NEWEST_VERSION = 3

HandlerOf = Callable[[str], Any]  # From the name of a user's function or script to it.

_Id = Annotated[int, msgspec.Meta(ge=0)]
_Merge = Annotated[tuple[_Id, ...], msgspec.Meta(min_length=2)]
_NO_RULE_DATA: dict[str, Any] = {"merges": (), "ignore_merges": False}


class FunctionRecord(Record):
    function: str


class SuperBPERecord(Record):
    disconnected_merges: int | None
    whole_words: bool
    max_words: int


class SettingsRecord(Record):
    units: str | FunctionRecord
    merge_size: int
    connected: bool
    pretokenizer: list[SplitterRecord]
    tie_break: str
    superbpe: SuperBPERecord | None
    normalizer: str | None
    scripts: list[ScriptRecord]


class ModelRecord(Record, omit_defaults=True):
    """A field that came after version 1 has a default, and is left out while it has that value."""

    format: str
    version: Annotated[int, msgspec.Meta(ge=1, le=NEWEST_VERSION)]
    settings: SettingsRecord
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


def lowest_version(model: Model) -> int:
    """Return the first version that expresses the model, so that as many releases as possible can read it."""
    vocabulary = model.vocabulary
    normalizer = model.settings.normalizer
    return max(
        3 if model.required_ids else 1,
        3 if model.renames else 1,
        2 if vocabulary.scores or vocabulary.fallback_ids or vocabulary.matching or vocabulary.aliases else 1,
        normalizer.lowest_version if normalizer else 1,
        model.roles.lowest_version(),
        model.rule.lowest_version,
        model.settings.pretokenizer.lowest_version,
        *(record_of(script).lowest_version() for script in model.settings.scripts),
    )


def to_record(model: Model) -> ModelRecord:
    vocabulary = model.vocabulary
    specials = vocabulary.specials
    special_ids = {text: token_id for text, token_id in specials.ids.items() if text not in vocabulary.aliases}
    rule_data = {field.name: getattr(model.rule, field.name) for field in fields(model.rule)}
    return ModelRecord(
        format=FORMAT,
        version=lowest_version(model),
        settings=_settings_record(model.settings),
        rule=model.rule.name,
        trained=model.trained,
        transformers=model.roles,
        added_tokens=tuple(text for text in special_ids if text in specials.added),
        special_tokens=special_ids,
        alphabet=model.alphabet,
        parent_ids=_parent_ids_to_save(model),
        vocabulary=vocabulary.strings,
        fallback_ids=tuple(vocabulary.ids_of_kind(Kind.FALLBACK)),
        scores=vocabulary.scores,
        matching=dict(vocabulary.matching),
        aliases=dict(vocabulary.aliases),
        required_ids=model.required_ids,
        renames=model.renames,
        **(_NO_RULE_DATA | rule_data),
    )


def _parent_ids_to_save(model: Model) -> tuple[int, ...]:
    """If no id moved, a truncated model is the very model that a shorter training gives, and so is its file."""
    is_unmoved = model.parent_ids == tuple(range(len(model.parent_ids)))
    return () if is_unmoved and isinstance(model.rule, MergingRule) else model.parent_ids


def from_record(record: ModelRecord, units_handler_of: HandlerOf, script_handler_of: HandlerOf) -> Model:
    """Raise ValueError with the reason alone. The model is still to be checked."""
    model = Model(
        _settings_of(record.settings, units_handler_of, script_handler_of),
        _vocabulary_of(record),
        _rule_of(record),
        alphabet=record.alphabet,
        trained=record.trained,
        roles=record.transformers,
        parent_ids=record.parent_ids,
        required_ids=record.required_ids,
        renames=record.renames,
    )
    if lowest_version(model) > record.version:
        raise ValueError(f"it says version {record.version}, and holds what that version cannot")
    return model


def _settings_record(settings: Settings) -> SettingsRecord:
    second = settings.second_phase
    return SettingsRecord(
        units=settings.units if isinstance(settings.units, str) else FunctionRecord(settings.units_name),
        merge_size=settings.merge_size,
        connected=settings.connected,
        pretokenizer=settings.pretokenizer.records(),
        tie_break=settings.tie_break,
        superbpe=SuperBPERecord(second.start, second.whole_words, second.max_words) if second else None,
        normalizer=name_of(settings.normalizer),
        scripts=[record_of(script) for script in settings.scripts],
    )


def _settings_of(record: SettingsRecord, units_handler_of: HandlerOf, script_handler_of: HandlerOf) -> Settings:
    second = record.superbpe
    return Settings(
        units=record.units if isinstance(record.units, str) else units_handler_of(record.units.function),
        merge_size=record.merge_size,
        connected=record.connected,
        pretokenizer=Pretokenizer.of_records(record.pretokenizer),
        tie_break=record.tie_break,
        normalizer=normalizer_of(record.normalizer),
        second_phase=SecondPhase(second.disconnected_merges, second.whole_words, second.max_words) if second else None,
        scripts=Scripts(script_of(each, script_handler_of) for each in record.scripts),
    )


def _vocabulary_of(record: ModelRecord) -> Vocabulary:
    # Few strings have an escape, and the test is quicker than the call.
    tokens = [token_bytes(string) if "\\" in string else string.encode() for string in record.vocabulary]
    special_ids = record.special_tokens
    for text, token_id in special_ids.items():
        if not text or token_id >= len(tokens) or tokens[token_id] != text.encode():
            raise ValueError(f"the special token {text!r} is not in the vocabulary at id {token_id}")
    if not special_ids.keys() >= set(record.added_tokens):
        raise ValueError("an added token is not among the special ones")
    taken = set(special_ids.values())
    for token_id in record.fallback_ids:
        if token_id >= len(tokens) or len(tokens[token_id]) != 1 or token_id in taken:
            raise ValueError(f"id {token_id} cannot be a fallback byte")
    added_ids = [special_ids[text] for text in record.added_tokens]
    for text, alias in record.aliases.items():
        if not text or text in special_ids or not 0 <= alias.id < len(tokens) or not tokens[alias.id]:
            raise ValueError(f"{text!r} cannot be an alias of id {alias.id}")
    if not special_ids.keys() | record.aliases.keys() >= record.matching.keys():
        raise ValueError("it says how to find a text that is no special token")
    vocabulary = Vocabulary.of(tokens, special_ids.values(), added_ids, record.fallback_ids, record.scores)
    return replace(vocabulary, matching=record.matching, aliases=record.aliases)


def _rule_of(record: ModelRecord) -> Rule:
    if record.rule not in RULES:
        raise ValueError(f"its rule {record.rule[:40]!r} is none of {', '.join(RULES)}")
    rule = RULES[record.rule]
    own_fields = {field.name for field in fields(rule)}
    for name, nothing in _NO_RULE_DATA.items():
        if name not in own_fields and getattr(record, name) != nothing:
            raise ValueError(f"the {rule.name} rule has no {name}")
    return rule(**{name: getattr(record, name) for name in own_fields})


def content_digest(model: Model) -> str:
    """Cover all that can change an id."""
    settings = model.settings
    record = to_record(model)
    content = [
        settings.units_name,
        settings.merge_size,
        settings.connected,
        settings.pretokenizer.records(),
        settings.second_phase and astuple(settings.second_phase),
        name_of(settings.normalizer),
        [record_of(script) for script in settings.scripts],
        record.rule,
        record.ignore_merges,
        sorted(record.special_tokens.items()),
        record.alphabet,
        model.vocabulary.tokens,
        record.merges,
    ]
    if record.scores or record.fallback_ids:
        content += [record.scores, sorted(record.fallback_ids)]
    if record.matching or record.aliases:
        content += [record.matching, record.aliases]
    return hashlib.sha256(msgspec.json.encode(content, order="deterministic")).hexdigest()
