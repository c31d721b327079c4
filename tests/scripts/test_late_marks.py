import json
import pickle
from functools import partial
from random import Random
from types import SimpleNamespace

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.scripts import Hebrew
from complex_tokenization.scripts.late_marks import REACH
from complex_tokenization.tuning import tune
from tests.scripts.test_scripts import streamed
from tests.support import (
    VARIANTS,
    assert_engines_agree,
    corpus,
    ctok,
    each_units,
    each_variant,
    random_texts,
    saved_bytes,
    trained,
)

LAST = Hebrew(accents="last")
TIPEHA, MUNAH, METEG, QAMATS, DAGESH = "\u0596", "\u05a3", "\u05bd", "\u05b8", "\u05bc"
TRICKY = [*"אבאב  a1,\u05be◌한\u200d\u034f\u05c4", TIPEHA, TIPEHA, MUNAH, METEG, QAMATS, QAMATS, DAGESH, "<s>"]


def leaves(text, **settings):
    """Write a part as its name in brackets."""
    tokens = Tokenizer("characters", scripts=[LAST], **settings).graph(text).leaves()
    return b"".join(b"[%s]" % token[1:] if token[0] == 0xFF else token for token in tokens).decode()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"אב{QAMATS}{TIPEHA}", f"אב{QAMATS}[{TIPEHA}]"),
        (f"א{TIPEHA}ב{QAMATS}ג", f"אב{QAMATS}ג[◌][◌][{TIPEHA}]"),
        (f"א{METEG}{MUNAH}ב{TIPEHA}, ג{TIPEHA}", f"אב[{TIPEHA}][◌][{METEG}][{MUNAH}], ג[{TIPEHA}]"),
        (f"א{METEG}{QAMATS}{MUNAH}ב{TIPEHA}", f"א{METEG}{QAMATS}{MUNAH}ב[{TIPEHA}]"),
        (f"{TIPEHA} 1{TIPEHA}", f"{TIPEHA} 1{TIPEHA}"),
        ("א" + TIPEHA * 9, "א" + TIPEHA * 9),
        (f"א{TIPEHA}" + "ב" * REACH, f"א{TIPEHA}" + "ב" * REACH),
        (f"א{TIPEHA}" + "ב" * (REACH - 1), "א" + "ב" * (REACH - 1) + "[◌]" * (REACH - 1) + f"[{TIPEHA}]"),
    ],
    ids=["last", "earlier", "several", "out of order", "no letter", "too many", "too far", "just near enough"],
)
@pytest.mark.parametrize("pretokenizer", ["gpt4o", "none"])
def test_accents_follow_their_word_and_are_placed_from_its_end(text, expected, pretokenizer):
    assert leaves(text, pretokenizer=pretokenizer) == expected
    tokenizer = Tokenizer(scripts=[LAST], pretokenizer=pretokenizer)
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_word_is_one_token_under_any_accent_and_never_joins_it(engine):
    texts = [f"א{TIPEHA}ב", f"אב{MUNAH}", "אב"] * 3
    tokenizer = trained(VARIANTS["boundless"](scripts=[LAST], engine=engine), texts, 99)
    assert [tokenizer.tokenize(text) for text in texts[:3]] == [
        ["אב", f"\\xff◌\\xff{TIPEHA}"],
        ["אב", f"\\xff{MUNAH}"],
        ["אב"],
    ]
    with pytest.raises(ValueError, match="only among themselves"):
        tokenizer.add_merges([("אב", f"\\xff{MUNAH}")])


@each_variant
@each_units
def test_the_engines_agree_and_any_text_comes_back(variant, units):
    for seed in range(6):
        random = Random(seed)
        scripts = [LAST, "hangul"][: 1 + seed % 2]
        pretokenizer = ("gpt4o", "gpt2", "none")[seed % 3]
        make = partial(VARIANTS[variant], units=units, scripts=scripts, pretokenizer=pretokenizer)
        texts, unseen = random_texts(random, TRICKY, 8, 30), random_texts(random, TRICKY, 12, 40)
        tokenizer = assert_engines_agree(make, texts, unseen, 25)
        refined = tokenizer.refined(texts, tokenizer.vocab_size - 1)
        for text in unseen:
            for ids in (tokenizer.encode(text), tokenizer.encode(text, dropout=0.5, seed=seed)):
                assert tokenizer.decode(ids) == streamed(tokenizer, ids) == text
            assert refined.decode(refined.encode(text)) == text
            _, offsets = tokenizer.encode_with_offsets(text)
            assert offsets == sorted(offsets)
            assert {at for start, end in offsets for at in range(start, end)} == set(range(len(text)))


def test_any_ids_stream_to_what_they_decode_to_in_both_engines():
    native, reference = (BPETokenizer(scripts=[LAST, "hangul"], engine=name) for name in ("native", "reference"))
    parts = [native.token_to_id(f"\\xff{name}") for name in ("◌", "◌", TIPEHA, METEG, "ᄒ", "ᅡ")]
    choices = [*([part] for part in parts), *(list(text.encode()) for text in f"אבa {QAMATS}{TIPEHA}"), [0xFF], [0xD7]]
    for seed in range(1500):
        random = Random(seed)
        ids = [each for choice in random.choices(choices, k=random.randint(0, 12)) for each in choice]
        assert native.decode(ids) == reference.decode(ids) == streamed(native, ids), ids
    assert native.decode([*"א".encode(), parts[0], parts[2]]) == f"א◌{TIPEHA}"


def test_a_stream_holds_back_only_the_word_that_may_get_accents():
    tokenizer = trained(BPETokenizer(scripts=[LAST]), [f"א{TIPEHA}ב אב"], 9)
    stream = tokenizer.stream_decoder()
    assert list(map(stream.step, tokenizer.encode(f"א{TIPEHA}ב אב."))) == ["", "", f"א{TIPEHA}ב ", "אב."]
    assert len("".join(map(stream.step, tokenizer.encode("a" * 1000)))) == 1000 - REACH


def test_offsets_span_a_word_from_its_first_accented_letter():
    tokenizer = trained(BPETokenizer("characters", scripts=[LAST]), ["אבג"], 0)
    assert tokenizer.encode_with_offsets(f"אב{TIPEHA}ג.")[1] == [(0, 1), *[(1, 4)] * 4, (4, 5)]


@pytest.mark.parametrize(
    "text", ["א" + TIPEHA * 200_000, f"א{TIPEHA}" * 100_000, "א" + QAMATS * 200_000 + TIPEHA], ids=len
)
def test_long_runs_come_back(text):
    tokenizer = Tokenizer(scripts=[LAST])
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_script_of_your_own_names_its_marks(tmp_path):
    def stress(**members):
        return SimpleNamespace(name="stress", parts=(), group_parts=(), spellings={}, graph={}.get, **members)

    tokenizer = trained(BPETokenizer(scripts=[stress(late_marks="\u0301")]), ["за\u0301мок", "замо\u0301к"], 99)
    assert [tokenizer.tokenize(word)[0] for word in ("за\u0301мок", "замо\u0301к")] == ["замок"] * 2
    assert json.loads(saved_bytes(tokenizer, tmp_path))["version"] == 3
    loaded = Tokenizer.load(tmp_path / "saved.json", handlers={"stress": stress(late_marks=["\u0301"])})
    assert loaded.decode(tokenizer.encode("до\u0301ма")) == "до\u0301ма"
    with pytest.raises(ValueError, match="whose late marks are"):
        Tokenizer.load(tmp_path / "saved.json", handlers={"stress": stress()})
    with pytest.raises(ValueError, match="combining marks"):
        Tokenizer(scripts=[stress(late_marks="'")])
    with pytest.raises(ValueError, match="Two scripts have the part"):
        Tokenizer(scripts=["hebrew", stress(late_marks=TIPEHA)])


def test_the_setting_is_saved_and_takes_no_order(tmp_path):
    text = f"בָּרָ{MUNAH}א אֱלֹהִ{TIPEHA}ים\n".encode()
    ctok("train", "-", "-o", tmp_path / "m.json", "--vocab-size", 300, "--script", "hebrew:accents=last", input=text)
    assert json.loads((tmp_path / "m.json").read_bytes())["version"] == 3
    ids = ctok("encode", tmp_path / "m.json", input=text).stdout
    assert ctok("decode", tmp_path / "m.json", input=ids).stdout == text
    assert pickle.loads(pickle.dumps(Tokenizer.load(tmp_path / "m.json"))).scripts[0].accents == "last"
    with pytest.raises(ValueError, match="Leave order out"):
        Hebrew("nfc", accents="last")


def test_the_corpus_comes_back_and_tuning_tries_it():
    lines = corpus("he-pointed")
    tokenizer = trained(BPETokenizer(scripts=[LAST]), lines[::10], 2000)
    assert list(map(tokenizer.decode, tokenizer.encode_batch(lines[::3]))) == lines[::3]
    trials = tune(lines[:300], 600, by="bits", exportable=False).trials
    assert "BPE, script hebrew, accents last" in [trial.recipe for trial in trials]
