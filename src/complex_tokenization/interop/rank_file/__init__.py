"""tiktoken's rank files: a token in Base64 and its id on each line."""

import re
from pathlib import Path
from typing import Any

from ...base.atomic import replacing
from ...base.extras import import_extra
from ...model.model import Model
from ...model.roles import Roles
from ...storage.lookalikes import FileKind, kind_of_file
from ..finding import TOKENIZER_FILE
from ..protocol import Exported, Format, ReadOptions, Source


class RankFile(Format):
    name = "tiktoken"
    title = "tiktoken"
    extension = ".tiktoken"
    holds_pretokenizer = False

    def recognises(self, source: Source, options: ReadOptions) -> bool:
        kind = kind_of_file(Path(source))
        if kind:
            return kind is FileKind.RANKS
        return options.is_import and _is_meant(str(source), options)

    def read(self, source: Source, options: ReadOptions) -> Model:
        from .reading import read_rank_file

        if options.pretokenizer is None:
            raise FileKind.RANKS.refusal(source)
        return read_rank_file(source, options.pretokenizer, options.special_tokens or {})

    def check(self, model: Model) -> None:
        self._arguments(model)

    def write(self, model: Model, path: Path, roles: Roles) -> Exported:
        from .writing import to_rank_file

        with replacing(path) as file:
            arguments = self._arguments(model)
            ranks = arguments.pop("mergeable_ranks")
            file.write(to_rank_file(ranks))
        return Exported(format=self.name, note="A rank file holds no pattern or special tokens.", arguments=arguments)

    def in_its_library(self, model: Model) -> Any:
        arguments = self._arguments(model)
        return import_extra("tiktoken", "tiktoken").Encoding("complex_tokenization", **arguments)

    def _arguments(self, model: Model) -> dict[str, Any]:
        from .writing import to_tiktoken_arguments

        return to_tiktoken_arguments(model)


def _is_meant(source: str, options: ReadOptions) -> bool:
    """Go by the name and the options, since a URL, a pipe or a compressed file shows no content."""
    path = Path(source)
    extension = path.suffix.lower()
    if extension == ".json" or (path / TOKENIZER_FILE).is_file():
        return False
    has_rank_name = ".tiktoken" in path.name.lower() or extension == ".model"
    if options.pretokenizer is None:
        return has_rank_name and (path.exists() or "://" in source)
    looks_like_a_hub_name = re.fullmatch(r"[\w-]+/[\w.-]+", source) and not path.parent.exists()
    return has_rank_name or not looks_like_a_hub_name


RANK_FILE = RankFile()
