"""The table of formats: importing, exporting, and where a model runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from ..base.arguments import flag, one_of
from ..base.errors import InexactError
from ..model.model import Model
from ..storage.lookalikes import FileKind
from ..storage.model_file import model_from_json
from .gguf import GGUF
from .protocol import (
    ROLE_OPTIONS,
    Exported,
    Format,
    ReadOptions,
    Source,
    UnsupportedError,
    WriteOptions,
    with_chosen_roles,
)
from .rank_file import RANK_FILE
from .sources import TOKENIZER_FILE, Located, located
from .targets import check_fits_weights, check_replaceable
from .tokenizer_json import TOKENIZER_JSON
from .transformers_folder import TRANSFORMERS_FOLDER

# Each of these modules has `read(file: Located, options: ReadOptions) -> Model`, and is imported when it is used.
READERS = {
    FileKind.TOKENIZER_JSON: "tokenizer_json.reading",
    FileKind.RANKS: "rank_file.reading",
    FileKind.TEKKEN: "tekken.reading",
    FileKind.SENTENCEPIECE: "sentencepiece.reading",
    FileKind.GGUF: "gguf.reading",
}

EXPORT_FORMATS: dict[str, Format] = {
    format.name: format for format in (TOKENIZER_JSON, RANK_FILE, TRANSFORMERS_FOLDER, GGUF)
}


_RUN_BY_THEIR_LIBRARY = (FileKind.TOKENIZER_JSON, FileKind.SENTENCEPIECE)


def read_source(source: Source, options: ReadOptions) -> Model:
    return read_located(located(source, options), options)


def read_located(file: Located, options: ReadOptions) -> Model:
    try:
        model = _model_in(file, options)  # First, as no change of options mends a wrong file.
        if file.kind is not FileKind.RANKS and (options.describe_ranks or options.special_tokens):
            given = "A family is" if options.family is not None else "--pretokenizer and --special are"
            raise ValueError(f"{given} for rank files. {file.name} has its own pattern and tokens, so leave them out.")
        if file.folder is None:
            return model
        from .side_files import with_side_files

        return with_side_files(model, file, file.folder)
    except UnsupportedError as error:
        if file.kind in _RUN_BY_THEIR_LIBRARY:
            advice = "`ctok evaluate` and `ctok score` need no import, and take it as it is"
        else:
            advice = "Pass the model's tokenizer.json instead, or its name on the hub"
        raise ValueError(f"{file.name} cannot be imported, because of {error}. {advice}.") from None


def _model_in(file: Located, options: ReadOptions) -> Model:
    if file.kind is FileKind.MODEL and not options.is_import:
        return model_from_json(file.data, file.name, {}, {})
    if file.kind not in READERS:
        raise file.kind.refusal(file.name)
    reader = import_module(f".{READERS[file.kind]}", __package__)
    model: Model = reader.read(file, options)
    return model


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


_FORMATS = {"tokenizer.json": TOKENIZER_JSON, "llama.cpp": GGUF, "tiktoken": RANK_FILE}


def obstacles_of(model: Model) -> dict[str, str | None]:
    """Return, for each format, why it cannot express the model and what to do, or None if it can."""
    obstacles = {format.name: format.obstacle(model) for format in _FORMATS.values()}
    return {name: f"{error}. {error.remedy}".rstrip() if error else None for name, error in obstacles.items()}


def place_lines(model: Model) -> list[str]:
    obstacles = obstacles_of(model)
    is_standard = obstacles[TOKENIZER_JSON.name] is None
    answers = {"transformers": "yes" if is_standard else "only with this package, so not in most servers"}
    for place, format in _FORMATS.items():
        answers[place] = f"no: {obstacles[format.name]}" if obstacles[format.name] else "yes"
    return ["Where it runs:", *(f"  {place:<16}{answer}" for place, answer in answers.items())]
