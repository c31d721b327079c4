"""Writing a folder that transformers loads, and checking a tokenizer against the weights in one.

Beside the config.json of some architectures, AutoTokenizer builds that architecture's usual tokenizer on our
vocabulary, unless tokenizer_config.json has an auto_map. So even a standard folder has one. When transformers saves the
tokenizer again, it keeps that map, so the copy is right beside any config.json. But it does not keep the file that the
map names, and the copy fails under trust_remote_code=True. So copies lose the map where the folder's own architecture
is known to need none.
"""

import errno
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from ..base import PACKAGE, InexactError, Prefix, replacing
from ..models import Model
from ..rules import Rank
from ..storage.model_file import model_to_json
from . import sources
from .dialects import newer_in, to_steps
from .protocol import WriteOptions
from .side_files import OVERRIDING_TYPES, PLAIN_SETTINGS, Fields, json_of, model_configuration
from .sources import TOKENIZER_FILE, LocalFolder, tokenizer_files_in
from .tokenizer_json.writing import to_tokenizer_json

SHIM_FILE = "tokenization_complex.py"
OWN_CLASS = "ComplexTokenizer"
OWN_SHIM = (PACKAGE / "interop/own_class.py.txt").read_text(encoding="utf-8")
# A standard folder's auto_map names this. It runs only under trust_remote_code=True, and needs nothing of ours.
STANDARD_CLASS = "StandardTokenizer"
STANDARD_SHIM = (PACKAGE / "interop/standard_class.py.txt").read_text(encoding="utf-8")
_CLASSES = {TOKENIZER_FILE: STANDARD_CLASS, sources.MODEL_FILE: OWN_CLASS}

# As special_tokens_map.json. AutoTokenizer does not read it, and the tokenizer saves this in the map's place.
WITHOUT_MAP = b'{"auto_map": {}}\n'
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_TEXT_PARTS = ("text_config", "llm_config", "language_config", "decoder")


def write(model: Model, path: Path, options: WriteOptions) -> tuple[str, dict[str, Any]]:
    is_standard = write_folder(model, path, options.get("add_prefix_space"), options.get("force", False))
    note = "Its files are standard." if is_standard else "It needs this package, and trust_remote_code=True."
    return note, {}


def write_folder(
    model: Model, folder: Path, add_prefix_space: bool | None = None, force: bool = False, more: Fields | None = None
) -> bool:
    """Return whether the files are the standard ones. `more` goes into the configuration."""
    if add_prefix_space is False and model.settings.prefix is not Prefix.never:
        raise ValueError("This model puts a space before each text by itself, so leave add_prefix_space out.")
    fields = msgspec.structs.asdict(model.roles)
    del fields["post_processor"], fields["trimming"]  # The tokenizer's own file holds them.
    fields |= fields.pop("named_tokens") or {}
    configuration = {name: value for name, value in (fields | (more or {})).items() if value is not None}
    if add_prefix_space:
        configuration["add_prefix_space"] = True
    for key in ("clean_up_tokenization_spaces", "model_input_names"):
        configuration.setdefault(key, PLAIN_SETTINGS[key])
    try:
        files = {TOKENIZER_FILE: to_tokenizer_json(model, bool(add_prefix_space)), SHIM_FILE: STANDARD_SHIM.encode()}
        configuration |= {"tokenizer_class": "PreTrainedTokenizerFast", "auto_map": auto_map(STANDARD_CLASS)}
        if not _has_a_class_of_its_own(model):
            configuration["model"] = None  # Copies keep this. A class that would build its own pipeline refuses it.
            model_type = model_configuration(LocalFolder(folder)).model_type
            if model_type and not model_type.startswith(OVERRIDING_TYPES):
                files[sources.ROLES_FILE] = WITHOUT_MAP
    except InexactError:
        files = {sources.MODEL_FILE: model_to_json(model), SHIM_FILE: OWN_SHIM.encode()}
        configuration |= {"tokenizer_class": OWN_CLASS, "auto_map": auto_map(OWN_CLASS)}
    if isinstance(configuration.get("chat_template"), str):
        files[sources.CHAT_TEMPLATE_FILE] = configuration.pop("chat_template").encode()
    files[sources.CONFIGURATION_FILE] = json.dumps(configuration, indent=2, ensure_ascii=False).encode() + b"\n"
    _write_files(folder, files, force)
    return TOKENIZER_FILE in files


def auto_map(class_name: str) -> dict[str, list[str | None]]:
    return {"AutoTokenizer": [f"{Path(SHIM_FILE).stem}.{class_name}", None]}


def _has_a_class_of_its_own(model: Model) -> bool:
    """Such as GPT2Tokenizer, which users may name. It has the pattern's usual form, with nothing spelled out."""
    if not model.is_lossless:
        return True
    pretokenizer = model.phase.pretokenizer
    is_usual = model.settings.has_space_marker or str(pretokenizer) in ("gpt2", "qwen2", "qwen35")
    if not (is_usual and isinstance(model.rule, Rank)):
        return False
    newer = newer_in(model.vocabulary)
    return not newer or to_steps(pretokenizer, newer) == to_steps(pretokenizer)


def _write_files(folder: Path, files: dict[str, bytes], force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(errno.EEXIST, "Is a file, so choose another name for the folder", str(folder))
    stale = stale_files(folder, files, force)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)
    for path in stale:
        path.unlink()


def stale_files(folder: Path, written: Collection[str], force: bool) -> list[Path]:
    """Return what to remove once these names are written. Without `force`, all of it must be of our writing."""
    stale = [path for path in tokenizer_files_in(folder) if path.relative_to(folder).as_posix() not in written]
    foreign = [str(path.relative_to(folder)) for path in stale if not _is_ours(path)]
    if foreign and not force:
        problem = f"{folder} has {', '.join(foreign)}, which other programs would take for part of the new tokenizer"
        raise FileExistsError(f"{problem}. Choose another folder, or pass `force=True` to delete that.")
    return stale


def _is_ours(path: Path) -> bool:
    if path.name == sources.ROLES_FILE:
        return path.is_file() and path.read_bytes() == WITHOUT_MAP
    shim = path.with_name(SHIM_FILE)
    return path.name in _CLASSES and shim.is_file() and f"class {_CLASSES[path.name]}(".encode() in shim.read_bytes()


def check_fits_weights(model: Model, folder: Path) -> None:
    if not any(path for pattern in _WEIGHTS for path in folder.glob(pattern)):
        return
    rows = _text_configuration(folder).get("vocab_size")
    size = len(model.vocabulary)
    if isinstance(rows, int) and rows < size:
        raise ValueError(
            f"The weights in {folder} have rows for {rows:,} tokens, and the tokenizer has {size:,}. Save them there "
            f"after resize_token_embeddings({size}), or let `ctok adapt` extend a model together with its tokenizer."
        )


def end_ids_of_weights(model: Model, folder: Path) -> list[int]:
    """Return the ids at which `generate` stops. Chat models have several, of which a tokenizer names only one."""
    ends = json_of(LocalFolder(folder), "generation_config.json", Fields).get("eos_token_id")
    if ends is None:
        ends = _text_configuration(folder).get("eos_token_id")
    if isinstance(ends, list):
        return [each for each in ends if isinstance(each, int) and 0 <= each < len(model.vocabulary)]
    # A single ordinary id is the architecture's default, which was meant for another tokenizer.
    return [ends] if ends in model.vocabulary.specials.ids.values() else []


def _text_configuration(folder: Path) -> Fields:
    """The part that writes text overrules the whole, except in where to stop."""
    whole: Fields = json_of(LocalFolder(folder), "config.json", Fields)
    fields = whole
    while parts := [fields[name] for name in _TEXT_PARTS if isinstance(fields.get(name), dict)]:
        fields = parts[0]
    ends = {"eos_token_id": whole["eos_token_id"]} if whole.get("eos_token_id") is not None else {}
    return whole | fields | ends
