"""Our own model file, as a format of the table. storage/ defines what it holds."""

from pathlib import Path

from ..model.model import Model
from ..model.roles import Roles
from ..storage.model_file import is_model_file, read_model, write_model
from .protocol import Exported, Format, ReadOptions, Source


class OurModel(Format):
    name = "model"
    title = "A model file"
    is_for_export = False

    def recognises(self, source: Source, options: ReadOptions) -> bool:
        return not options.is_import and is_model_file(Path(source))

    def read(self, source: Source, options: ReadOptions) -> Model:
        return read_model(source, options.handlers or {})

    def check(self, model: Model) -> None:
        """It holds any model."""

    def write(self, model: Model, path: Path, roles: Roles) -> Exported:
        write_model(model, path)
        return Exported(format=self.name, note="Load it with Tokenizer.load.", arguments={})


OUR_MODEL = OurModel()
