"""The commands from one file of a model to another: import, export and rename."""

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..api.tokenizer import Tokenizer
from ..interop.formats import BY_EXTENSION, EXPORT_FORMATS, read_source
from ..interop.sources import tokenizer_files_in
from ..storage.lookalikes import Output
from ..text import Pretokenizer
from .models import ModelArgument, SourceArgument, SourceOptions, warn_if_slow
from .options import Option, given, with_flags
from .settings import PRETOKENIZER_HELP, splitters_of
from .shared import ForceOption, ModelOutputOption, check_distinct, check_outputs, tell, text_of_template


def import_(
    source: SourceArgument,
    output: ModelOutputOption,
    within: SourceOptions,
    pretokenizer: Annotated[list[str] | None, Option(PRETOKENIZER_HELP, "NAME")] = None,
    special: Annotated[list[str] | None, Option("A special token of a rank file.", "TOKEN=ID")] = None,
    force: ForceOption = False,
) -> None:
    """Make a model of another library's tokenizer.

    Every id is kept. A rank file holds no pattern, so it needs --family or --pretokenizer.
    """
    check_outputs({Output.MODEL: output}, _files_of(source, within), force)
    pattern = Pretokenizer.of(splitters_of(pretokenizer)) if pretokenizer else None
    special_ids = dict(map(_special_token, special or ()))
    tokenizer = Tokenizer.of(read_source(source, **given(within), pretokenizer=pattern, special_tokens=special_ids))
    tokenizer.save(output)
    warn_if_slow(tokenizer)
    tell(f"Wrote {output}: {tokenizer.vocab_size:,} tokens.")


def _files_of(model: str, source: SourceOptions) -> list[str | Path]:
    return [model, *tokenizer_files_in(Path(model, source.subfolder or ""))]


def _special_token(option: str) -> tuple[str, int]:
    text, _, number = option.rpartition("=")
    if not number.isdecimal():
        raise ValueError(f"--special needs TOKEN=ID, such as '<|endoftext|>=100257', not {option!r}.")
    return text, int(number)


_FormatName = StrEnum("_FormatName", list(EXPORT_FORMATS))  # type: ignore[misc]
_FILE_NAMES = ", ".join(f"NAME{extension}" for extension in BY_EXTENSION)
_Role = Annotated[str | None, Option("The special token in this role.  [default: the model's own]", "TOKEN")]
_Adding = Annotated[bool | None, Option("Have that token added to each text.  [default: as the model says]")]


@dataclass(frozen=True)
class WritingOptions:
    format: Annotated[_FormatName | None, Option("What to write.  [default: by the output's name]")] = None
    bos_token: _Role = None
    eos_token: _Role = None
    pad_token: _Role = None
    unk_token: _Role = None
    mask_token: _Role = None
    model_max_length: Annotated[int | None, Option("For a folder: the most tokens of an input.", "N", min=1)] = None
    chat_template: Annotated[Path | None, Option("For a folder or GGUF: a Jinja template.", "FILE")] = None
    add_bos_token: _Adding = None
    add_eos_token: _Adding = None
    add_prefix_space: Annotated[bool, Option("For a folder: put a space before each text that has none.")] = False
    weights: Annotated[
        Path | None, Option("For GGUF: a transformers model to convert too.  [default: MODEL]", "FOLDER")
    ] = None
    llama_cpp: Annotated[Path | None, Option("For GGUF: llama.cpp's source, to convert weights.", "FOLDER")] = None
    force: ForceOption = False


def export(
    model: ModelArgument,
    output: Annotated[Path, Option(f"{_FILE_NAMES}, or a folder.", "PATH")],
    source: SourceOptions,
    writing: WritingOptions,
) -> None:
    """Write a model for other libraries, with the very same ids.

    A folder for transformers takes any model. `ctok show MODEL` says which other formats do.
    """
    tokenizer = source.tokenizer(model)
    folder = Path(model, source.subfolder or "")
    check_distinct([output], [folder, *_files_of(model, source)])
    if Path(model).parent.resolve() / Path(model).name in tokenizer_files_in(output.resolve()):
        raise ValueError(f"Writing a tokenizer to {output} would destroy {model}. Choose another folder.")
    options = given(writing)
    options["chat_template"] = text_of_template(writing.chat_template)
    options["add_prefix_space"] = writing.add_prefix_space or None
    if writing.llama_cpp:
        options.setdefault("weights", folder)
    exported = tokenizer.export(output, **options)
    report = f"Wrote {output}. {with_flags(exported['note'])}"
    if exported["arguments"]:
        print(json.dumps(exported["arguments"]))
        report += " Those are printed."
    tell(report)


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
    check_outputs({Output.MODEL: output}, _files_of(model, source), force)
    tokenizer = source.tokenizer(model)
    tokenizer.rename_special_tokens(dict(zip(old, new, strict=True)))
    tokenizer.save(output)
    tell(f"Wrote {output}, with {len(old):,} renamed.")
