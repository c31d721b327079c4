"""Each tool's way from a file to a model. Every tool's import is timed."""

import os
from typing import Any

from .clock import Clock
from .data import FOLDER, documents, path_of
from .harness import digest

VOCAB_SIZE = 32_768


def pattern_of(name: str) -> str:
    from complex_tokenization.text.patterns import PATTERNS

    return PATTERNS[name]


def ours(clock: Clock, corpus: str, variant: str = "BPETokenizer", **settings: Any) -> str:
    with clock.timing():
        import complex_tokenization

        tokenizer = getattr(complex_tokenization, variant)(**settings)
        texts = (
            documents(corpus) if corpus.startswith("linux") else complex_tokenization.Reader(path_of(corpus)).by_line()
        )
        tokenizer.train(texts, vocab_size=VOCAB_SIZE, min_frequency=1)
    return digest([tokenizer.decode_bytes([token_id]) for token_id in range(tokenizer.vocab_size)])


def merging(clock: Clock, corpus: str, units: str, threads: int) -> str:
    """From counts to merges."""
    from complex_tokenization import BPETokenizer, Reader

    tokenizer = BPETokenizer(units=units)
    counts = tokenizer.count(Reader(path_of(corpus), documents="line"))
    with clock.timing():
        tokenizer.train(counts, vocab_size=VOCAB_SIZE, min_frequency=1, threads=threads)
    return digest(tokenizer.model.merges)


def rustbpe(clock: Clock, corpus: str, pattern: str) -> str:
    with clock.timing():
        from rustbpe import Tokenizer

        tokenizer = Tokenizer()
        tokenizer.train_from_iterator(documents(corpus), vocab_size=VOCAB_SIZE, pattern=pattern)
    return digest([bytes(token) for token, _ in sorted(tokenizer.get_mergeable_ranks(), key=lambda entry: entry[1])])


def gigabpe(clock: Clock, corpus: str) -> None:
    with clock.timing():
        from gigabpe import train_bpe

        train_bpe([str(path_of(corpus))], VOCAB_SIZE, pretokenizer="bytelevel")


def gigatoken(clock: Clock, corpus: str) -> None:
    with clock.timing():
        from gigatoken import TextFileSource, train_bpe

        # Without a separator, the file is one document, which one thread counts.
        train_bpe(TextFileSource([path_of(corpus)], "\n"), VOCAB_SIZE, [])


def tokenizers(clock: Clock, corpus: str) -> None:
    with clock.timing():
        from tokenizers import Tokenizer, models, pre_tokenizers, trainers

        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=VOCAB_SIZE, initial_alphabet=alphabet, show_progress=False)
        tokenizer.train([str(path_of(corpus))], trainer)


def sentencepiece(clock: Clock, corpus: str) -> None:
    with clock.timing():
        from sentencepiece import SentencePieceTrainer

        SentencePieceTrainer.train(
            input=str(path_of(corpus)),
            model_prefix=str(FOLDER / "sentencepiece"),
            model_type="bpe",
            vocab_size=VOCAB_SIZE,
            max_sentence_length=1 << 20,
            minloglevel=2,
            num_threads=len(os.sched_getaffinity(0)),
        )
