"""Writing a folder: standard files where they are exact, and otherwise our own class."""

import errno
import json
from pathlib import Path

import msgspec

from ..._native import Prefix
from ...base.atomic import replacing
from ...base.inexact import InexactError
from ...model.model import Model
from ...model.roles import Roles
from ...storage.model_file import model_to_json
from ..folders import CHAT_TEMPLATE_FILE, CONFIGURATION_FILE, MODEL_FILE, ROLES_FILE, TOKENIZER_FILE
from ..side_files.configuration import PLAIN_SETTINGS, Fields
from ..targets import check_replaceable
from ..tokenizer_json import TOKENIZER_JSON
from ..tokenizer_json.writing import to_tokenizer_json
from .own_pipeline import guards_for
from .shims import OWN_CLASS, OWN_SHIM, SHIM_FILE, STANDARD_SHIM, auto_map
from .stale_files import stale_files


def write_folder(model: Model, folder: Path, add_prefix_space: bool | None = None, force: bool = False) -> bool:
    """Return whether the files are the standard ones."""
    if add_prefix_space is False and model.settings.prefix is not Prefix.never:
        raise ValueError("This model puts a space before each text by itself, so leave add_prefix_space out.")
    configuration = _configuration_of(model.roles)
    if add_prefix_space:
        configuration["add_prefix_space"] = True
    for key in ("clean_up_tokenization_spaces", "model_input_names"):
        configuration.setdefault(key, PLAIN_SETTINGS[key])
    try:
        files = {TOKENIZER_FILE: to_tokenizer_json(model, bool(add_prefix_space)), SHIM_FILE: STANDARD_SHIM.encode()}
        guards, overruling = guards_for(model, folder)
        configuration |= {"tokenizer_class": "PreTrainedTokenizerFast", **guards}
        if overruling:
            files[ROLES_FILE] = overruling
    except InexactError:
        files = {MODEL_FILE: model_to_json(model), SHIM_FILE: OWN_SHIM.encode()}
        configuration["tokenizer_class"] = OWN_CLASS
        configuration["auto_map"] = auto_map(OWN_CLASS)
    if isinstance(configuration.get("chat_template"), str):
        files[CHAT_TEMPLATE_FILE] = configuration.pop("chat_template").encode()
    files[CONFIGURATION_FILE] = json.dumps(configuration, indent=2, ensure_ascii=False).encode() + b"\n"
    _write_files(folder, files, force)
    return TOKENIZER_FILE in files


def _configuration_of(roles: Roles) -> Fields:
    fields = msgspec.structs.asdict(roles)
    del fields["post_processor"], fields["trimming"]  # The tokenizer's own file holds them.
    fields |= fields.pop("named_tokens") or {}
    return {name: value for name, value in fields.items() if value is not None}


def _write_files(folder: Path, files: dict[str, bytes], force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(errno.EEXIST, "Is a file, so choose another name for the folder", str(folder))
    stale = stale_files(folder, files, force)
    if not force:
        check_replaceable(folder / TOKENIZER_FILE, TOKENIZER_JSON.name)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)
    for path in stale:
        path.unlink()
