"""What the tables of formats ask of readers and writers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypedDict

from ..base.inexact import InexactError
from ..model.model import Model
from ..text.splitters import Pretokenizer

Source = str | os.PathLike[str]  # A path, a URL or a name on the hub.


class ReadOptions(NamedTuple):
    """What a caller says beside the source."""

    family: str | None = None
    revision: str | None = None
    subfolder: str | None = None
    pretokenizer: Pretokenizer | None = None
    special_tokens: Mapping[str, int] | None = None
    is_import: bool = False  # An import takes no model of ours.

    @property
    def describe_ranks(self) -> bool:
        return self.family is not None or self.pretokenizer is not None


class WriteOptions(NamedTuple):
    """What a caller says beside the path. `Tokenizer.export` says what each means, and None is "not given"."""

    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    chat_template: str | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool | None = None
    add_prefix_space: bool | None = None
    weights: Source | None = None
    llama_cpp: Source | None = None
    force: bool = False  # Every format honours it.


ROLE_OPTIONS = ("bos_token", "eos_token", "pad_token", "chat_template", "add_bos_token", "add_eos_token")


class UnsupportedError(ValueError):
    """A sound file has what we cannot run. The message goes on from "because of"."""


def loses_text(what: str, families: str | None = None) -> UnsupportedError:
    like = f" as in {families}," if families else ""
    return UnsupportedError(f"{what},{like} which loses text: decoding could not give it back")


class Exported(TypedDict):
    format: str
    note: str  # What to know before loading it.
    arguments: dict[str, Any]  # What its library needs and the file cannot hold.


class Format(ABC):
    """A format to export. Every program loads the table, so a format imports its writer only when it is used."""

    name: ClassVar[str]  # As `--format` takes it.
    title: ClassVar[str]  # As messages call it.
    extension: ClassVar[str | None] = None  # Of the output names that ask for it.
    advice: ClassVar[str | None] = None  # How to get it, for a model that another format refuses.
    options: ClassVar[tuple[str, ...]] = ()  # The fields of WriteOptions that it honours.

    @abstractmethod
    def check(self, model: Model) -> None:
        """Raise InexactError if this format cannot express the model."""

    @abstractmethod
    def write(self, model: Model, path: Path, options: WriteOptions) -> Exported:
        """Write the model, which has the chosen roles by now, or raise as `check` does and write nothing."""

    def obstacle(self, model: Model) -> InexactError | None:
        """Return why the model does not fit, or None if it does."""
        try:
            self.check(model)
        except InexactError as error:
            return error
        return None
