"""tokenizer.json, the file of Hugging Face's tokenizers."""

from pathlib import Path
from typing import Any

from ...base.atomic import replacing
from ...base.errors import import_extra
from ...model.model import Model
from ..protocol import Exported, Format, WriteOptions


class TokenizerJson(Format):
    name = "huggingface"
    title = "tokenizer.json"
    extension = ".json"
    advice = "`to_huggingface` (`ctok export MODEL -o NAME.json`) gives a tokenizer.json of it"

    def check(self, model: Model) -> None:
        self._content(model)

    def write(self, model: Model, path: Path, options: WriteOptions) -> Exported:
        with replacing(path) as file:
            file.write(self._content(model))
        return Exported(format=self.name, note="Load it with tokenizers.Tokenizer.from_file.", arguments={})

    def in_its_library(self, model: Model) -> Any:
        content = self._content(model)
        return import_extra("tokenizers", "huggingface").Tokenizer.from_buffer(content)

    def _content(self, model: Model) -> bytes:
        from .writing import to_tokenizer_json

        return to_tokenizer_json(model)


TOKENIZER_JSON = TokenizerJson()
