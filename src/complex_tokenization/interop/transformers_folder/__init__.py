"""A folder that transformers' AutoTokenizer loads, here or on the hub."""

from pathlib import Path

from ...model.model import Model
from ...model.roles import Roles
from ..exactness import check_no_fallback_tokens
from ..finding import is_hub_name
from ..protocol import Exported, Format, ReadOptions, Source


class TransformersFolder(Format):
    name = "transformers"
    title = "A folder for transformers"
    advice = "`save_pretrained` (`ctok export MODEL -o FOLDER --format transformers`) serves it to transformers"
    holds_roles = True

    def recognises(self, source: Source, options: ReadOptions) -> bool:
        return Path(source).is_dir() or is_hub_name(source)

    def read(self, source: Source, options: ReadOptions) -> Model:
        from .reading import read_folder

        return read_folder(source, options)

    def check(self, model: Model) -> None:
        """Our own class runs whatever else tokenizer.json cannot express."""
        check_no_fallback_tokens(model)

    def write(self, model: Model, path: Path, roles: Roles) -> Exported:
        from .writing import write_folder

        self.check(model)
        is_standard = write_folder(model, path, roles)
        note = "Its files are standard." if is_standard else "It needs this package, and trust_remote_code=True."
        return Exported(format=self.name, note=note, arguments={})


TRANSFORMERS_FOLDER = TransformersFolder()
