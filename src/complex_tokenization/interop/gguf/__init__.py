"""The tokenizer in a GGUF file, as llama.cpp runs it."""

from pathlib import Path

from ...model.model import Model
from ..protocol import ROLE_OPTIONS, Exported, Format, WriteOptions


class Gguf(Format):
    name = "gguf"
    title = "llama.cpp"
    extension = ".gguf"
    options = (*ROLE_OPTIONS, "weights", "llama_cpp")

    def check(self, model: Model) -> None:
        from .writing import keys_of

        keys_of(model)

    def write(self, model: Model, path: Path, options: WriteOptions) -> Exported:
        from ..targets import check_fits_weights, end_ids_of_weights
        from .files import write_with_weights, write_without_weights
        from .writing import keys_of, with_end_ids

        if (options.weights is None) != (options.llama_cpp is None):
            raise ValueError(
                "llama.cpp's own code converts the weights, so give both folders: weights (--weights), and "
                "llama.cpp's source as llama_cpp (--llama-cpp)."
            )
        keys = keys_of(model)
        if options.weights is None or options.llama_cpp is None:
            write_without_weights(keys, path)
            note = "It holds the tokenizer alone. For a model that generates, add --weights and --llama-cpp."
        else:
            weights = Path(options.weights)
            check_fits_weights(model, weights)
            keys = with_end_ids(keys, end_ids_of_weights(model, weights))
            write_with_weights(keys, path, weights, Path(options.llama_cpp))
            note = "It holds the weights too."
        if "eos_token_id" not in keys:
            note += " It names no --eos-token, so llama.cpp will take an ordinary token for the end of a text."
        return Exported(format=self.name, note=note, arguments={})


GGUF = Gguf()
