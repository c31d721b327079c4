import sys
from enum import StrEnum
from typing import Annotated

import typer

from ..api.tokenizer import model_of
from ..base.atomic import replacing
from ..display.readable import printable
from ..storage.lookalikes import Output
from ..storage.model_file import model_to_json
from ..text.specials import default_eos_token
from .counting import BanOption, CountingOptions, MixingOptions, WeightOption, report_sources
from .models import report_places
from .options import (
    FilesArgument,
    ForceOption,
    ModelOutputOption,
    ProgressOption,
    ReadingOptions,
    ThreadsOption,
    VocabSizeOption,
    check_outputs,
    check_replaceable,
    shows_progress,
)
from .settings import PRETOKENIZER_HELP, EosTokenOption, SpecialOption, splitters_of
from .tables import print_table


class Measure(StrEnum):
    tokens = "tokens"
    bits = "bits"


def tune(
    files: FilesArgument,
    output: ModelOutputOption,
    vocab_size: VocabSizeOption,
    reading: ReadingOptions,
    mixing: MixingOptions,
    by: Annotated[Measure, typer.Option(help="Pick the fewest held-out tokens, or bits per byte.")] = Measure.tokens,
    exportable: Annotated[bool, typer.Option(help="Try only what tokenizer.json expresses.")] = True,
    gguf: Annotated[bool, typer.Option("--gguf", help="Try only what llama.cpp runs.")] = False,
    pretokenizer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Try only this. {PRETOKENIZER_HELP}")
    ] = None,
    ban: BanOption = None,
    weight: WeightOption = None,
    special: SpecialOption = None,
    eos_token: EosTokenOption = None,
    threads: ThreadsOption = None,
    progress: ProgressOption = None,
    force: ForceOption = False,
) -> None:
    """Find the settings that suit your text, and train with them.

    It tries recipes on a sample, and trains the best one on all of the text.
    """
    from ..tuning import search as tuning

    sources = CountingOptions(weight=weight).sources(files, reading)
    check_outputs([output], sources.locations)
    check_replaceable({Output.MODEL: output}, force)
    with replacing(output) as file:
        tokenizer, winner, trials = tuning.tune(
            mixing.mixed(files, sources),
            vocab_size,
            by=by,
            exportable=exportable,
            gguf=gguf,
            pretokenizer=splitters_of(pretokenizer) if pretokenizer else None,
            special_tokens=special or (),
            eos_token=default_eos_token(special or ()) if eos_token is None else eos_token,
            banned=ban or (),
            progress=shows_progress(progress),
            threads=threads,
        )
        file.write(model_to_json(model_of(tokenizer)))
    flat = trials[0]
    table = [["recipe", "tokens", "vs. flat", "bits / byte", "vs. flat"]]
    for name, tokens, bits in trials:
        mark = "*" if name == winner.recipe else " "
        token_change = f"{tokens / flat.tokens - 1:+.1%}"
        bit_change = f"{bits / flat.bits_per_byte - 1:+.1%}"
        table.append([f"{mark} {name}", f"{tokens:,}", token_change, f"{bits:.3f}", bit_change])
    print_table(table, left=1)
    report_sources(tokenizer)
    print(f"Wrote {printable(str(output))}: {winner.recipe}, {tokenizer.vocab_size:,} tokens.", file=sys.stderr)
    report_places(tokenizer)
