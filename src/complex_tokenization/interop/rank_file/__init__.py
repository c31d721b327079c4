"""tiktoken's rank files: a token in Base64 and its id on each line."""

from pathlib import Path
from typing import Any

from ...base.atomic import replacing
from ...base.errors import import_extra
from ...model.model import Model
from ..protocol import Exported, Format, WriteOptions


class RankFile(Format):
    name = "tiktoken"
    title = "tiktoken"
    extension = ".tiktoken"

    def check(self, model: Model) -> None:
        self._arguments(model)

    def write(self, model: Model, path: Path, options: WriteOptions) -> Exported:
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


RANK_FILE = RankFile()
