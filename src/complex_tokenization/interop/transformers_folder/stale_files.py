"""What an earlier tokenizer left in a folder, and some program would read as the new one's."""

from collections.abc import Collection
from pathlib import Path

from ..folders import (
    ADDED_TOKENS_FILE,
    CHAT_TEMPLATE_FILE,
    CHAT_TEMPLATES_FOLDER,
    MAIN_FILES,
    MODEL_FILE,
    ROLES_FILE,
    TOKENIZER_FILE,
)
from .own_pipeline import WITHOUT_MAP
from .shims import OWN_CLASS, SHIM_FILE, STANDARD_CLASS

_NAMES = (
    *MAIN_FILES,
    *("tokenizer.model.v*", "tiktoken.model", "vocab.json", "merges.txt", "vocab.txt"),
    *(ROLES_FILE, ADDED_TOKENS_FILE, CHAT_TEMPLATE_FILE, f"{CHAT_TEMPLATES_FOLDER}/*.jinja"),
)
_CLASSES = {TOKENIZER_FILE: STANDARD_CLASS, MODEL_FILE: OWN_CLASS}


def tokenizer_files_in(folder: Path) -> list[Path]:
    """Return the files that writing a tokenizer there replaces or removes."""
    return [path for name in _NAMES for path in folder.glob(name) if not path.is_dir()]


def stale_files(folder: Path, written: Collection[str], force: bool) -> list[Path]:
    """Return what to remove once these names are written. Without `force`, all of it must be of our writing."""
    stale = [path for path in tokenizer_files_in(folder) if path.relative_to(folder).as_posix() not in written]
    foreign = [str(path.relative_to(folder)) for path in stale if not _is_ours(path)]
    if foreign and not force:
        raise FileExistsError(
            f"{folder} has {', '.join(foreign)}, which other programs would take for part of the new tokenizer. "
            "Choose another folder, or pass --force (force=True in Python) to delete that."
        )
    return stale


def _is_ours(path: Path) -> bool:
    if path.name == ROLES_FILE:
        return path.is_file() and path.read_bytes() == WITHOUT_MAP
    shim = path.with_name(SHIM_FILE)
    return path.name in _CLASSES and shim.is_file() and f"class {_CLASSES[path.name]}(".encode() in shim.read_bytes()
