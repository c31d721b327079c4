"""How files are to be read."""

import codecs
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from ..base.arguments import flag, one_of
from .files import File

FORMATS = {
    "text": (".txt",),
    "jsonl": (".jsonl", ".ndjson", ".jsonlines", ".jl"),
    "json": (".json",),
    "csv": (".csv",),
    "tsv": (".tsv",),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather"),
}
FORMAT_OF_EXTENSION = {extension: name for name, extensions in FORMATS.items() for extension in extensions}

_SOURCE_CODE = re.compile(r"(.*/)?(package|package-lock|composer|[jt]sconfig[\w.-]*)\.json")


@dataclass(frozen=True)
class Options:
    """`Reader` explains them."""

    fields: tuple[str, ...] = ("text",)
    documents: str = "file"
    encoding: str = "utf-8"
    on_error: str = "raise"
    format: str | None = None
    header: bool = True
    quoting: bool | None = None

    def __post_init__(self) -> None:
        if not self.fields or not all(isinstance(name, str) for name in self.fields):
            raise TypeError(f"field must be the name of a field or a column, or a list of those, not {self.fields!r}.")
        one_of("documents", self.documents, ("file", "paragraph", "line"))
        one_of("on_error", self.on_error, ("raise", "skip"))
        one_of("format", self.format or "text", FORMATS)
        flag("header", self.header)
        flag("quoting", self.quoting is None or self.quoting)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)  # Unlike codecs.lookup, this refuses the likes of base64.
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name.removesuffix("-sig"))

    def format_of(self, file: File) -> str:
        is_source_code = file.extension == ".json" and _SOURCE_CODE.fullmatch(file.name)
        return self.format or ("text" if is_source_code else FORMAT_OF_EXTENSION.get(file.extension, "text"))

    def is_one_document(self, file: File) -> bool:
        return self.documents == "file" and self.format_of(file) == "text"

    def warn_of_unused(self, files: Sequence[File]) -> None:
        """Warn of each option that was set, and that applies to none of the files."""
        formats = set(map(self.format_of, files))
        scopes = {
            "--field": (self.fields != Options.fields, [each for each in FORMATS if each != "text"]),
            "--documents": (self.documents != Options.documents, ["text"]),
            "--encoding": (self.encoding != Options.encoding, ["text", "jsonl", "json", "csv", "tsv"]),
            "--no-header": (not self.header, ["csv", "tsv"]),
            "--quoting" if self.quoting else "--no-quoting": (self.quoting is not None, ["csv", "tsv"]),
            "--on-error": (self.on_error != Options.on_error, list(FORMATS)),
            "--format": (self.format, list(FORMATS)),
        }
        for option, (is_set, scope) in scopes.items():
            if is_set and formats.isdisjoint(scope):
                reason = f"{files[0].name} is read as {self.format_of(files[0])}" if files else "none is read"
                warnings.warn(f"{option} has no effect: it is for {', '.join(scope)}, and {reason}.", stacklevel=3)
