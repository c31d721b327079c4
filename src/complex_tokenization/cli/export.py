import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..api.tokenizer import Tokenizer, model_of
from ..base.atomic import replacing
from ..display.readable import printable
from ..interop.export import exact_tiktoken_arguments, exact_tokenizer_json
from ..interop.pretrained import save_pretrained
from ..interop.tiktoken_file import to_rank_file
from .options import ModelArgument, check_outputs


class Format(StrEnum):
    huggingface = "huggingface"
    tiktoken = "tiktoken"
    transformers = "transformers"


_BY_EXTENSION = {".json": Format.huggingface, ".tiktoken": Format.tiktoken}
# They are listed, because a folder's name may have a dot too, as Qwen2.5-0.5B and whisper.en do.
_OTHER_EXTENSIONS = (
    *(".gguf", ".ggml", ".llamafile", ".model", ".spm", ".sentencepiece", ".vocab", ".merges", ".bpe", ".tekken"),
    *(".safetensors", ".onnx", ".tflite", ".mlmodel", ".bin", ".ckpt", ".pt", ".pth", ".pb", ".proto", ".h5", ".nemo"),
    *(".pkl", ".pickle", ".joblib", ".npy", ".npz", ".msgpack", ".parquet", ".arrow", ".sqlite", ".db", ".counts"),
    *(".txt", ".csv", ".tsv", ".jsonl", ".ndjson", ".json5", ".yaml", ".yml", ".toml", ".xml", ".html", ".jinja"),
    *(".md", ".py", ".js", ".wasm", ".dat", ".pdf", ".png", ".svg"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".7z"),
)
_OTHER_NAMES = ("tekken.json", "vocab.json", "encoder.json", "tokenizer_config.json", "special_tokens_map.json")
_Role = Annotated[str | None, typer.Option(metavar="TOKEN", help="For a folder: the special token in this role.")]


def export(
    model: ModelArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="NAME.json, NAME.tiktoken, or a folder.")
    ],
    format: Annotated[Format | None, typer.Option(help="What to write.  [default: by the output's name]")] = None,
    bos_token: _Role = None,
    eos_token: _Role = None,
    pad_token: _Role = None,
    chat_template: Annotated[Path | None, typer.Option(metavar="FILE", help="For a folder: a Jinja template.")] = None,
) -> None:
    """Write a model for other libraries, with the very same ids.

    tokenizer.json and tiktoken express plain BPE only. A folder for transformers takes any model.
    """
    loaded = model_of(Tokenizer.load(model))
    format = format or _format_named_by(output)
    roles = {"bos_token": bos_token, "eos_token": eos_token, "pad_token": pad_token}
    check_outputs([output], [model])
    if format is Format.transformers:
        template = _read_template(chat_template) if chat_template else None
        is_standard = save_pretrained(loaded, output, roles, template)
        note = "Its files are standard." if is_standard else "It needs this package, and trust_remote_code=True."
    elif chat_template or any(text is not None for text in roles.values()):
        raise ValueError(
            "Only a folder holds the roles of tokens and a chat template. Leave those options out, or write one "
            "with -o FOLDER --format transformers."
        )
    elif format is Format.huggingface:
        with replacing(output) as file:
            file.write(exact_tokenizer_json(loaded))
        note = "Load it with tokenizers.Tokenizer.from_file."
    else:
        with replacing(output) as file:
            arguments = exact_tiktoken_arguments(loaded)
            file.write(to_rank_file(arguments.pop("mergeable_ranks")))
        print(json.dumps(arguments))
        note = "A rank file holds no pattern or special tokens, so those are printed."
    print(f"Wrote {printable(str(output))}. {note}", file=sys.stderr)


def _format_named_by(output: Path) -> Format:
    extension = output.suffix.lower()
    names_another_format = extension in _OTHER_EXTENSIONS or output.name.lower() in _OTHER_NAMES
    if names_another_format and not output.is_dir():
        raise ValueError(
            f"{output} names a file of a format that this command does not write. Use NAME.json for a tokenizer.json, "
            "NAME.tiktoken for a rank file, or a folder's name. To keep this name, say what to write with --format, "
            "such as --format transformers for a folder."
        )
    return _BY_EXTENSION.get(extension, Format.transformers)


def _read_template(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8. Save the chat template as UTF-8.") from None
