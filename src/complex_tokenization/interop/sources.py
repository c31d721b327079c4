"""From what a user names, to the tokenizer's own file."""

import errno
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..base.extras import import_extra
from ..base.urls import redacted
from ..storage.lookalikes import FileKind, kind_of_data, kind_of_file
from ..storage.model_file import is_model_file, json_in
from .folders import MAIN_FILES, MODEL_FILE, OTHER_MAIN_FILES, Folder, HubFolder, LocalFolder
from .protocol import ReadOptions, Source

_FILE_EXTENSIONS = (".json", ".model", ".gguf", ".tiktoken", ".txt", ".counts", ".gz", ".xz", ".zst", ".bz2")


@dataclass(frozen=True)
class Located:
    """A tokenizer's own file."""

    name: str  # For messages.
    location: Source  # Only a rank file's may be a URL.
    folder: Folder | None = None  # Where its side files are, if it has any.
    may_be_ranks: bool = False
    is_named: bool = False  # The user named this very file, and not its folder.

    @property
    def path(self) -> Path:
        return Path(self.location)

    @cached_property
    def data(self) -> bytes:
        return json_in(self.path)

    @cached_property
    def kind(self) -> FileKind:
        """Go by the content. A URL or a compressed file shows none, so its name and the options decide."""
        if kind := kind_of_file(self.path):
            return kind
        extension = self.path.suffix.lower()
        has_rank_name = ".tiktoken" in self.path.name.lower() and (self.path.exists() or "://" in str(self.location))
        if has_rank_name or (self.may_be_ranks and extension != ".json"):
            return FileKind.RANKS
        if "://" in str(self.location):
            raise ValueError(f"{self.name} is a URL, and only a rank file is read from one. Download it first.")
        if self.path.is_file() and is_model_file(self.path):
            return FileKind.MODEL
        if kind := kind_of_data(self.data):  # It is a pipe.
            return kind
        # The fields of a tokenizer.json may come in any order, and its reader says what else a file is.
        is_binary_model = extension == ".model" and not self.data.lstrip().startswith(b"{")
        return FileKind.SENTENCEPIECE if is_binary_model else FileKind.TOKENIZER_JSON


def located(source: Source, options: ReadOptions) -> Located:
    if _is_hub_name(source, options):
        return _on_the_hub(str(source), options)
    name = redacted(str(source))
    if options.revision is not None:
        raise ValueError(f"A revision is for a name on the hub, and {name} is none. Leave it out.")
    path = Path(source)
    if path.is_dir():
        return _in_local_folder(LocalFolder(path / (options.subfolder or "")), options)
    if options.subfolder is not None:
        raise ValueError(f"A subfolder is for a folder or a name on the hub, and {name} is neither. Leave it out.")
    has_side_files = path.name in MAIN_FILES and path.name != MODEL_FILE and path.is_file()
    folder = LocalFolder(path.parent) if has_side_files else None
    return Located(name, source, folder, options.describe_ranks, is_named=True)


def _is_hub_name(source: Source, options: ReadOptions) -> bool:
    """Whether only the hub can have it."""
    path = Path(source)
    if not isinstance(source, str) or path.exists() or source.startswith((".", "~", "-")) or ":" in source:
        return False
    if options.pretokenizer and path.parent.exists():  # A rank file's name may be anything.
        return False
    return not path.is_absolute() and path.suffix.lower() not in _FILE_EXTENSIONS and len(path.parts) <= 2


def _on_the_hub(repository: str, options: ReadOptions) -> Located:
    try:
        hub = import_extra("huggingface_hub", "huggingface")
    except ImportError as error:
        raise ImportError(f"{repository} is no file or folder. Is it a name on the hub? {error}") from None
    folder = HubFolder(hub, repository, options.revision, options.subfolder)
    for name in MAIN_FILES:
        if path := folder.file(name):
            return Located(str(folder), path, folder, options.describe_ranks)
    place, remedy = ("cache", "Unset HF_HUB_OFFLINE") if folder.is_offline else ("hub", "Check the name and subfolder")
    raise FileNotFoundError(
        f"{folder} is no file or folder, and the {place} has none of {', '.join(MAIN_FILES)} for it. {remedy}, or "
        "download the tokenizer's own file and pass that."
    )


def _in_local_folder(folder: LocalFolder, options: ReadOptions) -> Located:
    for name in MAIN_FILES:
        if path := folder.file(name):
            return Located(str(path), path, folder, options.describe_ranks)
    others = [path for pattern in OTHER_MAIN_FILES for path in sorted(folder.path.glob(pattern))]
    if len(others) == 1:
        return Located(str(others[0]), others[0], folder, options.describe_ranks)
    example = f", such as {others[0]}" if others else ""
    advice = f"Has no {', '.join(MAIN_FILES[:3])} or {MAIN_FILES[3]}. Pass the tokenizer's own file{example}"
    raise FileNotFoundError(errno.ENOENT, advice, str(folder))
