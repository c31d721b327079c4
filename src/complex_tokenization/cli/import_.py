import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..api.tokenizer import Tokenizer
from ..display.readable import printable
from ..storage.lookalikes import FileKind, kind_of_file
from .options import ModelOutputOption, check_outputs
from .settings import PRETOKENIZER_HELP, splitters_of


def import_(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A hub name, a folder, a tokenizer.json, or a tiktoken rank file.")
    ],
    output: ModelOutputOption,
    pretokenizer: Annotated[list[str] | None, typer.Option(metavar="NAME", help=PRETOKENIZER_HELP)] = None,
    special: Annotated[
        list[str] | None, typer.Option(metavar="TOKEN=ID", help="A special token of a rank file. Repeatable.")
    ] = None,
) -> None:
    """Make a model of another library's tokenizer.

    It must be byte-level BPE, and every id is kept. A rank file holds no pattern, so it needs --pretokenizer.
    """
    check_outputs([output], [source])
    if _is_rank_file(source, pretokenizer):
        if not pretokenizer:
            raise FileKind.RANKS.refusal(source)
        special_tokens = dict(map(_special_token, special or ()))
        splitters = splitters_of(pretokenizer)
        tokenizer = Tokenizer.from_tiktoken(source, pretokenizer=splitters, special_tokens=special_tokens)
    else:
        tokenizer = Tokenizer.from_huggingface(source)  # First, as no change of options mends a wrong file.
        if pretokenizer or special:
            raise ValueError(
                "--pretokenizer and --special are for rank files. A tokenizer.json has its own, so leave them out."
            )
    tokenizer.save(output)
    print(f"Wrote {printable(str(output))}: {tokenizer.vocab_size:,} tokens.", file=sys.stderr)


def _is_rank_file(source: str, pretokenizer: list[str] | None) -> bool:
    """Go by the content where it tells, and otherwise by the name and the options."""
    path = Path(source)
    kind = kind_of_file(path)
    if kind:
        return kind is FileKind.RANKS
    if (path / "tokenizer.json").is_file() or path.suffix.lower() == ".json":
        return False
    has_rank_name = ".tiktoken" in path.name.lower() or path.suffix.lower() == ".model"
    if has_rank_name and not pretokenizer:
        return path.exists() or "://" in source
    is_hub_name = re.fullmatch(r"[\w-]+/[\w.-]+", source) and not path.parent.exists()
    return bool(pretokenizer) and (has_rank_name or not is_hub_name)


def _special_token(option: str) -> tuple[str, int]:
    text, _, number = option.rpartition("=")
    if not number.isdecimal():
        raise ValueError(f"--special needs TOKEN=ID, such as '<|endoftext|>=100257', not {option!r}.")
    return text, int(number)
