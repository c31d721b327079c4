"""What structure is worth to a small transformer. It takes long, so each finished run is kept under build/."""

import json
import os
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from math import log
from multiprocessing import get_context
from random import Random
from statistics import mean

from complex_tokenization import BPETokenizer, Tokenizer, UnigramTokenizer
from complex_tokenization.base.batches import batched
from complex_tokenization.embeddings import Features, features
from complex_tokenization.embeddings.features import table_of
from complex_tokenization.evaluation import TransformerLM
from complex_tokenization.evaluation.metrics import Text
from complex_tokenization.evaluation.transformer_lm import split_off_development
from complex_tokenization.scripts import Hebrew
from complex_tokenization.tuning import tune

from .data import FOLDER, IDS_TABLE, documents, path_of
from .harness import Race, digest, header, row

CORPORA = ("he-pointed", "ar-vocalized", "hi", "ko", "zh", "en")
HELD_OUT_BYTES = 200_000
BLOCK_LINES = 50
_OF_CHARACTERS = ("character", "prefix", "suffix", "space", "n-gram", "shape", "length", "words", "first", "last")


@dataclass(frozen=True)
class Run:
    corpus: str
    vocabulary: str = "flat"  # Or "tuned", "unigram" or "accents last".
    embeddings: str = "plain"  # Or "composed", "characters" or "shuffled".
    megabytes: int = 1
    vocab_size: int = 4096
    settings: TransformerLM = TransformerLM()  # noqa: RUF009

    def composed(self, vocabulary: str = "flat") -> "Run":
        return replace(self, vocabulary=vocabulary, embeddings="composed")


def split(corpus: str, megabytes: int) -> tuple[list[str], list[str]]:
    """Shuffle blocks of lines. The first are held out, whatever the size, and the next are for the models."""
    blocks = list(batched(documents(corpus), BLOCK_LINES))
    Random(0).shuffle(blocks)
    lines = (line for block in blocks for line in block)
    held_out = next(batched(lines, HELD_OUT_BYTES, lambda line: len(line.encode())))
    rest = next(batched(lines, megabytes * 1_000_000 - HELD_OUT_BYTES, lambda line: len(line.encode())))
    return rest, held_out


def tokenizer_for(vocabulary: str, size: int, training: list[str]) -> Tokenizer:
    if vocabulary == "tuned":
        return tune(training, size, exportable=False, threads=1).tokenizer
    scripts = [Hebrew(accents="last")] if vocabulary == "accents last" else []
    tokenizer = UnigramTokenizer() if vocabulary == "unigram" else BPETokenizer("utf8", scripts=scripts)
    tokenizer.train(training, vocab_size=size, min_frequency=None if vocabulary == "unigram" else 1, threads=1)
    return tokenizer


def features_for(embeddings: str, tokenizer: Tokenizer) -> Features | None:
    if embeddings == "plain":
        return None
    table = features(tokenizer)
    names = [table[token_id] for token_id in range(len(table))]
    if embeddings == "shuffled":
        Random(0).shuffle(names)
    if embeddings == "characters":
        names = [[name for name in of_token if name.startswith(_OF_CHARACTERS)] for of_token in names]
    return table if embeddings == "composed" else table_of(names)


def measure(run: Run) -> dict[str, float]:
    import torch

    from complex_tokenization.evaluation.network import TrainedTransformer

    path = FOLDER / "prediction" / f"{run.corpus}-{digest(run)}.json"
    if path.exists():
        return json.loads(path.read_text())
    torch.set_num_threads(1)
    text, held_out = split(run.corpus, run.megabytes)
    training, development = split_off_development(Text(run.corpus, text))
    tokenizer = tokenizer_for(run.vocabulary, run.vocab_size, training)
    model = TrainedTransformer(run.settings, tokenizer.vocab_size, features_for(run.embeddings, tokenizer))
    model.fit(tokenizer.encode_to_numpy(training), tokenizer.encode_to_numpy(development), run.corpus, False)
    encoded = tokenizer.encode_to_numpy(held_out)
    figures = {
        "run": repr(run),
        "tokens": len(encoded[0]),
        "bits": model.nats(encoded) / log(2) / Text("held out", held_out).bytes,
        "development": model.development_nats / log(2) / Text("development", development).bytes,
        "pass": model.best_pass,
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(figures))
    return figures


def measure_all(runs: Iterable[Run]) -> dict[Run, dict[str, float]]:
    """One run on each core, since so small a model gains little from a second thread."""
    distinct = list(dict.fromkeys(runs))
    for each in distinct:
        path_of(each.corpus)  # Here, or two workers would unpack the same corpus at once.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return dict(zip(distinct, pool.map(measure, distinct), strict=True))


def comparisons(race: Race) -> dict[str, tuple[Run, Run]]:
    """Return the controls by title, each as a yardstick and what is held against it."""
    hebrew, hindi, korean = Run("he-pointed"), Run("hi"), Run("ko")
    pairs = {
        "`he-pointed`, accents last, composed": (hebrew, hebrew.composed("accents last")),
        "`he-pointed`, accents last, plain": (hebrew, replace(hebrew, vocabulary="accents last")),
        "`hi`, features shuffled among tokens": (hindi, replace(hindi, embeddings="shuffled")),
        "`he-pointed`, characters alone": (hebrew, replace(hebrew, embeddings="characters")),
        "`ko`, characters alone": (korean, replace(korean, embeddings="characters")),
    }
    for seed in (1, 2):
        seeded = replace(hindi, settings=TransformerLM(seed=seed))
        pairs[f"`hi`, composed, seed {seed}"] = (seeded, seeded.composed())
    for name, value in (("learning_rate", 2.5e-3), ("learning_rate", 1e-2), ("decay_passes", 1), ("decay_passes", 4)):
        pairs[f"`hi`, plain, `{name}={value}`"] = (hindi, replace(hindi, settings=TransformerLM(**{name: value})))
    larger = Run("he-pointed", megabytes=2, vocab_size=8192)
    pairs["2 MB of `he-pointed`, 8,192 tokens, composed"] = (larger, larger.composed())
    english = Run("en", megabytes=9, settings=TransformerLM(passes=6))
    pairs["all 9 MB of `en`, 6 passes, composed"] = (english, english.composed())
    return {title: pair for title, pair in pairs.items() if race.corpora(pair[0].corpus)}


def run(race: Race) -> None:
    os.environ["CTOK_IDS"] = str(IDS_TABLE)
    main = [(plain, plain.composed(), plain.composed("tuned")) for plain in map(Run, race.corpora(*CORPORA))]
    controls = comparisons(race)
    results = measure_all(each for runs in (*main, *controls.values()) for each in runs)

    def change(yardstick: Run, other: Run, key: str = "bits") -> float:
        return results[other][key] / results[yardstick][key] - 1

    header("corpus", "flat, plain: bits per byte", "composed", "tuned: tokens", "tuned and composed", "best passes")
    changes = []
    for plain, composed, tuned in main:
        changes.append([change(plain, composed), change(plain, tuned, "tokens"), change(plain, tuned)])
        passes = ", ".join(str(results[each]["pass"]) for each in (plain, composed, tuned))
        row(f"`{plain.corpus}`", f"{results[plain]['bits']:.3f}", *(f"{each:+.1%}" for each in changes[-1]), passes)
    row("mean", "", *(f"{mean(column):+.1%}" for column in zip(*changes, strict=True)), "")
    print()
    header("case", "flat, plain: bits per byte", "bits per byte", "tokens")
    for title, pair in controls.items():
        row(title, f"{results[pair[0]]['bits']:.3f}", f"{change(*pair):+.1%}", f"{change(*pair, 'tokens'):+.1%}")
