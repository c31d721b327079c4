import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from ..api.tokenizer import Tokenizer, learner_of, model_of
from ..base.atomic import replacing
from ..corpus.countable import Countable, Uncounted, WithoutRareWords
from ..display.readable import printable
from ..reading.reader import Reader
from ..storage.lookalikes import Output
from ..storage.model_file import model_to_json
from ..training.options import MAX_TOKEN_BYTES
from ..training.stats_file import stats_to_csv
from .counting import BanOption, CountingOptions, MixingOptions, report_sources
from .models import SourceOptions, report_places
from .options import (
    FilesArgument,
    ForceOption,
    ModelOutputOption,
    ReadingOptions,
    VocabSizeOption,
    check_outputs,
    check_replaceable,
)
from .settings import SettingOptions, report_new_pattern


@dataclass(frozen=True)
class SteeringOptions:
    require: Annotated[
        str | None, typer.Option(metavar="FILE", help="Texts that must be one token each: one a line, spaces kept.")
    ] = None
    ban: BanOption = None
    cover: Annotated[
        list[str] | None,
        typer.Option(metavar="SCRIPT", help="Give a script's common characters a token each, or all. Repeatable."),
    ] = None
    character_coverage: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="With --units characters: how much of the text the alphabet must spell."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        required = list(filter(None, Reader(self.require, format="text", documents="line"))) if self.require else []
        if self.require and not required:
            raise ValueError(f"{self.require} is empty. Give it one text on each line, or leave --require out.")
        return {
            "required": required,
            "banned": self.ban or (),
            "cover": self.cover or (),
            "character_coverage": self.character_coverage,
        }


def train(
    files: FilesArgument,
    output: ModelOutputOption,
    vocab_size: VocabSizeOption,
    settings: SettingOptions,
    steering: SteeringOptions,
    mixing: MixingOptions,
    source: SourceOptions,
    reading: ReadingOptions,
    counting: CountingOptions,
    min_count: Annotated[
        int, typer.Option(min=1, metavar="N", help="Drop rarer words before merging, to save memory.")
    ] = 1,
    min_frequency: Annotated[int, typer.Option(metavar="N", help="Never merge what occurs less often.")] = 2,
    max_token_bytes: Annotated[int, typer.Option(metavar="N", help="Never make a longer token.")] = MAX_TOKEN_BYTES,
    refine: Annotated[
        bool, typer.Option("--refine", help="Train larger, keep the best tokens, and encode with the fewest.")
    ] = False,
    exportable: Annotated[
        bool | None,
        typer.Option(help="With --refine: the unigram rule, which exports.  [default: yes, without scripts]"),
    ] = None,
    parity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE...",
            help="Be fair to each source's language. Give one text's translation for each, aligned by line.",
        ),
    ] = None,
    ordinary_merges: Annotated[
        int, typer.Option(min=0, metavar="N", help="With --parity: how many ordinary merges come first.")
    ] = 0,
    stats: Annotated[Path | None, typer.Option(metavar="FILE", help="Write per-merge statistics as CSV.")] = None,
    spellings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --from: write each new token's old ids as JSON.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Learn a tokenizer from text.

    A FILE may also be one that `ctok count` wrote. A text file is one document, so tokens can hold line ends.
    """
    if spellings and not settings.base:
        raise ValueError("--spellings needs --from.")
    if ordinary_merges and not parity:
        raise ValueError("--ordinary-merges needs --parity.")
    if exportable is not None and not refine:
        raise ValueError("--exportable needs --refine, and so does --no-exportable. Plain BPE exports as it is.")
    if refine and (parity or stats or spellings):
        raise ValueError("--refine leaves no merges, so it cannot go with --parity, --stats or --spellings.")
    if parity and mixing.is_given:
        raise ValueError("--parity decides each language's merges, so it cannot go with --temperature or --share.")
    if parity and len(set(files)) < len(files):
        raise ValueError("With --parity, each source is one language. Name each only once.")
    if parity and len(parity) != len(files):
        raise ValueError(f"--parity needs one development file for each of the {len(files)} sources, in their order.")
    tokenizer = settings.tokenizer(source)
    old_size = tokenizer.vocab_size
    old = model_of(tokenizer)
    sources = counting.sources(files, reading)
    check_outputs([output, stats, spellings], [*sources.locations, *(parity or ()), *filter(None, [steering.require])])
    check_replaceable({Output.MODEL: output, Output.STATS: stats, Output.SPELLINGS: spellings}, force)
    texts = _without_rare_words(mixing.mixed(files, sources), min_count)
    options: dict[str, Any] = {
        **steering.arguments(),
        "vocab_size": vocab_size,
        "min_frequency": min_frequency,
        "max_token_bytes": max_token_bytes,
        "keep_pattern": settings.fixes_pattern,
        "progress": counting.shows_progress,
        "threads": counting.threads,
    }
    with ExitStack() as drafts:  # Opened first, so that a path that cannot work costs no training.
        model_file = drafts.enter_context(replacing(output))
        stats_file = stats and drafts.enter_context(replacing(stats))
        spellings_file = spellings and drafts.enter_context(replacing(spellings))
        if parity:
            corpora = {name: _without_rare_words(sources.only(name), min_count) for name in files}
            development = {name: reading.reader([path]) for name, path in zip(files, parity, strict=True)}
            tokenizer.train_with_parity(corpora, development, ordinary_merges=ordinary_merges, **options)
        elif refine:
            from ..tuning import train_refined

            rule = {None: None, True: "unigram", False: "fewest"}[exportable]
            tokenizer = train_refined(tokenizer, texts, rule=rule, **options)
        else:
            tokenizer.train(texts, **options)
        model_file.write(model_to_json(model_of(tokenizer)))
        if stats_file:
            stats_file.write(stats_to_csv(tokenizer.stats))
        if spellings_file:
            spellings_file.write(msgspec.json.encode(tokenizer.spellings(old_size)) + b"\n")
    if model_of(tokenizer).phase.pretokenizer == old.phase.pretokenizer.widened() != old.phase.pretokenizer:
        print("Widened the pattern, which cut at the text's marks. --keep-pattern leaves it alone.", file=sys.stderr)
        report_new_pattern(old, old.phase.pretokenizer.widened())
    report_sources(tokenizer)
    print(f"Wrote {printable(str(output))}: {_summary(tokenizer)}.", file=sys.stderr)
    report_places(tokenizer)


def _summary(tokenizer: Tokenizer) -> str:
    summary = f"{tokenizer.vocab_size:,} tokens, {len(model_of(tokenizer).merges):,} merges"
    bytes_per_token = learner_of(tokenizer).bytes_per_token()
    if bytes_per_token:
        summary += f", {bytes_per_token:.2f} bytes per token on the training text"
    return summary


def _without_rare_words(texts: Uncounted, min_count: int) -> Countable:
    return texts if min_count == 1 else WithoutRareWords(texts, min_count, partial(_report_dropped, min_count))


def _report_dropped(min_count: int, share: float) -> None:
    print(f"--min-count {min_count} dropped {share:.2%} of the text.", file=sys.stderr)
