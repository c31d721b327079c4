"""The commands from one file of a model to another: import, export and rename."""

import json
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..api.tokenizer import Tokenizer
from ..display.readable import printable
from ..interop.formats import BY_EXTENSION, EXPORT_FORMATS, read_source
from ..interop.sources import tokenizer_files_in
from ..storage.lookalikes import Output
from ..text.splitters import Pretokenizer
from .models import FOREIGN_FILES, ModelArgument, SourceOptions, warn_if_slow
from .options import ForceOption, ModelOutputOption, check_outputs, check_replaceable, text_of_template, with_flags
from .settings import PRETOKENIZER_HELP, splitters_of


def import_(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help=f"A hub name, a folder, {FOREIGN_FILES}.")],
    output: ModelOutputOption,
    within: SourceOptions,
    pretokenizer: Annotated[list[str] | None, typer.Option(metavar="NAME", help=PRETOKENIZER_HELP)] = None,
    special: Annotated[
        list[str] | None, typer.Option(metavar="TOKEN=ID", help="A special token of a rank file. Repeatable.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Make a model of another library's tokenizer.

    Every id is kept. A rank file holds no pattern, so it needs --family or --pretokenizer.
    """
    check_outputs([output], [source, *tokenizer_files_in(Path(source, within.subfolder or ""))])
    check_replaceable({Output.MODEL: output}, force)
    pattern = Pretokenizer.of(splitters_of(pretokenizer)) if pretokenizer else None
    special_ids = dict(map(_special_token, special or ()))
    tokenizer = Tokenizer.of(read_source(source, **asdict(within), pretokenizer=pattern, special_tokens=special_ids))
    tokenizer.save(output)
    warn_if_slow(tokenizer)
    print(f"Wrote {printable(str(output))}: {tokenizer.vocab_size:,} tokens.", file=sys.stderr)


def _special_token(option: str) -> tuple[str, int]:
    text, _, number = option.rpartition("=")
    if not number.isdecimal():
        raise ValueError(f"--special needs TOKEN=ID, such as '<|endoftext|>=100257', not {option!r}.")
    return text, int(number)


_FormatName = StrEnum("_FormatName", list(EXPORT_FORMATS))  # type: ignore[misc]
_FILE_NAMES = ", ".join(f"NAME{extension}" for extension in BY_EXTENSION)
_Role = Annotated[
    str | None,
    typer.Option(metavar="TOKEN", help="The special token in this role.  [default: the model's own]"),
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
    unk_token: _Role = None,
    mask_token: _Role = None,
    model_max_length: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="For a folder: the most tokens that the model reads.")
    ] = None,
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
        unk_token=unk_token,
        mask_token=mask_token,
        model_max_length=model_max_length,
        chat_template=text_of_template(chat_template),
        add_bos_token=add_bos_token,
        add_eos_token=add_eos_token,
        add_prefix_space=add_prefix_space or None,
        weights=weights or (Path(model, source.subfolder or "") if llama_cpp else None),
        llama_cpp=llama_cpp,
        force=force,
    )
    report = f"Wrote {printable(str(output))}. {with_flags(exported['note'])}"
    if exported["arguments"]:
        print(json.dumps(exported["arguments"]))
        report += " Those are printed."
    print(report, file=sys.stderr)


def rename(
    model: ModelArgument,
    names: Annotated[list[str], typer.Argument(metavar="OLD NEW", help="A special token's text, and its new one.")],
    output: ModelOutputOption,
    source: SourceOptions,
    force: ForceOption = False,
) -> None:
    """Give reserved or other special tokens new texts.

    No id moves, so shards and weights stay good.
    """
    old, new = names[::2], names[1::2]
    if not len(set(old)) == len(old) == len(new):
        raise ValueError("Give each old text once, with its new one, as in: '<|reserved_0|>' '<|tool|>'.")
    check_outputs([output], [model, *tokenizer_files_in(Path(model, source.subfolder or ""))])
    check_replaceable({Output.MODEL: output}, force)
    tokenizer = source.tokenizer(model)
    tokenizer.rename_special_tokens(dict(zip(old, new, strict=True)))
    tokenizer.save(output)
    print(f"Wrote {printable(str(output))}, with {len(old):,} renamed.", file=sys.stderr)
