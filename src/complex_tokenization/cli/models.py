"""The MODEL that a command takes, and the tables that it prints."""

import sys
from dataclasses import asdict, dataclass, replace
from typing import Annotated

import typer

from ..api.tokenizer import Tokenizer
from ..base import warn
from ..display.readable import printable
from ..interop.formats import EXPORT_FORMATS, obstacles_of
from ..interop.protocol import ReadOptions
from ..interop.sources import located
from ..models import Model
from ..rules import Likelihood
from ..storage.lookalikes import FileKind
from .options import Option, with_flags


def print_table(rows: list[list[str]], left: int, stderr: bool = False) -> None:
    """The first row is the header. Columns after the first `left` hold numbers. No cell is ever cut."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(rows[0]):
        if index < left:
            table.add_column(Text(title), justify="left")
        else:
            stacked = title.replace(" / ", "/ ").replace(" ", "\n")
            table.add_column(Text(stacked), justify="right")
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    Console(width=100_000, stderr=stderr).print(table)


_FOREIGN_FILES = "tokenizer.json, tekken.json, vocab.txt, or a SentencePiece, GGUF or rank file"
MODEL_HELP = f"A model file, a hub name, a folder, {_FOREIGN_FILES}."

ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=f"A hub name, a folder, {_FOREIGN_FILES}.")]
FamilyOption = Annotated[str | None, Option("For a rank file: llama3, llama4, qwen2, or a tiktoken encoding.", "NAME")]


@dataclass(frozen=True)
class SourceOptions:
    family: FamilyOption = None
    revision: Annotated[str | None, Option("On the hub: a branch, tag or commit.", "NAME")] = None
    subfolder: Annotated[str | None, Option("Where the tokenizer lies in the folder or the repository.", "PATH")] = None

    def tokenizer(self, model: str) -> Tokenizer:
        return Tokenizer.from_pretrained(model, **asdict(self))

    def tokenizers(self, model: str, other: str) -> list[Tokenizer]:
        """The family goes to whichever is a rank file. The other options are the first model's."""
        if self.family is None or located(other, ReadOptions()).kind is not FileKind.RANKS:
            return [self.tokenizer(model), Tokenizer.from_pretrained(other)]
        has_ranks = located(model, ReadOptions(None, self.revision, self.subfolder)).kind is FileKind.RANKS
        first = self if has_ranks else replace(self, family=None)
        return [first.tokenizer(model), Tokenizer.from_pretrained(other, family=self.family)]


def warn_if_slow(tokenizer: Tokenizer) -> None:
    pretokenizer = tokenizer.model.phase.pretokenizer
    if pretokenizer.is_native:
        return
    recognised = pretokenizer.recognised()
    if recognised.is_native:
        names = [str(splitter) for splitter in recognised.splitters]
        advice = f"In Python, with_pretokenizer({names}) runs the same one natively"
    else:
        advice = "The patterns that have a name, such as gpt4o, run natively"
    warn(f"This pattern runs slowly, in Python and on one thread. {advice}.")


def place_lines(model: Model) -> list[str]:
    """Say where the model runs."""
    obstacles = obstacles_of(model)
    answers = {"transformers": "only with this package, so not in most servers" if obstacles["huggingface"] else "yes"}
    if obstacles["sentencepiece"] and not isinstance(model.rule, Likelihood):  # Few others are meant for it.
        del obstacles["sentencepiece"]
    for name, obstacle in obstacles.items():
        answers[EXPORT_FORMATS[name].title] = f"no: {with_flags(obstacle)}" if obstacle else "yes"
    return ["Where it runs:", *(f"  {title:<16}{printable(answer)}" for title, answer in answers.items())]


def report_places(tokenizer: Tokenizer) -> None:
    print(*place_lines(tokenizer.model), sep="\n", file=sys.stderr)
