import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..api.tokenizer import tokenizer_of
from ..display.readable import printable
from ..interop.importing import read_source
from ..interop.protocol import ReadOptions
from ..interop.transformers_folder.stale_files import tokenizer_files_in
from ..storage.lookalikes import Output
from ..text.splitters import Pretokenizer
from ..training.learner import Learner
from .models import FOREIGN_FILES, SourceOptions, warn_if_slow
from .options import ForceOption, ModelOutputOption, check_outputs, check_replaceable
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
    options = ReadOptions(
        **asdict(within),
        pretokenizer=Pretokenizer.of(splitters_of(pretokenizer)) if pretokenizer else None,
        special_tokens=dict(map(_special_token, special or ())),
        is_import=True,
    )
    model = read_source(source, options)
    tokenizer = tokenizer_of(Learner(model))
    tokenizer.save(output)
    warn_if_slow(tokenizer)
    print(f"Wrote {printable(str(output))}: {tokenizer.vocab_size:,} tokens.", file=sys.stderr)


def _special_token(option: str) -> tuple[str, int]:
    text, _, number = option.rpartition("=")
    if not number.isdecimal():
        raise ValueError(f"--special needs TOKEN=ID, such as '<|endoftext|>=100257', not {option!r}.")
    return text, int(number)
