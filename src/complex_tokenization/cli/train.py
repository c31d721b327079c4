import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from ..corpus.counts import Corpus
from ..display import printable
from ..formats.atomic import replacing
from ..formats.model_file import model_to_json
from ..recipe import Recipe
from ..training.engine import Goal
from ..training.sources import CorpusSource
from ..training.stats_file import stats_to_csv
from .counting import CountingOptions, Sources
from .options import FilesArgument, ModelOutputOption, ReadingOptions, VocabSizeOption, check_outputs
from .settings import SettingOptions


def train(
    files: FilesArgument,
    output: ModelOutputOption,
    vocab_size: VocabSizeOption,
    settings: SettingOptions,
    reading: ReadingOptions,
    counting: CountingOptions,
    min_count: Annotated[
        int, typer.Option(min=1, metavar="N", help="Drop rarer words before merging, to save memory.")
    ] = 1,
    min_frequency: Annotated[int, typer.Option(metavar="N", help="Never merge what occurs less often.")] = 1,
    max_token_bytes: Annotated[int, typer.Option(metavar="N", help="Never make a longer token.")] = 1024,
    refine: Annotated[
        bool, typer.Option("--refine", help="Train larger, keep the best tokens, and encode with the fewest.")
    ] = False,
    parity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE...",
            help="Be fair to each source's language. Give one text's translation for each.",
        ),
    ] = None,
    ordinary_merges: Annotated[
        int, typer.Option(min=0, metavar="N", help="With --parity: how many ordinary merges come first.")
    ] = 0,
    stats: Annotated[Path | None, typer.Option(metavar="FILE", help="Write per-merge statistics as CSV.")] = None,
    spellings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --from: write each new token's old ids as JSON.")
    ] = None,
) -> None:
    """Learn a tokenizer from text.

    A FILE may also be one that `ctok count` wrote. By default each line of a text file is a document, so no token
    holds a newline. For source code, use --documents file.
    """
    if spellings and not settings.base:
        raise ValueError("--spellings needs --from.")
    if ordinary_merges and not parity:
        raise ValueError("--ordinary-merges needs --parity.")
    if refine and (parity or stats or spellings):
        raise ValueError("--refine leaves no merges, so it cannot go with --parity, --stats or --spellings.")
    if parity and len(set(files)) < len(files):
        raise ValueError("With --parity, each source is one language. Name each only once.")
    if parity and len(parity) != len(files):
        raise ValueError(f"--parity needs one development file for each of the {len(files)} sources, in their order.")
    tokenizer, sources = settings.tokenizer(), Sources(files, reading, counting)
    check_outputs([output, stats, spellings], [*sources.paths, *(parity or ())])
    old_size, recipe, progress = tokenizer.vocab_size, Recipe.of(tokenizer._model), counting.shows_progress
    limits: dict[str, Any] = {"min_frequency": min_frequency, "max_token_bytes": max_token_bytes, "progress": progress}
    goal = Goal(None, vocab_size, on_merge=None, **limits)
    with ExitStack() as drafts:  # Opened first, so that a path that cannot work costs no training.
        model_file = drafts.enter_context(replacing(output))
        stats_file, spellings_file = (path and drafts.enter_context(replacing(path)) for path in (stats, spellings))
        if parity:
            development = {name: list(reading.reader([path])) for name, path in zip(files, parity, strict=True)}
            corpora = {name: _pruned(sources.count(recipe, only=name), min_count) for name in files}
            tokenizer.train_with_parity(
                corpora, development, vocab_size=vocab_size, ordinary_merges=ordinary_merges, **limits
            )
        elif refine:
            from ..tuning import trained_and_refined

            corpus = _pruned(sources.count(recipe), min_count)
            tokenizer = trained_and_refined(tokenizer, corpus, vocab_size, threads=counting.threads, **limits)
        else:  # The corpus is made inside, so that it can be freed before merging.
            tokenizer._learner.train(lambda: CorpusSource(_pruned(sources.count(recipe), min_count), "native"), goal)
        model_file.write(model_to_json(tokenizer._model))
        if stats_file:
            stats_file.write(stats_to_csv(tokenizer.stats))
        if spellings_file:
            spellings_file.write(msgspec.json.encode(tokenizer.spellings(old_size)) + b"\n")
    summary = (
        f"Wrote {printable(str(output))}: {tokenizer.vocab_size:,} tokens, {len(tokenizer._model.merges):,} merges"
    )
    if bytes_per_token := tokenizer._learner.bytes_per_token():
        summary += f", {bytes_per_token:.2f} bytes per token on the training text"
    print(f"{summary}.", file=sys.stderr)


def _pruned(corpus: Corpus, min_count: int) -> Corpus:
    if min_count == 1:
        return corpus
    kept = corpus.without_rare_words(min_count)
    lost = 1 - kept.total_bytes / corpus.total_bytes if corpus.total_bytes else 0
    print(f"--min-count {min_count} dropped {lost:.2%} of the text.", file=sys.stderr)
    return kept
