"""What the table of formats asks of each of them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypedDict

from ..base.inexact import InexactError
from ..model.model import Model
from ..model.roles import Roles
from ..text.splitters import Pretokenizer

Source = str | os.PathLike[str]  # A path, a URL or a name on the hub.


class ReadOptions(NamedTuple):
    """What a caller says beside the source."""

    pretokenizer: Pretokenizer | None = None
    special_tokens: Mapping[str, int] | None = None
    handlers: Mapping[str, Any] | None = None  # The user's own code, by the names that a model file has for it.
    is_import: bool = False  # `ctok import` takes no model of ours, and may tell a rank file by its name.


class Exported(TypedDict):
    format: str
    note: str  # What to know before loading it.
    arguments: dict[str, Any]  # What its library needs and the file cannot hold.


class Format(ABC):
    """Every program loads the table, so a format imports its reader and its writer only when they are used."""

    name: ClassVar[str]  # As `--format` takes it.
    title: ClassVar[str]  # As messages call it.
    extension: ClassVar[str | None] = None  # Of the output names that ask for it.
    advice: ClassVar[str | None] = None  # How to get it, for a model that another format refuses.
    is_for_export: ClassVar[bool] = True
    holds_roles: ClassVar[bool] = False
    holds_pretokenizer: ClassVar[bool] = True  # Otherwise the caller gives that, and the special tokens.

    @abstractmethod
    def recognises(self, source: Source, options: ReadOptions) -> bool:
        """Whether the source is in this format. It may still be damaged."""

    @abstractmethod
    def read(self, source: Source, options: ReadOptions) -> Model:
        """Return the model, with every id as it is."""

    @abstractmethod
    def check(self, model: Model) -> None:
        """Raise InexactError if this format cannot express the model."""

    @abstractmethod
    def write(self, model: Model, path: Path, roles: Roles) -> Exported:
        """Write the model with these roles over its own, or raise as `check` does and write nothing."""

    def obstacle(self, model: Model) -> InexactError | None:
        """Return why the model does not fit, or None if it does."""
        try:
            self.check(model)
        except InexactError as error:
            return error
        return None
