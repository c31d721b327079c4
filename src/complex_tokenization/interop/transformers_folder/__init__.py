"""A folder that transformers' AutoTokenizer loads, here or on the hub."""

from pathlib import Path

from ...model.model import Model
from ..protocol import ROLE_OPTIONS, Exported, Format, WriteOptions


class TransformersFolder(Format):
    name = "transformers"
    title = "A folder for transformers"
    advice = "`save_pretrained` (`ctok export MODEL -o FOLDER --format transformers`) serves it to transformers"
    options = (*ROLE_OPTIONS, "add_prefix_space")

    def check(self, model: Model) -> None:
        """Our own class runs whatever else tokenizer.json cannot express."""

    def write(self, model: Model, path: Path, options: WriteOptions) -> Exported:
        from .writing import write_folder

        is_standard = write_folder(model, path, options.add_prefix_space, options.force)
        note = "Its files are standard." if is_standard else "It needs this package, and trust_remote_code=True."
        return Exported(format=self.name, note=note, arguments={})


TRANSFORMERS_FOLDER = TransformersFolder()
