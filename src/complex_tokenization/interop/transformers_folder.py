"""Writing a folder that transformers loads.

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

from ..base._native import Prefix
from ..base.atomic import replacing
from ..base.errors import InexactError
from ..model.model import Model
from ..model.roles import Roles
from ..rules.rank import Rank
from ..storage.model_file import model_to_json
from .dialects import to_steps
from .newer_characters import newer_in
from .protocol import WriteOptions
from .side_files import PLAIN_SETTINGS, Fields, model_configuration
from .sources import (
    CHAT_TEMPLATE_FILE,
    CONFIGURATION_FILE,
    MODEL_FILE,
    ROLES_FILE,
    TOKENIZER_FILE,
    LocalFolder,
    tokenizer_files_in,
)
from .targets import check_replaceable
from .tokenizer_json.writing import to_tokenizer_json

SHIM_FILE = "tokenization_complex.py"
OWN_CLASS = "ComplexTokenizer"
OWN_SHIM = f"""import complex_tokenization.transformers


class {OWN_CLASS}(complex_tokenization.transformers.{OWN_CLASS}):
    pass
"""

# A standard folder's auto_map names this. It runs only under trust_remote_code=True, and needs nothing of ours.
STANDARD_CLASS = "StandardTokenizer"
STANDARD_SHIM = f'''from tokenizers.pre_tokenizers import Metaspace, Sequence
from transformers import PreTrainedTokenizerFast


class WithPrefixSpace(PreTrainedTokenizerFast):
    """Honours add_prefix_space, which its base ignores."""

    def __init__(self, *arguments, **options):
        options.pop("auto_map", None)
        super().__init__(*arguments, **options)
        backend = self.backend_tokenizer
        normal = backend.normalizer.normalize_str("a b") if backend.normalizer else "a b"
        words = backend.pre_tokenizer.pre_tokenize_str(normal) if backend.pre_tokenizer else [(normal,)]
        has_prefix = not words[0][0].startswith("a")
        if has_prefix and options.get("add_prefix_space") is False:
            raise ValueError("This tokenizer was saved with a space before each text, so leave add_prefix_space out.")
        if self.add_prefix_space and not has_prefix:
            prefix = Metaspace(normal[1], "always", split=False)
            backend.pre_tokenizer = Sequence([prefix, backend.pre_tokenizer] if backend.pre_tokenizer else [prefix])


# A class with an __init__ of its own would not be given tokenizer.json whole.
class {STANDARD_CLASS}(WithPrefixSpace):
    pass
'''
_CLASSES = {TOKENIZER_FILE: STANDARD_CLASS, MODEL_FILE: OWN_CLASS}

# The beginnings of the types in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS of transformers.
OVERRIDING_TYPES = (
    *("arctic", "chatlm", "cohere_asr", "ernie4_5", "fuyu", "h2ovl", "hyperclovax", "internlm", "iquestcoder"),
    *("jamba", "llava", "minicpm", "minimax_m2", "modernbert", "molmo", "nemotron", "nvfp4", "opencua", "openvla"),
    *("paddleocr_vl", "phi3", "phimoe", "qwen2", "qwen3_5", "qwen4", "siglip2", "smolvlm", "step3_vl", "vipllava"),
)
# As special_tokens_map.json. AutoTokenizer does not read it, and the tokenizer saves this in the map's place.
WITHOUT_MAP = b'{"auto_map": {}}\n'


def write(model: Model, path: Path, options: WriteOptions) -> tuple[str, dict[str, Any]]:
    is_standard = write_folder(model, path, options.add_prefix_space, options.force)
    note = "Its files are standard." if is_standard else "It needs this package, and trust_remote_code=True."
    return note, {}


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
        configuration |= {"tokenizer_class": "PreTrainedTokenizerFast", "auto_map": auto_map(STANDARD_CLASS)}
        if not _has_a_class_of_its_own(model):
            configuration["model"] = None  # Copies keep this. A class that would build its own pipeline refuses it.
            model_type = model_configuration(LocalFolder(folder)).model_type
            if model_type and not model_type.startswith(OVERRIDING_TYPES):
                files[ROLES_FILE] = WITHOUT_MAP
    except InexactError:
        files = {MODEL_FILE: model_to_json(model), SHIM_FILE: OWN_SHIM.encode()}
        configuration |= {"tokenizer_class": OWN_CLASS, "auto_map": auto_map(OWN_CLASS)}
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


def auto_map(class_name: str) -> dict[str, list[str | None]]:
    module = SHIM_FILE.removesuffix(".py")
    return {"AutoTokenizer": [f"{module}.{class_name}", None]}


def _has_a_class_of_its_own(model: Model) -> bool:
    """Such as GPT2Tokenizer, which users may name. It has the pattern's usual form, with nothing spelled out."""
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
    if not force:
        check_replaceable(folder / TOKENIZER_FILE, "huggingface")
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
        raise FileExistsError(
            f"{folder} has {', '.join(foreign)}, which other programs would take for part of the new tokenizer. "
            "Choose another folder, or pass `force=True` to delete that."
        )
    return stale


def _is_ours(path: Path) -> bool:
    if path.name == ROLES_FILE:
        return path.is_file() and path.read_bytes() == WITHOUT_MAP
    shim = path.with_name(SHIM_FILE)
    return path.name in _CLASSES and shim.is_file() and f"class {_CLASSES[path.name]}(".encode() in shim.read_bytes()
