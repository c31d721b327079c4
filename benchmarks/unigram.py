"""Unigram beside SentencePiece's lossless Unigram: its vocabularies, its speed, and other seeds."""

import io
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from math import log
from statistics import mean
from typing import Any

from complex_tokenization import BoundlessBPETokenizer, Reader, Tokenizer, UnigramTokenizer
from complex_tokenization.encoding.codec import as_arrays
from complex_tokenization.evaluation.ngram import NgramModel
from complex_tokenization.training import unigram
from complex_tokenization.training.options import TrainingOptions

from .clock import Clock
from .data import FOLDER, documents, path_of
from .harness import Race, header, row

CORPORA = ("ar-vocalized", "en", "he", "he-pointed", "hi", "ja", "ko", "signwriting", "ta", "th", "zh", "zh-classical")
SIZE = 8192
COVERAGE = {"zh-classical": {"character_coverage": 0.995}}  # Under its default, the characters alone do not fit.


def by_sentencepiece(size: int, **source: Any) -> Any:
    import sentencepiece

    lossless = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "add_dummy_prefix": False}
    options = {"byte_fallback": True, "max_sentence_length": 1 << 20, "hard_vocab_limit": False, **lossless}
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        model_writer=written, vocab_size=size, num_threads=2, minloglevel=2, **options, **source
    )
    return written.getvalue()


def split(corpus: str) -> tuple[list[str], list[str]]:
    lines = list(documents(corpus))
    return [line for number, line in enumerate(lines) if number % 10 != 9], lines[9::10]


def judged(encode: Callable[[list[str]], Any], training: list[str], held_out: list[str]) -> tuple[int, float]:
    """Return the held-out tokens, and their bits per byte under the 5-gram model."""
    encoded = encode(held_out)
    nats = NgramModel(*encode(training), SIZE).nats(encoded)
    return len(encoded[0]), nats / log(2) / sum(len(line.encode()) for line in held_out)


def peer_on(corpus: str) -> tuple[int, float]:
    import sentencepiece

    training, held_out = split(corpus)
    path = FOLDER / f"{corpus}-unigram.model"
    if not path.exists():
        path.write_bytes(by_sentencepiece(SIZE, sentence_iterator=iter(training), **COVERAGE.get(corpus, {})))
    processor = sentencepiece.SentencePieceProcessor(str(path))
    return judged(lambda texts: as_arrays(processor.encode(texts)), training, held_out)


def plain(training: list[str]) -> Tokenizer:
    tokenizer = UnigramTokenizer()
    tokenizer.train(training, vocab_size=SIZE)
    return tokenizer


def from_seeds(training: list[str], seeds: Iterable[str], pretokenizer: str = "gpt4o") -> Tokenizer:
    start = UnigramTokenizer(pretokenizer=pretokenizer)
    options = TrainingOptions(vocab_size=SIZE)
    return Tokenizer.of(unigram.trained(start.model, start.count(training).counts, seeds, (), options, "native"))


def from_substrings(training: list[str]) -> Tokenizer:
    """As a suffix array gives them: up to 16 characters, by frequency times length."""
    start = UnigramTokenizer()
    counts: Counter[str] = Counter()
    for word, count in start.count(training).counts.words(start.model.phase.pretokenizer).words():
        for first in range(len(word)):
            counts.update({word[first:end]: count for end in range(first + 2, min(first + 16, len(word)) + 1)})
    repeated = [text for text, count in counts.items() if count > 1]
    return from_seeds(training, sorted(repeated, key=lambda text: -counts[text] * len(text))[:1_000_000])


def from_boundless(training: list[str]) -> Tokenizer:
    parent = BoundlessBPETokenizer("characters")
    parent.train(training, num_merges=unigram.SEEDS_PER_TOKEN * SIZE, min_frequency=2)
    return from_seeds(training, (parent.model.token_of(merge).decode() for merge in parent.model.merges), "none")


def changes(train: Callable[[list[str]], Tokenizer], corpus: str, peer: tuple[int, float]) -> tuple[float, float]:
    training, held_out = split(corpus)
    tokens, bits = judged(train(training).encode_to_numpy, training, held_out)
    return tokens / peer[0] - 1, bits / peer[1] - 1


def training(clock: Clock, tool: str, path: Any) -> None:
    with clock.timing():
        if tool == "ours":
            UnigramTokenizer().train(Reader(path, documents="line"), vocab_size=32_768)
        else:
            by_sentencepiece(32_768, input=str(path))


def _judged_by_a_transformer() -> None:
    from .prediction import Run, measure_all

    kinds = [(vocabulary, embeddings) for embeddings in ("plain", "composed") for vocabulary in ("flat", "unigram")]
    runs = {corpus: [Run(corpus, *kind) for kind in kinds] for corpus in ("hi", "th", "ko")}
    results = measure_all(each for own in runs.values() for each in own)
    header("corpus", "Unigram's tokens", "plain: BPE", "Unigram", "composed: BPE", "Unigram")
    for corpus, own in runs.items():
        tokens = results[own[1]]["tokens"] / results[own[0]]["tokens"] - 1
        row(f"`{corpus}`", f"{tokens:+.1%}", *(f"{results[each]['bits']:.3f}" for each in own))


def run(race: Race) -> None:
    """`--corpus seeds` and `--corpus transformer` run those tables alone, and `--corpus mix` the times."""
    if corpora := race.corpora(*CORPORA):
        header("corpus", "tokens", "bits per byte")
        results = {corpus: changes(plain, corpus, peer_on(corpus)) for corpus in corpora}
        for name, figures in (results | {"mean": tuple(map(mean, zip(*results.values(), strict=True)))}).items():
            row(name, *(f"{each:+.1%}" for each in figures))
    if race.corpora("seeds"):
        peers = {corpus: peer_on(corpus) for corpus in ("he", "hi", "ko", "ta", "th")}
        header("seeds", "tokens", "bits per byte")
        for name, train in {
            "BPE's tokens": plain,
            "substrings": from_substrings,
            "Boundless BPE's": from_boundless,
        }.items():
            figures = zip(*(changes(train, corpus, peer) for corpus, peer in peers.items()), strict=True)
            row(name, *(f"{mean(each):+.1%}" for each in figures))
    if race.corpora("transformer"):
        _judged_by_a_transformer()
    if race.corpora("mix"):
        tenth = FOLDER / "mix-tenth.txt"
        tenth.write_text("".join(f"{line}\n" for line in islice(documents("mix"), 0, None, 10)), encoding="utf-8")
        cases = {
            "ours": ("ours", path_of("mix")),
            "ours, a tenth": ("ours", tenth),
            "SentencePiece": ("peer", path_of("mix")),
        }
        header("`mix` at 32,768", "time and memory")
        for name, result in race(
            {name: partial(training, tool=tool, path=path) for name, (tool, path) in cases.items()}
        ).items():
            row(name, result)
