"""XLM-R and multilingual BERT: encoding beside their libraries, a new language, and trimming."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from complex_tokenization import Tokenizer

from . import encoders
from .clock import Clock
from .data import FOLDER, documents, path_of
from .harness import Race, header, row

XLMR = "FacebookAI/xlm-roberta-base"
MBERT = "google-bert/bert-base-multilingual-cased"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
HELD_OUT_LINES = 200
FIT = 30_000


def sentencepiece(clock: Clock, job: encoders.Job) -> str:
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(str(job.model.with_suffix(".model")))
    texts = list(documents(job.corpus))
    with clock.timing():
        arrays = processor.encode_as_numpy(texts, num_threads=2)
    return encoders.ids_digest(np.concatenate(arrays))


def nanotoken(clock: Clock, job: encoders.Job) -> str:
    from nanotoken import Tokenizer

    tokenizer = Tokenizer.from_json(encoders.standard(job.model).read_bytes())
    texts = list(documents(job.corpus))
    tokenizer.encode_batch([" "])
    with clock.timing():
        encoded = tokenizer.encode_batch(texts, add_special_tokens=False)
    return encoders.ids_digest(encoded.ids)


def imported(source: str, file: str) -> Path:
    """Save the model as a file of ours, with the makers' own beside it."""
    path = FOLDER / f"{Path(source).name}-{Path(file).suffix[1:]}.json"
    original = hf_hub_download(source, file)
    Tokenizer.from_pretrained(original).save(path)
    shutil.copy(original, path.with_suffix(".model") if file.endswith(".model") else encoders.standard(path))
    return path


def _speeds(race: Race, corpora: list[str]) -> None:
    """The two files of XLM-R number their tokens differently, so each peer is raced on its own."""
    races = [
        ("XLM-R", imported(XLMR, "sentencepiece.bpe.model"), "sentencepiece", sentencepiece),
        ("XLM-R", imported(XLMR, "tokenizer.json"), "tokenizers 1.0", encoders.tokenizers),
        ("multilingual BERT", bert := imported(MBERT, "tokenizer.json"), "nanotoken", nanotoken),
        ("multilingual BERT", bert, "tokenizers 1.0", encoders.tokenizers),
    ]
    header("model", "corpus", "ours", "peer", "its speed", "our speed over its")
    for title, model, name, peer in races:
        for corpus in corpora:
            job, size = encoders.Job(corpus, model), path_of(corpus).stat().st_size
            own, other = race({"ours": partial(encoders.ours, job=job), name: partial(peer, job=job)}).values()
            speed = other.speed(size) + ("" if other.output == own.output else ", other ids")
            row(title, f"`{corpus}`", own.speed(size), name, speed, f"{other.seconds / own.seconds:.1f}×")


def _new_languages(languages: list[str]) -> None:
    from complex_tokenization.adaptation import adapt

    from .adaptation import parallel

    header(
        "language",
        "unknown tokens: before",
        "after",
        "on the last lines: before",
        "after",
        "masked loss per character: unfitted",
        "fitted",
    )
    for language in languages:
        lines, folder = parallel(language), FOLDER / f"mbert-{language}"
        shutil.rmtree(folder, ignore_errors=True)
        result = adapt(MBERT, lines[:-HELD_OUT_LINES], folder, add=2000, fit=FIT)
        assert result.fit
        assert result.unknown_shares
        shares = [f"{each:.2%}" for each in result.unknown_shares]
        for tokenizer in (Tokenizer.from_pretrained(MBERT), result.tokenizer):
            ids, _ = tokenizer.encode_to_numpy(lines[-HELD_OUT_LINES:])
            shares.append(f"{np.mean(ids == tokenizer.special_tokens['[UNK]']):.2%}")
        row(f"`{language}`", *shares, *(f"{each:.3f}" for each in result.fit.masked_loss["new"]))


def _trimming() -> None:
    from sentence_transformers import SentenceTransformer

    from complex_tokenization.adaptation import trim

    from .adaptation import parallel, tokens

    folder = FOLDER / "trimmed"
    shutil.rmtree(folder, ignore_errors=True)
    result = trim(MINILM, [*documents("hi"), *documents("en")], folder, vocab_size=50_000)
    old, models = Tokenizer.from_pretrained(MINILM), [SentenceTransformer(str(each)) for each in (MINILM, folder)]
    print(f"{result}\n")
    header("parallel lines", "tokens", "mean cosine, on every fourth", "the lowest")
    for language in ("hi", "en"):
        lines = parallel(language)
        before, after = (model.encode(lines[::4], normalize_embeddings=True) for model in models)
        cosines = (before * after).sum(axis=1)
        change = tokens(result.tokenizer, lines) / tokens(old, lines) - 1
        row(f"`{language}`", f"{change:+.2%}", f"{cosines.mean():.4f}", f"{cosines.min():.3f}")


def run(race: Race) -> None:
    """`--corpus am` and `km` choose the new languages, and `--corpus hi` the trimming."""
    if corpora := race.corpora("en", "mix"):
        _speeds(race, corpora)
    if languages := race.corpora("am", "km"):
        _new_languages(languages)
    if race.corpora("hi"):
        _trimming()
