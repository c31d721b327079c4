"""The folder that a tokenizer's files lie in, here or on the hub."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

TOKENIZER_FILE = "tokenizer.json"
MODEL_FILE = "complex_tokenization.json"  # A folder with our class has this in its place.
# A folder's tokenizer is the first of these that it has.
MAIN_FILES = (TOKENIZER_FILE, MODEL_FILE, "tekken.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
# Failing those, it is the only file with such a name.
OTHER_MAIN_FILES = ("tokenizer.model.v*", "*.tiktoken", "*.gguf")

CONFIGURATION_FILE = "tokenizer_config.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATES_FOLDER = "additional_chat_templates"
# Older folders have these two in place of the configuration's added_tokens_decoder.
ROLES_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"

_NOT_FOUND = 404
_FORBIDDEN = (401, 403)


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
    """Only the hub's "not found" means that a file is absent. In offline mode, the cache stands for the hub."""

    hub: Any  # The huggingface_hub package.
    repository: str
    revision: str | None
    subfolder: str | None

    def file(self, name: str) -> Path | None:
        name = self._in_subfolder(name)
        try:
            return Path(self.hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # The hub's errors have no common base.
            self._check_is_absent(name, error)
        return None

    def names_in(self, subfolder: str) -> list[str]:
        if self.is_offline:
            return self._cached_names_in(subfolder)
        subfolder = self._in_subfolder(subfolder)
        try:
            entries = list(self.hub.list_repo_tree(self.repository, subfolder, revision=self.revision))
        except Exception as error:
            self._check_is_absent(subfolder, error)
            return []
        return sorted(PurePosixPath(entry.path).name for entry in entries)

    @property
    def is_offline(self) -> bool:
        return bool(self.hub.constants.HF_HUB_OFFLINE)

    def _cached_names_in(self, subfolder: str) -> list[str]:
        main_file = next(filter(None, map(self.file, MAIN_FILES)))
        return LocalFolder(main_file.parent).names_in(subfolder)

    def _in_subfolder(self, name: str) -> str:
        return str(PurePosixPath(self.subfolder or "", name))

    def _check_is_absent(self, name: str, error: Exception) -> None:
        errors = self.hub.errors
        if isinstance(error, errors.GatedRepoError):
            raise PermissionError(
                f"{self.repository} is gated. Accept its terms on the hub, and log in with `hf auth login`."
            ) from None
        if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            raise FileNotFoundError(
                f"{self.repository} is no file or folder, and the hub has no repository of that name that you may "
                "see. Check the name. For a private one, log in with `hf auth login`."
            ) from None
        if isinstance(error, errors.RevisionNotFoundError):
            raise FileNotFoundError(
                f"{self.repository} has no revision {self.revision!r}. Name one of its branches, tags or commits."
            ) from None
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        is_not_cached = self.is_offline and isinstance(error, errors.LocalEntryNotFoundError)
        if status == _NOT_FOUND or is_not_cached:
            return
        reason = f"status {status}" if status else type(cause or error).__name__
        advice = "Check the name and your token" if status in _FORBIDDEN else "Try again"
        raise OSError(
            f"{self.repository} is no file or folder, and the hub gave no {name} for it ({reason}). {advice}, or set "
            "HF_HUB_OFFLINE=1 to go by what is cached."
        ) from None

    def __str__(self) -> str:
        return str(PurePosixPath(self.repository, self.subfolder or ""))


Folder = LocalFolder | HubFolder
