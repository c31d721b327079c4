"""The files beside a tokenizer's own, where transformers keeps the roles of tokens and the chat template."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import msgspec

from ..model.roles import TOKEN_ROLES, Roles
from .finding import TOKENIZER_FILE, locate
from .protocol import Source

CONFIGURATION_FILE = "tokenizer_config.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"

Configuration = dict[str, Any]  # As transformers wrote it, with all that we do not keep.


def read_configuration(source: Source) -> Configuration:
    path = Path(source)
    if path.is_file() and path.name != TOKENIZER_FILE:  # What lies beside it is not its own.
        return {}
    text = _optional_text(source, CONFIGURATION_FILE)
    try:
        configuration = msgspec.json.decode(text or "{}", type=Configuration)
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged(source, CONFIGURATION_FILE, error) from None
    chat_template = _optional_text(source, CHAT_TEMPLATE_FILE)
    if chat_template:
        configuration["chat_template"] = chat_template
    return configuration


def configured_roles(roles: Roles, configuration: Configuration, specials: Container[str]) -> Roles:
    """Lay the configuration's roles over these. A value of the wrong type raises msgspec.ValidationError."""
    fields = msgspec.to_builtins(roles)
    for role in TOKEN_ROLES:
        token = configuration.get(role)
        text: Any = token.get("content") if isinstance(token, dict) else token
        if text in specials:
            fields[role] = text
    for key in ("chat_template", "model_max_length"):
        if configuration.get(key):
            fields[key] = configuration[key]
    return msgspec.convert(fields, Roles)


def _optional_text(source: Source, name: str) -> str | None:
    try:
        return locate(source, name).read_text(encoding="utf-8-sig")
    except OSError:
        return None
    except UnicodeError as error:
        raise damaged(source, name, error) from None


def damaged(source: Source, name: str, error: Exception) -> ValueError:
    return ValueError(f"The {name} of {source} cannot be read ({error}). Mend it, or remove it to import without it.")
