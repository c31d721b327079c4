"""How files are to be read."""

from dataclasses import dataclass

from .files import File


@dataclass(frozen=True)
class Options:
    field: str = "text"
    whole_files: bool = False
    codec: str = "utf-8"
    skips: bool = False
    format: str | None = None

    def format_of(self, file: File) -> str:
        return self.format or ("text" if self.whole_files and file.extension == ".json" else file.format)

    def is_one_document(self, file: File) -> bool:
        return self.whole_files and self.format_of(file) == "text"
