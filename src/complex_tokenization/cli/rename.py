import sys
from pathlib import Path
from typing import Annotated

import typer

from ..display.readable import printable
from ..interop.transformers_folder.stale_files import tokenizer_files_in
from ..storage.lookalikes import Output
from .models import ModelArgument, SourceOptions
from .options import ForceOption, ModelOutputOption, check_outputs, check_replaceable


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
