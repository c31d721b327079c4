import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..display.readable import printable
from ..interop.table import EXPORT_FORMATS
from ..interop.transformers_folder.stale_files import tokenizer_files_in
from .models import ModelArgument, SourceOptions
from .options import ForceOption, check_outputs

_FormatName = StrEnum("_FormatName", list(EXPORT_FORMATS))  # type: ignore[misc]
_FILE_NAMES = ", ".join(f"NAME{format.extension}" for format in EXPORT_FORMATS.values() if format.extension)
_Role = Annotated[
    str | None,
    typer.Option(
        metavar="TOKEN", help="For a folder or GGUF: the special token in this role.  [default: the model's own]"
    ),
]
_Adding = Annotated[bool | None, typer.Option(help="Have that token added to each text.  [default: as the model says]")]


def export(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PATH", help=f"{_FILE_NAMES}, or a folder.")],
    source: SourceOptions,
    format: Annotated[_FormatName | None, typer.Option(help="What to write.  [default: by the output's name]")] = None,
    bos_token: _Role = None,
    eos_token: _Role = None,
    pad_token: _Role = None,
    chat_template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a folder or GGUF: a Jinja template.")
    ] = None,
    add_bos_token: _Adding = None,
    add_eos_token: _Adding = None,
    add_prefix_space: Annotated[
        bool, typer.Option("--add-prefix-space", help="For a folder: put a space before each text that has none.")
    ] = False,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For GGUF: a transformers model to convert too.  [default: MODEL]"),
    ] = None,
    llama_cpp: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For GGUF: llama.cpp's source, to convert the weights with.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Write a model for other libraries, with the very same ids.

    A folder for transformers takes any model. `ctok show MODEL` says which other formats do.
    """
    tokenizer = source.tokenizer(model)
    check_outputs([output], [model, Path(model, source.subfolder or ""), *tokenizer_files_in(Path(model))])
    if Path(model).parent.resolve() / Path(model).name in tokenizer_files_in(output.resolve()):
        raise ValueError(f"Writing a tokenizer to {output} would destroy {model}. Choose another folder.")
    exported = tokenizer.export(
        output,
        format=format,
        bos_token=bos_token,
        eos_token=eos_token,
        pad_token=pad_token,
        chat_template=_read_template(chat_template) if chat_template else None,
        add_bos_token=add_bos_token,
        add_eos_token=add_eos_token,
        add_prefix_space=add_prefix_space or None,
        weights=weights or (Path(model, source.subfolder or "") if llama_cpp else None),
        llama_cpp=llama_cpp,
        force=force,
    )
    report = f"Wrote {printable(str(output))}. {exported['note']}"
    if exported["arguments"]:
        print(json.dumps(exported["arguments"]))
        report += " Those are printed."
    print(report, file=sys.stderr)


def _read_template(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8. Save the chat template as UTF-8.") from None
