"""What an earlier tokenizer left in a folder, and some program would read as the new one's."""

from collections.abc import Iterable
from pathlib import Path

from ..folders import ADDED_TOKENS_FILE, CHAT_TEMPLATE_FILE, CHAT_TEMPLATES_FOLDER, MAIN_FILES, ROLES_FILE

_NAMES = (
    *MAIN_FILES,
    *("tokenizer.model.v*", "tiktoken.model", "vocab.json", "merges.txt", "vocab.txt"),
    *(ROLES_FILE, ADDED_TOKENS_FILE, CHAT_TEMPLATE_FILE, f"{CHAT_TEMPLATES_FOLDER}/*.jinja"),
)


def tokenizer_files_in(folder: Path) -> list[Path]:
    """Return the files that writing a tokenizer there replaces or removes."""
    return [path for name in _NAMES for path in folder.glob(name) if not path.is_dir()]


def remove_stale_files(folder: Path, kept: Iterable[Path]) -> None:
    for path in set(tokenizer_files_in(folder)).difference(kept):
        path.unlink()
