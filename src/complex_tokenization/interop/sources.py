"""From what a user names, on a disk or on the hub, to the files of a tokenizer."""

import errno
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..base import import_extra, redacted
from ..storage.lookalikes import FileKind, kind_of_data, kind_of_file
from ..storage.model_file import is_model_json, json_in
from .protocol import ReadOptions, Source

TOKENIZER_FILE = "tokenizer.json"
MODEL_FILE = "complex_tokenization.json"  # A folder with our class has this in its place.
WORDPIECE_FILE = "vocab.txt"
_SENTENCEPIECE_FILES = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
# A folder's tokenizer is the first of these that it has.
MAIN_FILES = (TOKENIZER_FILE, MODEL_FILE, "tekken.json", *_SENTENCEPIECE_FILES, WORDPIECE_FILE)
# Failing those, it is the only file with such a name.
OTHER_MAIN_FILES = ("tokenizer.model.v*", "*.tiktoken", "*.gguf")

CONFIGURATION_FILE = "tokenizer_config.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATES_FOLDER = "additional_chat_templates"
# Older folders have these two in place of the configuration's added_tokens_decoder.
ROLES_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"
# What other programs take for part of a folder's tokenizer.
_TOKENIZER_FILES = [*MAIN_FILES, "tokenizer.model.v*", "tiktoken.model", "vocab.json", "merges.txt"]
_TOKENIZER_FILES += [ROLES_FILE, ADDED_TOKENS_FILE, CHAT_TEMPLATE_FILE, f"{CHAT_TEMPLATES_FOLDER}/*.jinja"]
# A missing file with one of these is not looked for on the hub.
_FILE_EXTENSIONS = (".json", ".model", ".gguf", ".tiktoken", ".txt", ".counts", ".gz", ".xz", ".zst", ".bz2")


def tokenizer_files_in(folder: Path) -> list[Path]:
    """Return the files that writing a tokenizer there replaces or removes."""
    return [path for name in _TOKENIZER_FILES for path in folder.glob(name) if not path.is_dir()]


@dataclass(frozen=True)
class LocalFolder:
    path: Path

    def file(self, name: str) -> Path | None:
        """Return the file of this name, or None if there is none."""
        path = self.path / name
        return path if path.exists() or path.is_symlink() else None  # A dead link is an error to whoever reads it.

    def names_in(self, subfolder: str) -> list[str]:
        path = self.path / subfolder
        return sorted(each.name for each in path.iterdir()) if path.is_dir() else []

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class HubFolder:
    """Only the hub's "not found" means that a file is absent. In offline mode, the cache stands for the hub.

    snapshot_download would not do: when the hub fails, it gives whichever files happen to be cached.
    """

    hub: Any  # The huggingface_hub package.
    repository: str
    revision: str | None
    subfolder: str | None

    def file(self, name: str) -> Path | None:
        name = str(PurePosixPath(self.subfolder or "", name))
        try:
            return Path(self.hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # The hub's errors have no common base.
            self._check_is_absent(name, error)
        return None

    def names_in(self, subfolder: str) -> list[str]:
        if self.is_offline:
            main_file = next(filter(None, map(self.file, MAIN_FILES)))
            return LocalFolder(main_file.parent).names_in(subfolder)
        subfolder = str(PurePosixPath(self.subfolder or "", subfolder))
        try:
            entries = list(self.hub.list_repo_tree(self.repository, subfolder, revision=self.revision))
        except Exception as error:
            self._check_is_absent(subfolder, error)
            return []
        return sorted(PurePosixPath(entry.path).name for entry in entries)

    @property
    def is_offline(self) -> bool:
        return bool(self.hub.constants.HF_HUB_OFFLINE)

    def _check_is_absent(self, name: str, error: Exception) -> None:
        errors = self.hub.errors
        if isinstance(error, errors.GatedRepoError):
            raise PermissionError(f"{self.repository} is gated. Accept its terms, and run `hf auth login`.") from None
        if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            problem = "is no file or folder, and the hub has no repository of that name that you may see"
            remedy = "Check the name. For a private one, log in with `hf auth login`"
            raise FileNotFoundError(f"{self.repository} {problem}. {remedy}.") from None
        if isinstance(error, errors.RevisionNotFoundError):
            advice = "Name one of its branches, tags or commits"
            raise FileNotFoundError(f"{self.repository} has no revision {self.revision!r}. {advice}.") from None
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        is_not_cached = self.is_offline and isinstance(error, errors.LocalEntryNotFoundError)
        if status == 404 or is_not_cached:
            return
        reason = f"status {status}" if status else type(cause or error).__name__
        advice = "Check the name and your token" if status in (401, 403) else "Try again"
        problem = f"{self.repository} is no file or folder, and the hub gave no {name} for it ({reason})"
        raise OSError(f"{problem}. {advice}, or set HF_HUB_OFFLINE=1 to go by what is cached.") from None

    def __str__(self) -> str:
        return str(PurePosixPath(self.repository, self.subfolder or ""))


Folder = LocalFolder | HubFolder


def place_of(source: Folder | str) -> dict[str, Any]:
    """Return its `name`, and the other arguments by which transformers finds it."""
    if isinstance(source, HubFolder):
        return {"name": source.repository, "revision": source.revision, "subfolder": source.subfolder or ""}
    return {"name": str(source)}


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
        kind = kind_of_file(self.path)
        if self.path.name == WORDPIECE_FILE and kind not in (FileKind.LFS_POINTER, FileKind.UTF_16):
            return FileKind.WORDPIECE
        if kind:
            return kind
        is_url = "://" in str(self.location)
        has_rank_name = ".tiktoken" in self.path.name.lower() and (is_url or self.path.exists())
        if has_rank_name or self.may_be_ranks:
            return FileKind.RANKS
        if is_url:
            raise ValueError(f"{self.name} is a URL, and only a rank file is read from one. Download it first.")
        if self.path.is_file() and is_model_json(self.data):
            return FileKind.MODEL
        # A pipe shows its content only now. The fields of a tokenizer.json may come in any order.
        return kind_of_data(self.data) or FileKind.TOKENIZER_JSON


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
    return not path.anchor and path.suffix.lower() not in _FILE_EXTENSIONS and len(path.parts) <= 2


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
    problem = f"{folder} is no file or folder, and the {place} has none of {', '.join(MAIN_FILES)} for it"
    raise FileNotFoundError(f"{problem}. {remedy}, or download the tokenizer's own file and pass that.")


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
