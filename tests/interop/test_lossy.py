"""XLM-R, T5, NLLB's kind and BERT, held to their own libraries."""

import io
import json
import pickle
import shutil
import sys
import unicodedata
from functools import cache
from random import Random

import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from complex_tokenization.evaluation import audit
from complex_tokenization.text.normalizers import applied, lossy_normalizer
from tests.interop.makers import AWKWARD
from tests.support import (
    BERT,
    LANGUAGES,
    MBERT,
    MINILM,
    T5,
    XLMR,
    ctok,
    hub_file,
    on_engine,
    parallel,
    random_texts,
    sample_lines,
)

ALPHABET = [
    *"aAbel  \n\r\t.,'#İΣς中\u2581\u00a0\u200b\u200d\ufeff\x00\x1b\ufffdﬁ①ǅ´¨ｶﾞéệ한\u1100\u1161\u11a8ཀི𒀀\u0600",
    *"\u0301\u0323\u0345\u0334\u1dfa\u302e\U0001d165",
    *("the", "ing", " do not", "n't", "lll", "www", "000"),
]


@cache
def random_lines():
    return [*AWKWARD, *(text for seed in range(500) for text in random_texts(Random(seed), ALPHABET, 6, 14))]


@cache
def real_lines():
    lines = [line for language in LANGUAGES for line in parallel(language)[::8]]
    return [unicodedata.normalize(form, line) for form in ("NFC", "NFD") for line in lines]


def code_points():
    """Each alone. All that is assigned, and a sample of the rest."""
    characters = (chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    return [
        each for each in characters if ord(each) < 0x33480 or 0xE0000 <= ord(each) < 0xE1000 or ord(each) % 251 == 0
    ]


def library_of(path):
    theirs = pytest.importorskip("tokenizers").Tokenizer.from_file(str(path))
    theirs.no_padding()
    theirs.no_truncation()
    return theirs


def assert_as_tokenizers(ours, theirs, texts, decodes=True):
    expected = [each.ids for each in theirs.encode_batch_fast(texts, add_special_tokens=False)]
    for text, ids, own in zip(texts, expected, ours.encode_batch(texts, allowed_special="all"), strict=True):
        assert own == ids, text
        for skips in (False, True) if decodes else ():
            assert ours.decode(ids, skip_special_tokens=skips) == theirs.decode(ids, skip_special_tokens=skips), text


def assert_as_sentencepiece(ours, theirs, texts, decodes=True):
    for text, ids, own in zip(texts, theirs.encode(texts), ours.encode_batch(texts), strict=True):
        assert own == ids, text[:300]
        assert not decodes or ours.decode(ids) == theirs.decode(ids), text


def assert_is_sound(ours, tmp_path):
    """The twin agrees, a stream decodes alike, offsets are in order, and a saved copy is the same."""
    texts = [text for text in random_lines()[::4] if len(text) < 200]
    expected = ours.encode_batch(texts)
    reference = on_engine(ours, "reference")
    ours.save(tmp_path / "model.json")
    assert pickle.loads(pickle.dumps(Tokenizer.load(tmp_path / "model.json"))).encode_batch(texts) == expected
    stream = ours.stream_decoder()
    for text, ids in zip(texts, expected, strict=True):
        assert reference.encode(text) == ids, text
        assert "".join([*map(stream.step, ids[1:]), stream.flush()]) == ours.decode(ids[1:])
        _, offsets = ours.encode_with_offsets(text)
        assert offsets == sorted(offsets), text
        assert all(0 <= start <= end <= len(text) for start, end in offsets)
    assert not ours.is_lossless


@pytest.mark.parametrize("name", [XLMR, T5, MBERT, BERT, MINILM])
def test_a_tokenizer_json_gives_the_ids_and_the_text_of_tokenizers(name, tmp_path):
    ours, theirs = Tokenizer.from_pretrained(hub_file(name)), library_of(hub_file(name))
    with_specials = [f"a {token}b{token} " for token in list(ours.special_tokens)[:5]]
    assert_as_tokenizers(ours, theirs, [*random_lines(), *with_specials, *real_lines()])
    assert_as_tokenizers(ours, theirs, code_points(), decodes=False)
    for text in [*sample_lines()[::3], " Ｕｎｂｅｌｉｅｖａｂｌｅ  𒀀𒀀 na\u00efve\u200b!"]:
        ids, offsets = ours.encode_with_offsets(text)
        expected = theirs.encode(text, add_special_tokens=False)
        for token_id, own, (start, end) in zip(ids, offsets, expected.offsets, strict=True):
            assert (
                text[slice(*own)].strip("\u200b ") == text[start:end].strip("\u200b ")
                or ours.id_to_token(token_id) == " "
            ), text
    if name != MINILM:
        assert_is_sound(ours, tmp_path)
    ours.export(tmp_path / "again.json")
    assert_as_tokenizers(ours, library_of(tmp_path / "again.json"), [*random_lines(), *with_specials])


@pytest.mark.parametrize(("name", "file"), [(XLMR, "sentencepiece.bpe.model"), (T5, "spiece.model")])
def test_a_sentencepiece_file_gives_the_ids_and_the_text_of_sentencepiece(name, file, tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    ours, theirs = (
        Tokenizer.from_pretrained(hub_file(name, file)),
        sentencepiece.SentencePieceProcessor(hub_file(name, file)),
    )
    assert ours.vocab_size == theirs.vocab_size()
    long_texts = [" ".join(real_lines()[::3]), " ".join(random_lines() * 8)]  # Their sums are rounded, and begin anew.
    assert_as_sentencepiece(ours, theirs, [*random_lines(), *real_lines(), *long_texts])
    assert_as_sentencepiece(ours, theirs, code_points(), decodes=False)
    assert_is_sound(ours, tmp_path)
    ours.export(tmp_path / "again.model")
    assert_as_sentencepiece(ours, sentencepiece.SentencePieceProcessor(str(tmp_path / "again.model")), random_lines())
    with pytest.raises(ValueError, match="runs as sentencepiece does"):
        ours.export(tmp_path / "tokenizer.json")


def sentencepiece_file(folder, **options):
    """NLLB's own file was not at hand, so its kind is trained here."""
    written = io.BytesIO()
    options = {"vocab_size": 700, "model_type": "bpe", "minloglevel": 2, "hard_vocab_limit": False} | options
    pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(sample_lines() * 2), model_writer=written, **options
    )
    folder.mkdir(exist_ok=True)
    (folder / "sentencepiece.bpe.model").write_bytes(written.getvalue())
    return folder / "sentencepiece.bpe.model"


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalization_rule_name": "nmt_nfkc_cf", "user_defined_symbols": ["ﬁ", "lll", "<sep>"]},
        {"remove_extra_whitespaces": False},
        {"add_dummy_prefix": False},
        {"byte_fallback": True, "vocab_size": 900},
        {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "add_dummy_prefix": False},
        {"split_by_whitespace": False, "normalization_rule_name": "identity"},
    ],
)
def test_what_sentencepiece_trains(model_type, options, tmp_path):
    path = sentencepiece_file(tmp_path, model_type=model_type, **options)
    ours, theirs = (
        Tokenizer.from_pretrained(path),
        pytest.importorskip("sentencepiece").SentencePieceProcessor(str(path)),
    )
    assert_as_sentencepiece(ours, theirs, [*random_lines(), *sample_lines()])
    assert_is_sound(ours, tmp_path)


def nllb_folder(folder):
    transformers = pytest.importorskip("transformers")
    sentencepiece_file(folder / "source")
    tokenizer = transformers.NllbTokenizer.from_pretrained(
        folder / "source", extra_special_tokens=["eng_Latn", "heb_Hebr"]
    )
    tokenizer.save_pretrained(folder / "nllb")
    return folder / "nllb"


def test_nllbs_kind_as_a_tokenizer_json(tmp_path):
    path = nllb_folder(tmp_path) / "tokenizer.json"
    ours = Tokenizer.from_pretrained(path)
    texts = [*random_lines(), *sample_lines(), "a  <mask> b<mask>eng_Latn c"]
    assert_as_tokenizers(ours, library_of(path), texts)
    assert_is_sound(ours, tmp_path)
    ours.export(tmp_path / "again.json")
    assert_as_tokenizers(ours, library_of(tmp_path / "again.json"), texts)


@pytest.mark.parametrize(
    "steps",
    [
        ["NFKC", "Lowercase"],
        ["NFKD", "StripAccents"],
        ["NFD"],
        [
            "NFC",
            {"type": "Strip", "strip_left": True, "strip_right": True},
            {"type": "Replace", "pattern": {"String": "ll"}, "content": "' "},
            {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "\u2581"},
        ],
    ],
)
def test_the_other_normalizers(steps):
    records = [{"type": step} if isinstance(step, str) else step for step in steps]
    file = {
        "normalizer": {"type": "Sequence", "normalizers": records},
        "model": {"type": "BPE", "vocab": {}, "merges": []},
    }
    theirs = pytest.importorskip("tokenizers").Tokenizer.from_str(json.dumps(file)).normalizer
    ours = lossy_normalizer(records)
    for text in [*random_lines(), *real_lines()[::40], "\u0345".join(code_points())]:
        native = text
        for step in ours.native[0]:
            native = step.normalize(native)
        assert native == applied(ours.steps, text) == theirs.normalize_str(text), text[:99]


@pytest.mark.parametrize(
    ("name", "files"), [(MBERT, ["vocab.txt"]), (BERT, ["vocab.txt"]), (XLMR, ["sentencepiece.bpe.model"])]
)
def test_a_folder_without_a_tokenizer_json_has_the_ids_of_transformers(name, files, tmp_path):
    for file in [*files, "config.json", "tokenizer_config.json"]:
        shutil.copy(hub_file(name, file), tmp_path)
    theirs = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(tmp_path)
    ours = Tokenizer.from_pretrained(tmp_path)
    assert_as_tokenizers(ours, theirs.backend_tokenizer, random_lines())
    assert ours.model.roles.ids_around() == ([theirs.cls_token_id], [theirs.sep_token_id])
    assert ours.model.roles.mask_token == theirs.mask_token


def test_a_vocab_txt_as_users_save_it(tmp_path):
    path = tmp_path / "vocab.txt"
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "un", "##able", "!"]
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n".join(names).encode())
    assert Tokenizer.from_pretrained(path).encode("Unable! No") == [5, 6, 7, 1]
    path.write_text("\n".join([*names, "Un"]))
    with pytest.raises(ValueError, match="do_lower_case"):
        Tokenizer.from_pretrained(path)
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert Tokenizer.from_pretrained(tmp_path).encode("Unable") == [8, 6]


@pytest.mark.parametrize("name", [T5, BERT])
def test_shards_show_audit_and_our_class(name, tmp_path):
    transformers = pytest.importorskip("transformers")
    from complex_tokenization.transformers import ComplexTokenizer

    hub_file(name)
    tokenizer = Tokenizer.from_pretrained(name)
    text = "\r\n".join([*sample_lines(), *random_lines()] * 30).replace("\0", "")
    (tmp_path / "a.txt").write_bytes(text.encode())
    manifest = tokenizer.encode_to_shards(
        Reader(tmp_path / "a.txt"), tmp_path / "shards", end_of_text=False, shard_size=50_000
    )
    ids = tokenizer.encode(text)
    assert len(manifest["shards"]) > 3
    assert Shards(tmp_path / "shards")[0].tolist() == ids
    assert manifest["unknown_tokens"] == ids.count(tokenizer.model.vocabulary.unknown_id) > 0
    assert b"are unknown" in ctok("encode", name, tmp_path / "a.txt", "-o", tmp_path / "again").stderr
    assert b"This model loses text" in ctok("show", name, "Héllo 𒀀").stdout
    assert 0 < len(audit(tokenizer, sample_lines()).findings["unused"]) < tokenizer.vocab_size
    for refused in (
        lambda: tokenizer.add_tokens(["x"]),
        lambda: tokenizer.refined(["a"], 999),
        lambda: tokenizer.encode("a", dropout=0.1),
    ):
        with pytest.raises(ValueError, match=r"loses text|cannot take"):
            refused()

    theirs, ours = transformers.AutoTokenizer.from_pretrained(name), ComplexTokenizer.from_pretrained(name)
    ours.save_pretrained(tmp_path / "saved")
    pairs = sample_lines()[:9], ["Unaffable 𒀀 people, they're <extra_id_3> [MASK]."] * 9
    options = {"padding": True, "truncation": True, "max_length": 40}
    for each in (ours, transformers.AutoTokenizer.from_pretrained(tmp_path / "saved")):
        found, expected = each(*pairs, **options), theirs(*pairs, **options)
        assert found.data == expected.data
        assert (found.tokens(0)[:9], found.word_ids(0)) == (expected.tokens(0)[:9], expected.word_ids(0))
        assert each(pairs[0], **options).data == theirs(pairs[0], **options).data
        assert each.batch_decode(expected["input_ids"]) == theirs.batch_decode(expected["input_ids"])
