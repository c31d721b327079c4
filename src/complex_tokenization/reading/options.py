"""How files are to be read."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from ..base.arguments import one_of
from .blocks import encoding_name
from .formats import ALSO_AMONG_CODE, BINARY_FORMATS, FORMAT_OF_EXTENSION, FORMATS
from .opening import File, one_of_each_extension


@dataclass(frozen=True)
class Options:
    field: str = "text"
    whole_files: bool = False
    encoding: str = "utf-8"
    skips: bool = False
    format: str | None = None

    @classmethod
    def checked(cls, field: str, documents: str, encoding: str, on_error: str, format: str | None) -> Options:
        if not isinstance(field, str):
            raise TypeError(f"field must be the name of a field or a column, not {field!r}.")
        return cls(
            field=field,
            whole_files=one_of("documents", documents, ("line", "file")) == "file",
            encoding=encoding_name(encoding),
            skips=one_of("on_error", on_error, ("raise", "skip")) == "skip",
            format=format and one_of("format", format, tuple(FORMATS)),
        )

    def format_of(self, file: File) -> str:
        if self.format:
            return self.format
        if self.whole_files and file.extension in ALSO_AMONG_CODE:
            return "text"
        return FORMAT_OF_EXTENSION.get(file.extension, "text")

    def is_one_document(self, file: File) -> bool:
        return self.whole_files and self.format_of(file) == "text"

    def warn_of_unused(self, files: Sequence[File]) -> None:
        """Warn of each option that was set, and that applies to none of the files."""
        formats = {self.format_of(file) for file in one_of_each_extension(files)}
        unused = []
        if self.field != Options.field and formats <= {"text"}:
            unused.append(("--field", "JSON, CSV, TSV, Parquet and Arrow"))
        if self.whole_files and "text" not in formats:
            unused.append(("--documents", "text"))
        if self.encoding != Options.encoding and formats <= BINARY_FORMATS:
            unused.append(("--encoding", "text, JSON, CSV and TSV"))
        if self.skips and not files:
            unused.append(("--on-error", "files of documents"))
        if self.format and not files:
            unused.append(("--format", "files of documents"))
        for option, scope in unused:
            reason = "none is read"
            if files:
                reason = f"{files[0].name} is read as {self.format_of(files[0])}. --format overrules an extension"
            warnings.warn(f"{option} has no effect: it is for {scope}, and {reason}.", stacklevel=3)
