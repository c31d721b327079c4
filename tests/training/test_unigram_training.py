import pickle
from collections import Counter
from math import exp, inf, log
from random import Random

import numpy as np
import pytest

from complex_tokenization import BPETokenizer, Corpus, Mixture, Tokenizer, UnigramTokenizer
from complex_tokenization.base import _native
from complex_tokenization.models.vocabulary import BYTES
from complex_tokenization.training.unigram import ReferenceLattice, portable_log
from tests.interop.makers import AWKWARD, MISTRAL
from tests.rules.test_unigram import ids_in_tokenizers_1
from tests.support import SAMPLE, corpus, ctok, makers_file, on_engine, random_texts, sample_lines, saved_bytes, trained

HARD = [*AWKWARD, "a\u2581b \u2581", "\u2581", "<|end|>", "<unk>", "a\0b", " ".join(sample_lines() * 40)]


@pytest.fixture(scope="module")
def tokenizer():
    texts = [*sample_lines(), "a\u2581b\u2581\0\0 <0x41>"] * 2
    return trained(UnigramTokenizer(eos_token="<|end|>", special_tokens=["<unk>", "<mask>"]), texts, vocab_size=900)


def test_the_portable_logarithm_is_the_logarithm():
    numbers = [5e-324, 1e-9, 0.5, 1 - 2**-53, 1.0, 2.0, 4e6, *(1.1**power for power in range(-400, 400))]
    assert portable_log(np.array(numbers)).tolist() == pytest.approx(list(map(log, numbers)), rel=1e-15, abs=1e-15)
    assert portable_log(np.zeros(1)).tolist() == [-inf]


def spellings(word, tokens):
    if not word:
        yield ()
    for end in range(1, len(word) + 1):
        if word[:end] in tokens:
            yield from ((word[:end], *rest) for rest in spellings(word[end:], tokens))


@pytest.mark.parametrize("seed", range(20))
def test_expected_uses_are_those_of_enumerating_every_spelling(seed):
    random = Random(seed)
    texts = ["é", "林", *sorted({"".join(random.choices("abé林", k=random.randint(2, 4))) for _ in range(30)})]
    candidates = [*BYTES, *map(str.encode, texts)]
    probabilities = np.array(
        [random.random() * (index < 258 or random.random() < 0.8) for index in range(len(candidates))]
    )
    start = UnigramTokenizer(pretokenizer="none")
    counted = start.count(random_texts(random, "aabé林", 9, 9) * 2).counts.words(start.model.phase.pretokenizer)
    index_of = {token.decode(errors="ignore"): index for index, token in enumerate(candidates)}
    expected = np.zeros(len(candidates))
    for word, count in counted.words():
        weights = {
            each: np.prod([probabilities[index_of[token]] for token in each]) for each in spellings(word, index_of)
        }
        for spelling, weight in weights.items():
            np.add.at(expected, [index_of[token] for token in spelling], count * weight / sum(weights.values()))
    uses = _native.Lattice(counted, candidates).expected_uses(probabilities, 2.0**40, 2)
    assert (
        uses.tolist() == ReferenceLattice(counted.words(), candidates).expected_uses(probabilities, 2.0**40, 1).tolist()
    )
    assert uses / 2**40 == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_the_engines_train_the_same_model(seed, tmp_path):
    random = Random(seed)
    texts = [*random_texts(random, "aaab é林\u2581", 20, 40), "".join(random.choices("abé", k=900))]
    options = {"pretokenizer": random.choice(["gpt4o", "none"])}
    size = random.randint(256, 300)
    native, reference = (
        trained(UnigramTokenizer(engine=name, **options), texts, vocab_size=size) for name in ("native", "reference")
    )
    assert saved_bytes(native, tmp_path) == saved_bytes(reference, tmp_path)
    unseen = random_texts(random, "aab  é林ü\u2581")
    assert native.encode_batch(unseen) == reference.encode_batch(unseen)
    assert [native.decode(ids) for ids in native.encode_batch(unseen)] == unseen
    for text in unseen:
        assert native.encode(text, alpha=0.3, seed=seed) == reference.encode(text, alpha=0.3, seed=seed)


def test_threads_and_counts_change_nothing(tmp_path):
    lines = corpus("he")[:9000]
    UnigramTokenizer().count(lines).save(tmp_path / "a.counts")
    first = trained(UnigramTokenizer(), lines, vocab_size=3000, threads=1)
    second = trained(UnigramTokenizer(), Corpus.load(tmp_path / "a.counts"), vocab_size=3000, threads=3)
    assert first.vocab_size == 3000
    assert saved_bytes(first, tmp_path) == saved_bytes(second, tmp_path)


def test_it_is_lossless_and_survives_saving(tokenizer, tmp_path):
    tokenizer.save(tmp_path / "model.json")
    assert tokenizer.is_lossless
    assert tokenizer.vocab_size == 900
    again = pickle.loads(pickle.dumps(Tokenizer.load(tmp_path / "model.json")))
    assert again.encode_batch(HARD) == tokenizer.encode_batch(HARD)
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch(HARD)] == HARD
    assert on_engine(tokenizer, "reference").encode_batch(HARD[:-1]) == tokenizer.encode_batch(HARD[:-1])
    assert tokenizer.encode_with_offsets("𒀀")[1] == [(0, 1)] * 4


def test_steering():
    english = [line for line in sample_lines() if line.isascii()]
    others = [line for line in sample_lines() if not line.isascii()] * 2
    required = [" the", "New York", " ᚠᛇ", "x" * 50]
    options = {"vocab_size": 450, "required": required, "banned": ["market"], "cover": "Georgian"}
    tokenizer = trained(UnigramTokenizer(), [*english * 3, "write to ann@example.org"] * 3, **options)
    assert tokenizer.vocab_size == 450
    assert [tokenizer.tokenize(text) for text in [*required, "ა"]] == [[text] for text in [*required, "ა"]]
    assert not any("market" in token or "n@e" in token for token in tokenizer.get_vocab())
    tokenizer.add_tokens([" Tamil"])
    assert tokenizer.tokenize(" Tamil") == [" Tamil"]
    sizes = []
    for share in (0.05, 0.95):
        sources = tuple(english * 2), tuple(others)
        mixed = trained(UnigramTokenizer(), Mixture(sources, shares={sources[0]: share}), vocab_size=450)
        sizes.append(len(mixed.encode_to_numpy(english)[0]))
    assert sizes[1] < 0.9 * sizes[0]
    assert "ÿ" not in trained(UnigramTokenizer(), ["aa aa ÿ"], vocab_size=300).get_vocab()


def test_tokens_that_were_added_before_training_keep_their_ids(engine, tmp_path):
    texts = [" the", "ñ", " Жук"]  # The text has the first two.
    tokenizer = UnigramTokenizer(engine=engine)
    tokenizer.add_tokens(texts)
    tokenizer.add_special_tokens(["<s>"])
    before = tokenizer.get_vocab()
    tokenizer.train(sample_lines()[:12] * 2 + ["mañana"] * 2, vocab_size=330)
    tokenizer.save(tmp_path / "model.json")
    loaded = Tokenizer.load(tmp_path / "model.json")
    assert len(loaded.get_vocab()) == loaded.vocab_size == 330
    assert before.items() <= loaded.get_vocab().items()
    assert [loaded.tokenize(text) for text in texts] == [[text] for text in texts]


def test_what_it_cannot_do_is_refused(tokenizer):
    for call, message in [
        (lambda: tokenizer.train(["a"], vocab_size=999), "trained once"),
        (lambda: UnigramTokenizer().train(["a"], 5), "no `num_merges`"),
        (lambda: UnigramTokenizer().train(["a"], vocab_size=257, required=["ab", "cd"]), "smallest possible is 258"),
        (lambda: tokenizer.encode("a", dropout=0.1), "samples with `alpha`"),
        (lambda: tokenizer.encode("a", alpha=float("nan")), "from 0 to 100"),
        (lambda: tokenizer.truncated(500), "ctok trim"),
        (lambda: Tokenizer().encode("a", alpha=0.1), "pass `dropout`"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("alpha", [0, 0.2, 0.5])
def test_sampled_spellings_have_the_frequencies_of_exact_enumeration(alpha):
    tokenizer = trained(UnigramTokenizer(), random_texts(Random(5), "aé ", 999), vocab_size=275)
    word, draws = " aéaaé é", 20_000
    scores = {token: tokenizer.model.vocabulary.scores[token_id] for token, token_id in tokenizer.get_vocab().items()}
    weights = {each: exp(alpha * sum(map(scores.get, each))) for each in spellings(word, scores)}
    found = Counter(
        tuple(map(tokenizer.id_to_token, tokenizer.encode(word, alpha=alpha, seed=seed))) for seed in range(draws)
    )
    assert len(weights) > 3
    assert found.keys() <= weights.keys()
    for spelling, weight in weights.items():
        expected = draws * weight / sum(weights.values())
        assert abs(found[spelling] - expected) < 4 * expected**0.5 + 1


def characters_bpe():
    return trained(
        BPETokenizer("characters", pretokenizer="none", eos_token="<|end|>"), sample_lines() * 2, vocab_size=1200
    )


@pytest.mark.parametrize("kind", ["unigram", "bpe", "mistral"])
def test_sentencepieces_file_gives_the_same_ids_and_comes_back(tokenizer, kind, tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    ours = {
        "unigram": lambda: tokenizer,
        "bpe": characters_bpe,
        "mistral": lambda: Tokenizer.from_pretrained(makers_file(MISTRAL)),
    }[kind]()
    ours.export(tmp_path / "a.model", **({"unk_token": "<unk>"} if kind == "unigram" else {}))
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / "a.model"))
    texts = [*HARD, *sample_lines()]
    expected = ours.encode_batch(texts)
    assert theirs.encode(texts) == expected
    assert theirs.decode(expected) == [ours.decode(ids) for ids in expected]
    assert theirs.eos_id() == ours.special_tokens[ours.eos_token]
    assert theirs.unk_id() == ours.special_tokens.get("<unk>", theirs.vocab_size() - 1)
    assert Tokenizer.from_pretrained(tmp_path / "a.model").encode_batch(texts) == expected


def test_what_sentencepiece_cannot_express_is_refused(tmp_path):
    marked = trained(UnigramTokenizer(), sample_lines(), vocab_size=300, required=["a\u2581"])
    for model, reason in [
        (trained(BPETokenizer(), sample_lines(), 50), "neither Unigram nor BPE on characters"),
        (trained(BPETokenizer("characters"), sample_lines(), 50), "runs no pattern"),
        (trained(UnigramTokenizer(normalizer="nfc"), sample_lines(), vocab_size=300), "no normalizer"),
        (marked, "cannot hold its token"),
    ]:
        with pytest.raises(ValueError, match=reason):
            model.export(tmp_path / "a.model")
    assert not (tmp_path / "a.model").exists()


def test_tokenizer_json_gives_the_same_ids_in_both_versions_of_tokenizers(tokenizer, tmp_path):
    pytest.importorskip("tokenizers")
    theirs = tokenizer.to_huggingface()
    texts = [*HARD, *sample_lines()]
    expected = tokenizer.encode_batch(texts, allowed_special="all")
    assert [each.ids for each in theirs.encode_batch(texts)] == expected
    assert theirs.decode_batch(expected, skip_special_tokens=False) == texts
    theirs.encode_special_tokens = True
    assert [each.ids for each in theirs.encode_batch(texts)] == tokenizer.encode_batch(texts)
    tokenizer.export(tmp_path / "a.json")
    assert Tokenizer.from_pretrained(tmp_path / "a.json").encode_batch(texts, allowed_special="all") == expected
    assert ids_in_tokenizers_1(tmp_path / "a.json", texts) == expected


def test_the_commands(tmp_path):
    transformers = pytest.importorskip("transformers")
    options = ["--vocab-size", 500, "--variant", "unigram", "--special", "<unk>", "--special", "<mask>"]
    printed = ctok("train", SAMPLE, *options, "-o", tmp_path / "a.json").stderr.decode()
    assert "SentencePiece   yes" in printed
    roles = ["--unk-token", "<unk>", "--mask-token", "<mask>", "--model-max-length", 512]
    ctok("export", tmp_path / "a.json", "-o", tmp_path / "folder", *roles)
    loaded = transformers.AutoTokenizer.from_pretrained(tmp_path / "folder")
    assert (loaded.unk_token_id, loaded.mask_token_id, loaded.model_max_length) == (256, 257, 512)
    assert loaded.encode(sample_lines()[0]) == Tokenizer.load(tmp_path / "a.json").encode(sample_lines()[0])
    assert (
        b"--mask-token is only for"
        in ctok("export", tmp_path / "a.json", "-o", tmp_path / "a.model", *roles, check=False).stderr
    )
    ctok("export", tmp_path / "a.json", "-o", tmp_path / "a.model")
    assert (
        b"Leave --units out"
        in ctok("train", SAMPLE, *options, "--units", "utf8", "-o", tmp_path / "b.json", check=False).stderr
    )
