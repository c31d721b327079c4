"""Handing a model to other libraries, exactly or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..base.arguments import flag, one_of
from ..base.inexact import InexactError
from ..model.model import Model
from .chosen_roles import with_chosen_roles
from .folders import TOKENIZER_FILE
from .gguf import GGUF
from .protocol import ROLE_OPTIONS, Exported, Format, WriteOptions
from .table import EXPORT_FORMATS
from .targets import check_fits_weights, check_replaceable
from .transformers_folder import TRANSFORMERS_FOLDER

_BY_EXTENSION = {format.extension: format for format in EXPORT_FORMATS.values() if format.extension}
# They are listed, because a folder's name may have a dot too, as Qwen2.5-0.5B and whisper.en do.
_FILE_EXTENSIONS = (
    *(".ggml", ".llamafile", ".model", ".spm", ".sentencepiece", ".vocab", ".merges", ".bpe", ".tekken"),
    *(".safetensors", ".onnx", ".tflite", ".mlmodel", ".bin", ".ckpt", ".pt", ".pth", ".pb", ".proto", ".h5", ".nemo"),
    *(".pkl", ".pickle", ".joblib", ".npy", ".npz", ".msgpack", ".parquet", ".arrow", ".sqlite", ".db", ".counts"),
    *(".txt", ".csv", ".tsv", ".jsonl", ".ndjson", ".json5", ".yaml", ".yml", ".toml", ".xml", ".html", ".jinja"),
    *(".md", ".py", ".js", ".wasm", ".dat", ".pdf", ".png", ".svg"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".7z"),
)
_OTHER_NAMES = ("tekken.json", "vocab.json", "encoder.json", "tokenizer_config.json", "special_tokens_map.json")


def export(model: Model, path: Path, format_name: str | None, options: WriteOptions) -> Exported:
    if format_name is None:
        format = _format_named_by(path)
    else:
        format = EXPORT_FORMATS[one_of("format", format_name, EXPORT_FORMATS)]
    _check_options(options, format)
    model = with_chosen_roles(model, options)
    _check_target(model, path, format, options)
    with explaining_refusal(format, model):
        return format.write(model, path, options)


def _check_target(model: Model, path: Path, format: Format, options: WriteOptions) -> None:
    if format is TRANSFORMERS_FOLDER:
        check_fits_weights(model, path)
    elif not options.force:
        check_replaceable(path, format.name, has_weights=options.weights is not None)
    if path.name == TOKENIZER_FILE:
        check_fits_weights(model, path.parent)


def _check_options(options: WriteOptions, format: Format) -> None:
    flag("force", options.force)
    for name, value in options._asdict().items():
        if value is not None and name.startswith("add_"):
            flag(name, value)
        if value is None or name in (*format.options, "force"):
            continue
        if name in ROLE_OPTIONS:
            raise ValueError(
                "Only a folder or a GGUF file holds the roles of tokens and a chat template. Leave those options out, "
                "or write a folder with `save_pretrained` (-o FOLDER --format transformers)."
            )
        taker = next(each for each in EXPORT_FORMATS.values() if name in each.options)
        option = name.replace("_", "-")
        raise ValueError(f"{name} (--{option}) is only for the format {taker.name}. Leave it out, or write that.")


def _format_named_by(path: Path) -> Format:
    extension = path.suffix.lower()
    has_other_extension = extension in _FILE_EXTENSIONS and extension not in _BY_EXTENSION
    has_other_name = path.name.lower() in _OTHER_NAMES
    if (has_other_extension or has_other_name) and not path.is_dir():
        names = ", ".join(f"NAME{format.extension} for {format.title}" for format in _BY_EXTENSION.values())
        raise ValueError(
            f"{path} names a file of a format that this package does not write. Use {names}, or a folder's name. "
            "To keep this name, say what to write, such as --format transformers (format='transformers' in Python) "
            "for a folder."
        )
    is_folder = extension == GGUF.extension and path.is_dir()
    return TRANSFORMERS_FOLDER if is_folder else _BY_EXTENSION.get(extension, TRANSFORMERS_FOLDER)


@contextmanager
def explaining_refusal(format: Format, model: Model) -> Iterator[None]:
    """Turn an InexactError into a whole message: the reason, its remedy, and a format that takes the model."""
    try:
        yield
    except InexactError as error:
        reason = f"{format.title} cannot express this model exactly: {error}."
        sentences = filter(None, (reason, error.remedy, _other_way(format, model)))
        raise ValueError(" ".join(sentences)) from None


def _other_way(refused: Format, model: Model) -> str | None:
    for format in EXPORT_FORMATS.values():
        if format is not refused and format.advice and format.obstacle(model) is None:
            return f"As it is, {format.advice}."
    return None
