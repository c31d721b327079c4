"""The commands that learn from text: count, train and tune."""

import csv
import io
import json
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ..api.tokenizer import Tokenizer
from ..base import replacing, thread_count, warn, whole_number
from ..corpus.dask_jobs import dask_client
from ..corpus.texts import Mixture, Sources, counts_of
from ..display.readable import printable
from ..models import CountSettings
from ..reading.reader import Reader
from ..storage.counts_file import is_counts_file
from ..storage.lookalikes import Output
from ..storage.model_file import model_to_json
from ..text import NAMED_BANS, Ban
from ..text.specials import default_eos_token
from ..training.learner import MergeStats
from ..training.options import MAX_TOKEN_BYTES
from . import shared
from .models import SourceOptions, print_table, report_places
from .options import Option, given
from .settings import PRETOKENIZER_HELP, EosTokenOption, SettingOptions, SpecialOption, report_new_pattern, splitters_of

WeightOption = Annotated[list[str] | None, Option("Let one of the sources weigh N times as much.", "FILE=N")]
BanOption = Annotated[
    list[str] | None, Option(f"Learn nothing from its matches. Ready-made: {', '.join(NAMED_BANS)}.", "REGEX")
]


@dataclass(frozen=True)
class MixingOptions:
    temperature: Annotated[float | None, Option("Give each source a share by size to the power of 1/T.", "T")] = None
    share: Annotated[list[str] | None, Option("Give a source this share, such as 0.3 or 30%.", "FILE=S")] = None

    @property
    def is_given(self) -> bool:
        return self.temperature is not None or bool(self.share)

    def mixed(self, names: list[str], sources: Sources) -> Sources | Mixture:
        if not self.is_given:
            return sources
        if max(sources.weights.values(), default=1) > 1:
            raise ValueError("--weight cannot go with --temperature or --share. Give that source a --share instead.")
        by_name = {name: sources.only(name) for name in names}
        shares = dict(_share(each, names) for each in self.share or ())
        if len(by_name) < len(names) or len(shares) < len(self.share or ()):
            raise ValueError("In a mixture, name each source only once, and give it at most one share.")
        targets = {by_name[name]: share for name, share in shares.items()}
        return Mixture(by_name.values(), temperature=self.temperature, shares=targets)


@dataclass(frozen=True)
class CountingOptions:
    weight: WeightOption = None
    dask: shared.DaskOption = None
    threads: shared.ThreadsOption = None
    progress: shared.ProgressOption = None

    def sources(self, names: list[str], reading: shared.ReadingOptions) -> Sources:
        weights = dict(_weight(each, names) for each in self.weight or ())
        if self.dask and self.threads:
            warn("--threads has no effect on the counting, which Dask's workers do.")
        return Sources(names, reading.checked(), weights)


def _locations_of(sources: Sources) -> list[str]:
    return [file.location for file in sources.files]


def _weight(option: str, names: list[str]) -> tuple[str, int]:
    name, _, number = option.rpartition("=")
    if name not in names or not number.isdecimal():
        raise ValueError(f"--weight needs one of the sources as it was given, = and a whole number, not {option!r}.")
    return name, whole_number("A weight", int(number), 1)


def _share(option: str, names: list[str]) -> tuple[str, float]:
    name, _, number = option.rpartition("=")
    if name not in names or not re.fullmatch(r"(\d+\.?\d*|\.\d+)%?", number):
        raise ValueError(f"--share needs one of the sources as it was given, = and a share like 0.3, not {option!r}.")
    return name, float(number[:-1]) / 100 if number.endswith("%") else float(number)


def report_sources(tokenizer: Tokenizer) -> None:
    rows = [
        [printable(each["source"]), f"{each['bytes']:,}", f"{each['share']:.1%}", f"{each['bytes_per_token']:.2f}"]
        for each in tokenizer.source_stats
    ]
    if rows:
        print_table([["source", "bytes", "share", "bytes / token"], *rows], left=1, stderr=True)


def count(
    files: shared.FilesArgument,
    output: Annotated[Path, Option("The file to write.", "NAME.counts")],
    settings: SettingOptions,
    source: SourceOptions,
    reading: shared.ReadingOptions,
    counting: CountingOptions,
    banned: BanOption = None,
    force: shared.ForceOption = False,
) -> None:
    """Count a corpus once, to train on it many times.

    `ctok train` takes the file in place of the text, with the same settings, and gives the very same model.
    """
    if not is_counts_file(output.name):
        raise ValueError(f"{output} must end in .counts, which is how `ctok train` knows it.")
    tokenizer = settings.tokenizer(source)
    sources = counting.sources(files, reading)
    shared.check_outputs({Output.COUNTS: output}, _locations_of(sources), force)
    with replacing(output) as file, dask_client(counting.dask) as client:
        count_settings = CountSettings.of(tokenizer.model, Ban.of(banned or ()), may_widen=not settings.fixes_pattern)
        threads = thread_count(counting.threads)
        counts = counts_of(sources, count_settings, threads, shared.shows_progress(counting.progress), client)
        counts.write(file)
    shared.tell(f"Wrote {output}: the counts of {counts.total_bytes:,} bytes.")


@dataclass(frozen=True)
class SteeringOptions:
    require: Annotated[str | None, Option("Texts that must be one token each: one a line, spaces kept.", "FILE")] = None
    banned: BanOption = None
    cover: Annotated[list[str] | None, Option("A script whose common characters get tokens, or all.", "SCRIPT")] = None
    character_coverage: Annotated[
        float | None, Option("With --units characters: how much of the text the alphabet must spell.", "SHARE")
    ] = None
    min_count: Annotated[int, Option("Drop rarer words before merging, to save memory.", "N", min=1)] = 1
    min_frequency: Annotated[int, Option("Never merge what occurs less often.", "N")] = 2
    max_token_bytes: Annotated[int, Option("Never make a longer token.", "N")] = MAX_TOKEN_BYTES

    def arguments(self) -> dict[str, Any]:
        arguments = given(self)
        if path := arguments.pop("require", None):
            arguments["required"] = list(filter(None, Reader(path, format="text", documents="line")))
            if not arguments["required"]:
                raise ValueError(f"{path} is empty. Give it one text on each line, or leave --require out.")
        return arguments


def train(
    files: shared.FilesArgument,
    output: shared.ModelOutputOption,
    vocab_size: shared.VocabSizeOption,
    settings: SettingOptions,
    steering: SteeringOptions,
    mixing: MixingOptions,
    source: SourceOptions,
    reading: shared.ReadingOptions,
    counting: CountingOptions,
    refine: Annotated[bool, Option("Train larger, keep the best tokens, and encode with the fewest.")] = False,
    exportable: Annotated[
        bool | None, Option("With --refine: the unigram rule, which exports.  [default: yes, without scripts]")
    ] = None,
    parity: Annotated[
        list[str] | None,
        Option("Be fair to each source's language. Give one text's translation for each, aligned by line.", "FILE..."),
    ] = None,
    ordinary_merges: Annotated[int, Option("With --parity: how many ordinary merges come first.", "N", min=0)] = 0,
    stats: Annotated[Path | None, Option("Write per-merge statistics as CSV.", "FILE")] = None,
    spellings: Annotated[Path | None, Option("With --from: write each new token's old ids as JSON.", "FILE")] = None,
    force: shared.ForceOption = False,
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
    if settings.variant == "unigram" and (refine or parity or stats):
        raise ValueError("--variant unigram has no merges, so it cannot go with --refine, --parity or --stats.")
    if parity and mixing.is_given:
        raise ValueError("--parity decides each language's merges, so it cannot go with --temperature or --share.")
    if parity and len(set(files)) < len(files):
        raise ValueError("With --parity, each source is one language. Name each only once.")
    if parity and len(parity) != len(files):
        raise ValueError(f"--parity needs one development file for each of the {len(files)} sources, in their order.")
    tokenizer = settings.tokenizer(source)
    old = tokenizer.model
    sources = counting.sources(files, reading)
    inputs = [*_locations_of(sources), *(parity or ()), *filter(None, [steering.require])]
    shared.check_outputs({Output.MODEL: output, Output.STATS: stats, Output.SPELLINGS: spellings}, inputs, force)
    texts = mixing.mixed(files, sources)
    options: dict[str, Any] = steering.arguments() | {"vocab_size": vocab_size, "keep_pattern": settings.fixes_pattern}
    options |= {"progress": shared.shows_progress(counting.progress), "threads": counting.threads}
    with ExitStack() as drafts:  # Opened first, so that a path that cannot work costs no training.
        model_file = drafts.enter_context(replacing(output))
        stats_file = stats and drafts.enter_context(replacing(stats))
        spellings_file = spellings and drafts.enter_context(replacing(spellings))
        options["client"] = drafts.enter_context(dask_client(counting.dask))
        if parity:
            corpora = {name: sources.only(name) for name in files}
            development = {name: reading.reader([path]) for name, path in zip(files, parity, strict=True)}
            tokenizer.train_with_parity(corpora, development, ordinary_merges=ordinary_merges, **options)
        elif refine:
            from ..tuning import train_refined

            rule = {None: None, True: "unigram", False: "fewest"}[exportable]
            tokenizer = train_refined(tokenizer, texts, rule=rule, **options)
        else:
            tokenizer.train(texts, **options)
        model_file.write(model_to_json(tokenizer.model))
        if stats_file:
            stats_file.write(_stats_to_csv(tokenizer.stats))
        if spellings_file:
            spellings_file.write(msgspec.json.encode(tokenizer.spellings(len(old.vocabulary))) + b"\n")
    if tokenizer.model.phase.pretokenizer == old.phase.pretokenizer.widened() != old.phase.pretokenizer:
        shared.tell("Widened the pattern, which cut at the text's marks. --keep-pattern leaves it alone.")
        report_new_pattern(old, old.phase.pretokenizer.widened())
    for share in tokenizer.learner.dropped_shares if steering.min_count > 1 else ():
        shared.tell(f"--min-count {steering.min_count} dropped {share:.2%} of the text.")
    report_sources(tokenizer)
    summary = f"{tokenizer.vocab_size:,} tokens"
    if settings.variant != "unigram":
        summary += f", {len(tokenizer.model.merges):,} merges"
    if history := tokenizer.learner.history:
        last = history[-1]
        summary += f", {last.total_bytes / last.total_tokens[-1]:.2f} bytes per token on the training text"
    shared.tell(f"Wrote {output}: {summary}.")
    report_places(tokenizer)


def _stats_to_csv(stats: list[MergeStats]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(MergeStats.__annotations__))
    writer.writeheader()
    # As a JSON array, a merge is exact, and starts with a bracket, which no spreadsheet takes for a formula.
    writer.writerows({**row, "pair": json.dumps(row["pair"], ensure_ascii=False)} for row in stats)
    return text.getvalue().encode()


def tune(
    files: shared.FilesArgument,
    output: shared.ModelOutputOption,
    vocab_size: shared.VocabSizeOption,
    reading: shared.ReadingOptions,
    mixing: MixingOptions,
    by: Annotated[Literal["tokens", "bits"], Option("Pick the fewest held-out tokens, or bits per byte.")] = "tokens",
    exportable: Annotated[bool, Option("Try only what tokenizer.json expresses.")] = True,
    gguf: Annotated[bool, Option("Try only what llama.cpp runs.")] = False,
    pretokenizer: Annotated[list[str] | None, Option(f"Try only this. {PRETOKENIZER_HELP}", "NAME")] = None,
    banned: BanOption = None,
    weight: WeightOption = None,
    special: SpecialOption = None,
    eos_token: EosTokenOption = None,
    threads: shared.ThreadsOption = None,
    progress: shared.ProgressOption = None,
    force: shared.ForceOption = False,
) -> None:
    """Find the settings that suit your text, and train with them.

    It tries recipes on a sample, and trains the best one on all of the text.
    """
    from ..tuning import search

    sources = CountingOptions(weight=weight).sources(files, reading)
    shared.check_outputs({Output.MODEL: output}, _locations_of(sources), force)
    with replacing(output) as file:
        tokenizer, winner, trials = search.tune(
            mixing.mixed(files, sources),
            vocab_size,
            by=by,
            exportable=exportable,
            gguf=gguf,
            pretokenizer=splitters_of(pretokenizer) if pretokenizer else None,
            special_tokens=special or (),
            eos_token=default_eos_token(special or ()) if eos_token is None else eos_token,
            banned=banned or (),
            progress=shared.shows_progress(progress),
            threads=threads,
        )
        file.write(model_to_json(tokenizer.model))
    flat = trials[0]
    table = [["recipe", "tokens", "vs. flat", "bits / byte", "vs. flat"]]
    for name, tokens, bits in trials:
        mark = "*" if name == winner.recipe else " "
        token_change = f"{tokens / flat.tokens - 1:+.1%}"
        bit_change = f"{bits / flat.bits_per_byte - 1:+.1%}"
        table.append([f"{mark} {name}", f"{tokens:,}", token_change, f"{bits:.3f}", bit_change])
    print_table(table, left=1)
    report_sources(tokenizer)
    shared.tell(f"Wrote {output}: {winner.recipe}, {tokenizer.vocab_size:,} tokens.")
    report_places(tokenizer)
