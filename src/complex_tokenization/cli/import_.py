import sys
from typing import Annotated

import typer

from ..display import printable
from ..tokenizer import Tokenizer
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

    It must be byte-level BPE, and every id is kept. A rank file holds no pattern, so it needs --pretokenizer. With
    that option, a file is read as one unless it ends in .json.
    """
    check_outputs([output], [source])
    if source.lower().endswith((".tiktoken", ".model")) and not pretokenizer:
        raise ValueError("A rank file holds no pattern. Name it with --pretokenizer, such as gpt4 for cl100k_base.")
    if pretokenizer and not source.lower().endswith(".json"):
        special_tokens = dict(map(_special_token, special or ()))
        tokenizer = Tokenizer.from_tiktoken(
            source, pretokenizer=splitters_of(pretokenizer), special_tokens=special_tokens
        )
    elif pretokenizer or special:
        raise ValueError("--pretokenizer and --special are for rank files. A tokenizer.json has its own.")
    else:
        tokenizer = Tokenizer.from_huggingface(source)
    tokenizer.save(output)
    print(f"Wrote {printable(str(output))}: {tokenizer.vocab_size:,} tokens.", file=sys.stderr)


def _special_token(option: str) -> tuple[str, int]:
    text, _, number = option.rpartition("=")
    if not number.isdecimal():
        raise ValueError(f"--special needs TOKEN=ID, such as '<|endoftext|>=100257', not {option!r}.")
    return text, int(number)
