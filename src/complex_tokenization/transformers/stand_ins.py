"""Standing in for a tokenizer of transformers: taking its model and settings, and saving them as standard files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from ..base import import_extra, packaged_table
from ..interop.protocol import UnsupportedError
from ..interop.sources import CONFIGURATION_FILE, MODEL_FILE, TOKENIZER_FILE, tokenizer_files_in
from ..interop.tokenizer_json.reading import File, model_of_file
from ..interop.transformers_folder import write_folder
from ..models import TOKEN_ROLES, Model, Roles, chat_template_of

_transformers = import_extra("transformers", "transformers")

_KNOWN = packaged_table("interop/transformers_classes.toml")
_ROLE_SETTINGS = ("padding_side", "truncation_side", "clean_up_tokenization_spaces", "model_input_names")
_NO_LIMIT = 10**20  # transformers takes a model_max_length over this for none.


def has_own_model_file(source: Any, options: dict[str, Any]) -> bool:
    if Path(source).is_file():
        return True
    hub_options = {name: options[name] for name in _KNOWN["hub_options"] if name in options}
    find = _transformers.utils.cached_file
    return find(source, MODEL_FILE, _raise_exceptions_for_missing_entries=False, **hub_options) is not None


def model_of_backend(loaded: Any) -> Model:
    """A class may build its own steps on a file's vocabulary, so only the loaded backend tells what it does."""
    name = type(loaded).__name__
    remedy = "Keep using it as it is"
    plain = _transformers.PreTrainedTokenizerFast
    if not isinstance(loaded, _transformers.PreTrainedTokenizerBase):
        raise TypeError(f"from_tokenizer takes a tokenizer of transformers, such as AutoTokenizer gives, not {name}.")
    if not isinstance(loaded, plain):
        raise ValueError(f"{name} has no backend of tokenizers, so nothing tells what it does. {remedy}.")
    for method in _KNOWN["telling_methods"]:
        if getattr(type(loaded), method, None) is not getattr(plain, method, None):
            raise ValueError(f"{name} has a {method} of its own, which a stand-in would lack. {remedy}.")
    try:
        return model_of_file(msgspec.json.decode(loaded.backend_tokenizer.to_str(), type=File))
    except UnsupportedError as error:
        raise ValueError(f"There is no stand-in for this {name}, because of {error}. {remedy}.") from None


def settings_of(loaded: Any) -> dict[str, Any]:
    names = ("model_max_length", *_ROLE_SETTINGS, *_KNOWN["other_settings"], "chat_template", "name_or_path")
    settings = {name: getattr(loaded, name) for name in names if hasattr(loaded, name)}
    settings |= loaded.special_tokens_map
    return settings | {"extra_special_tokens": list(map(str, loaded.extra_special_tokens))}


def save_standard_files(tokenizer: Any, model: Model, folder: Path, force: bool) -> tuple[str, ...]:
    settings = settings_of(tokenizer)
    tokens = tokenizer.special_tokens_map
    templates = tokenizer.chat_template
    roles = Roles(
        **{role: tokens.get(role) for role in TOKEN_ROLES},
        **{name: settings[name] for name in _ROLE_SETTINGS},
        model_max_length=tokenizer.model_max_length if tokenizer.model_max_length < _NO_LIMIT else None,
        named_tokens={role: text for role, text in tokens.items() if role not in TOKEN_ROLES} or None,
        extra_special_tokens=settings["extra_special_tokens"] or None,
        chat_template=chat_template_of(templates) if isinstance(templates, dict) else templates,
        post_processor=model.roles.post_processor,
        trimming=model.roles.trimming,
    )
    more = {name: settings[name] for name in _KNOWN["other_settings"] if settings.get(name)}
    # As with transformers' own saving, a folder that has a tokenizer.json may have the same in older files.
    is_resaved = (folder / TOKENIZER_FILE).exists() and folder.resolve() == Path(tokenizer.name_or_path).resolve()
    write_folder(replace(model, roles=roles), folder, tokenizer.add_prefix_space or None, force or is_resaved, more)
    return tuple(map(str, [folder / CONFIGURATION_FILE, *tokenizer_files_in(folder)]))
