"""Reading the side files into one configuration."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from ...model.model import Model
from ...model.roles import TOKEN_ROLES, Roles, chat_template_of
from ..default_roles import with_tokens_around
from ..folders import (
    ADDED_TOKENS_FILE,
    CHAT_TEMPLATE_FILE,
    CHAT_TEMPLATES_FOLDER,
    CONFIGURATION_FILE,
    ROLES_FILE,
    Folder,
)
from ..tokenizer_json.records import AddedToken
from .class_defaults import class_for, defaults_of

# transformers' own defaults, which a model need not keep.
PLAIN_SETTINGS: dict[str, Any] = {
    "chat_template": None,
    "model_max_length": None,
    "padding_side": "right",
    "truncation_side": "right",
    "clean_up_tokenization_spaces": False,
    "model_input_names": ["input_ids", "attention_mask"],
}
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


def read_configuration(folder: Folder, is_byte_level: bool) -> Configuration:
    fields = json_of(folder, CONFIGURATION_FILE, Fields)
    msgspec.convert(fields.get("model_specific_special_tokens"), Fields | None)
    if isinstance(fields.get("chat_template"), dict):
        fields["chat_template"] = chat_template_of(fields["chat_template"])
    if templates := _chat_templates(folder):
        fields["chat_template"] = chat_template_of(templates)
    of_model = model_configuration(folder)
    model_type = of_model.model_type or ""
    declared = str(fields.get("tokenizer_class") or of_model.tokenizer_class or "")
    class_name = class_for(declared, model_type, bool(fields.get("auto_map")), is_byte_level)
    defaults = defaults_of(class_name)
    if "added_tokens_decoder" in fields:
        by_id = msgspec.convert(fields["added_tokens_decoder"], dict[int, AddedToken], str_keys=True)
        listed = [by_id[token_id] for token_id in sorted(by_id)]
        return Configuration(defaults | fields, listed, [], class_name, model_type)
    old_roles = json_of(folder, ROLES_FILE, Fields)
    if fields.get(_OLD_EXTRA):
        old_roles.pop(_OLD_EXTRA, None)
    roles = Configuration(defaults | fields | old_roles, [], [])
    special = {token.content for token in (*roles.by_role.values(), *roles.extra)}
    ids = json_of(folder, ADDED_TOKENS_FILE, dict[str, int])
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
    names = [name for name in folder.names_in(CHAT_TEMPLATES_FOLDER) if name.endswith(".jinja")]
    files = {name.removesuffix(".jinja"): f"{CHAT_TEMPLATES_FOLDER}/{name}" for name in names}
    texts = {name: _text(folder, file) for name, file in {"default": CHAT_TEMPLATE_FILE, **files}.items()}
    return {name: text for name, text in texts.items() if text}


def json_of(folder: Folder, name: str, type: Any) -> Any:
    """Python's own reader takes what transformers writes, such as Infinity."""
    try:
        value = json.loads(_text(folder, name) or "{}")
        json.dumps(value, ensure_ascii=False).encode()  # It also takes lone surrogates, which no file of ours can hold.
        return msgspec.convert(value, type)
    except (json.JSONDecodeError, UnicodeError, msgspec.ValidationError, RecursionError) as error:
        raise damaged(folder, name, error) from None


def _text(folder: Folder, name: str) -> str | None:
    path = folder.file(name)
    try:
        return path.read_text(encoding="utf-8-sig") if path else None
    except UnicodeError as error:
        raise damaged(folder, name, error) from None


def damaged(folder: Folder, name: str, error: Exception) -> ValueError:
    return ValueError(f"The {name} of {folder} cannot be read ({error}). Mend it, or remove it to go on without it.")
