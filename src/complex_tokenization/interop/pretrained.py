"""A folder that transformers' AutoTokenizer loads."""

import errno
import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ..base.atomic import replacing
from ..base.inexact import InexactError
from ..model.model import Model
from ..storage.model_file import model_to_json
from .tokenizer_json import to_tokenizer_json

MODEL_FILE = "complex_tokenization.json"
SHIM_FILE = "tokenization_complex.py"
OWN_CLASS = "ComplexTokenizer"

OWN_SHIM = f"""import complex_tokenization.transformers


class {OWN_CLASS}(complex_tokenization.transformers.{OWN_CLASS}):
    pass
"""
# Beside a qwen2 config.json, AutoTokenizer replaces the pattern with Qwen's unless there is an auto_map. This is what
# that map names. It only runs under trust_remote_code=True, which a standard folder does not need.
_STANDARD_SHIM = """from transformers import PreTrainedTokenizerFast


class StandardTokenizer(PreTrainedTokenizerFast):
    pass
"""


def auto_map(name: str) -> dict[str, list[str | None]]:
    return {"AutoTokenizer": [f"{SHIM_FILE.removesuffix('.py')}.{name}", None]}


def save_pretrained(model: Model, folder: Path, roles: Mapping[str, str | None], chat_template: str | None) -> bool:
    """Return whether the files are the standard ones."""
    configuration = msgspec.to_builtins(msgspec.structs.replace(model.roles, post_processor=None))
    for role, text in roles.items():
        if text is not None:
            if text not in model.vocabulary.specials.ids:
                raise ValueError(
                    f"{text!r} cannot be the {role}, as it is not among the special tokens, "
                    f"{list(model.vocabulary.specials.ids)[:20]}. Add it with add_special_tokens in Python, "
                    "or train with it (`ctok train --special TOKEN`)."
                )
            configuration[role] = text
    if chat_template is not None:
        configuration["chat_template"] = chat_template
    configuration |= {"clean_up_tokenization_spaces": False, "model_input_names": ["input_ids", "attention_mask"]}
    try:
        files = {"tokenizer.json": to_tokenizer_json(model), SHIM_FILE: _STANDARD_SHIM.encode()}
        configuration |= {"tokenizer_class": "PreTrainedTokenizerFast", "auto_map": auto_map("StandardTokenizer")}
    except InexactError:
        files = {MODEL_FILE: model_to_json(model), SHIM_FILE: OWN_SHIM.encode()}
        configuration |= {"tokenizer_class": OWN_CLASS, "auto_map": auto_map(OWN_CLASS)}
    if isinstance(configuration.get("chat_template"), str):
        files["chat_template.jinja"] = configuration.pop("chat_template").encode()
    files["tokenizer_config.json"] = json.dumps(configuration, indent=2, ensure_ascii=False).encode() + b"\n"
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(errno.EEXIST, "Is a file, so choose another name for the folder", str(folder))
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)
    # An earlier tokenizer's files would be read as this one's.
    for name in {"tokenizer.json", MODEL_FILE, "chat_template.jinja", "special_tokens_map.json", "added_tokens.json"}:
        if name not in files:
            (folder / name).unlink(missing_ok=True)
    return MODEL_FILE not in files
