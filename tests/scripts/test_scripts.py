"""The built-in scripts: they claim their text, and give it back."""

import pickle
import unicodedata
from collections import Counter
from functools import cache, partial
from random import Random

import pytest
import regex

from complex_tokenization import BPETokenizer, FullyConnectedGraph, Node, NodesSequence, Tokenizer, Tree
from complex_tokenization.scripts import Han, Hangul, Hebrew, SignWriting, part
from tests.support import (
    CORPORA,
    SMALL_IDS,
    VARIANTS,
    assert_engines_agree,
    corpus,
    data_file,
    each_units,
    each_variant,
    random_texts,
    saved_bytes,
    trained,
)

DAGESH, QAMATS, PATAH, ETNAHTA, SHIN_DOT = "\u05bc\u05b8\u05b7\u0591\u05c1"
ALPHABETS = [
    f"בש{DAGESH}{QAMATS}{PATAH}{ETNAHTA}{SHIN_DOT} ",
    "林森木好女子未末⿰\ufe00 ",
    "한하가\u1112\u1161\u11ab\u1160ㅎ ",
    "\U00040001\U00040002\U00040011\U00040061\U0001d800\U0001da9b ",
]


def small_scripts(seed=0):
    shape = ("tree", "sequence")[seed % 2]
    han = Han(SMALL_IDS, shape=shape, depth=(1, None, 2)[seed % 3], rare_below=(None, 3)[seed % 5 == 0])
    return [Hebrew(("traditional", "nfc")[seed % 3 == 0]), han, Hangul(shape), SignWriting(shape)]


def streamed(tokenizer, ids):
    decoder = tokenizer.stream_decoder()
    return "".join(map(decoder.step, ids)) + decoder.flush()


def text_of(character):
    return NodesSequence(Node(bytes([byte])) for byte in character.encode())


@cache
def full_han(**settings):
    return Han(data_file("ids/IDS.TXT.xz"), **settings)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """All four scripts, trained on a slice of every corpus, saved and loaded."""
    tokenizer = BPETokenizer(scripts=["hebrew", full_han(), "hangul", "signwriting"])
    tokenizer.train((line for name in CORPORA for line in corpus(name)[::40]), vocab_size=8192)
    tokenizer.save(path := tmp_path_factory.mktemp("scripts") / "model.json")
    return tokenizer, Tokenizer.load(path)


def assert_round_trips(tokenizers, texts):
    original, loaded = tokenizers
    ids = loaded.encode_batch(texts)
    assert ids == original.encode_batch(texts)
    assert list(map(loaded.decode, ids)) == texts


@pytest.mark.parametrize("name", CORPORA)
def test_every_line_round_trips(everything, name):
    assert_round_trips(everything, corpus(name))
    for line in corpus(name)[::500]:
        assert streamed(everything[1], everything[1].encode(line)) == line


def test_every_character_and_emoji_round_trips(everything):
    characters = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    assert_round_trips(everything, [characters[start : start + 500] for start in range(0, len(characters), 500)])
    assert_round_trips(everything, data_file("unicode/18.0-draft/emoji-test.txt").read_text("utf-8").split("\n"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_samples_of_every_script_round_trip(everything):
    languages = pytest.importorskip("gflanguages").LoadLanguages().values()
    samples = [(each.script, text) for each in languages for _, text in each.sample_text.ListFields()]
    assert len({script for script, _ in samples}) >= 150
    assert_round_trips(everything, [text for _, text in samples])


@each_variant
@each_units
def test_engines_agree_on_random_text(variant, units):
    for seed in range(16):
        random = Random(f"{variant} {units} {seed}")
        alphabet = ALPHABETS[seed // 2 % 4]
        make = partial(
            VARIANTS[variant],
            units=units,
            scripts=small_scripts(seed),
            tie_break=random.choice(["first", "lowest_ids"]),
        )
        texts, unseen = random_texts(random, alphabet), random_texts(random, alphabet * 3 + "".join(ALPHABETS))
        tokenizer = assert_engines_agree(make, texts, unseen, random.randint(1, 40))
        for text in texts + unseen:
            assert tokenizer.decode(ids := tokenizer.encode(text)) == streamed(tokenizer, ids) == text


@each_variant
@pytest.mark.parametrize("name", ["he-pointed", "zh", "ko", "signwriting"])
def test_engines_agree_on_each_scripts_corpus(variant, name):
    script = {"he-pointed": "hebrew", "ko": "hangul"}.get(name, name)
    scripts = [full_han(rare_below=None, shape="tree") if name == "zh" else script]
    lines = [line[:60] for line in corpus(name)[:: len(corpus(name)) // 24]]
    assert_engines_agree(partial(VARIANTS[variant], scripts=scripts), lines[:20], lines[20:], 80)


def test_scripts_work_under_a_units_function():
    make = partial(Tokenizer, units=text_of, scripts=small_scripts())
    texts = ["ab한森c 하", f"xב{DAGESH}{QAMATS}y"] * 2
    tokenizer = assert_engines_agree(make, texts, ["好"], 30)
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch(texts)] == texts


def test_any_ids_decode_alike_in_both_engines_and_in_a_stream():
    native, reference = (Tokenizer(scripts=small_scripts(1), engine=name) for name in ("native", "reference"))
    for seed in range(1500):
        random = Random(seed)
        pool = [0xFF, 0x80, *native.encode(ALPHABETS[seed % 4]), *"⿰ᄒ\u05bc".encode()]
        ids = native.encode("".join(random.choices(ALPHABETS[seed % 4], k=3)))
        for _ in range(random.randint(0, 12)):
            at = random.randint(0, len(ids))
            ids[at : at + random.randint(0, 1)] = random.choices(pool, k=random.randint(0, 2))
        assert native.decode_bytes(ids) == reference.decode_bytes(ids), ids
        assert native.decode(ids) == streamed(native, ids), ids


def test_broken_spellings_and_stray_parts(engine):
    tokenizer = Tokenizer(scripts=small_scripts(1), engine=engine)
    initial, vowel, final = tokenizer.encode("한")
    assert tokenizer.decode([initial, vowel]) == "\ufffd"
    assert tokenizer.decode([initial, vowel, *b"a", initial, vowel, final]) == "\ufffda한"
    assert tokenizer.decode([vowel, final]) == "\u1161\u11ab"
    assert tokenizer.decode([tokenizer.token_to_id("\\xff⿰"), *"女孑".encode()]) == "\ufffd孑"
    dagesh, qamats = (tokenizer.token_to_id(f"\\xff{mark}") for mark in (DAGESH, QAMATS))
    assert tokenizer.decode([qamats] * 8 + [qamats, dagesh]) == QAMATS * 8 + DAGESH + QAMATS


def test_a_tree_merges_all_at_once(engine):
    tokenizer = Tokenizer("characters", scripts=[Han(SMALL_IDS, shape="tree", rare_below=None)], engine=engine)
    assert tokenizer.train(["好", "好", "林"], 2) == [("\\xff⿰", "女", "子"), ("\\xff⿰", "木", "木")]
    assert tokenizer.graph("好", 0) == Tree(part("⿰"), [Node("女".encode()), Node("子".encode())])
    assert [(row["frequency"], row["total_tokens"]) for row in tokenizer.stats] == [(2, 5), (1, 3)]
    assert tokenizer.token_to_id("好") is None  # It is never text, so it is not in the alphabet.


def test_marks_merge_across_a_third(engine):
    texts = [f"ב{DAGESH}{QAMATS}{ETNAHTA}", f"ג{DAGESH}{PATAH}{ETNAHTA}"]
    tokenizer = Tokenizer(scripts=["hebrew"], engine=engine)
    assert tokenizer.train(texts, 1) == [(f"\\xff{DAGESH}", f"\\xff{ETNAHTA}")]
    assert tokenizer.tokenize(texts[0])[2:] == [f"\\xff{DAGESH}\\xff{ETNAHTA}", f"\\xff{QAMATS}"]
    assert tokenizer.decode(tokenizer.encode(texts[0])) == texts[0]


def test_the_order_of_marks_is_a_setting():
    typed = f"ש{SHIN_DOT}{DAGESH}{QAMATS}"
    normal = unicodedata.normalize("NFC", typed)
    claims = [[Hebrew(order).graph(text) is not None for text in (typed, normal)] for order in ("traditional", "nfc")]
    assert claims == [[True, False], [False, True]]
    assert Hebrew().graph(f"ב{QAMATS}{QAMATS}") is None


@each_variant
@pytest.mark.parametrize(
    "text",
    [
        "林⿰木木",
        "未末",
        "事亊",
        f"ב{DAGESH}{QAMATS} ב{QAMATS}{DAGESH}",
        "한\u1112\u1161\u11ab ㅎㅏㄴ 하\u11ab",
        "好\U000e0100",
    ],
)
def test_look_alikes_decode_to_themselves(variant, text):
    tokenizer = trained(VARIANTS[variant](scripts=[*small_scripts(1)[::2], full_han(rare_below=None)]), [text], 9)
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_letter_with_endless_marks_round_trips():
    tokenizer = Tokenizer(scripts=small_scripts())
    for text in ("ב" + QAMATS * 200_000, "好" + QAMATS * 200_000):
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_every_syllable_is_its_jamo():
    for syllable in map(chr, range(0xAC00, 0xAC00 + 11_172)):
        jamo = unicodedata.normalize("NFD", syllable).ljust(3, "\u1160")
        assert Hangul().graph(syllable) == NodesSequence(map(part, jamo))
    assert Hangul().graph("\uabff") is Hangul().graph("\ud7a4") is None


def test_every_symbol_is_its_base_fill_and_rotation():
    key_of = pytest.importorskip("signwriting.formats.swu_to_fsw").swu2key
    for symbol in map(chr, range(0x40001, 0x4F481)):
        base, fill, rotation = (ord(leaf[1:].decode()) for leaf in SignWriting().graph(symbol).leaves())
        assert key_of(symbol) == f"S{base - 0x1D800 + 0x100:x}{fill - 0x1DA9A:x}{rotation - 0x1DAA0:x}"
    assert key_of("\U0004f480") == "S38b5f"
    assert SignWriting().graph("\U00040000") is SignWriting().graph("\U0004f481") is None


def test_nearly_all_clusters_with_several_marks_become_groups():
    clusters = Counter(regex.findall(r"\P{M}\p{M}{2,}", "\n".join(corpus("he-pointed"))))
    graphs = {cluster: Hebrew().graph(cluster) for cluster in clusters}
    groups = sum(
        clusters[key] for key, graph in graphs.items() if graph and type(graph.nodes[1]) is FullyConnectedGraph
    )
    assert groups >= 0.99 * clusters.total()


def test_han_by_default_takes_unseen_characters_apart_at_little_cost():
    training, held_out = [line for number, line in enumerate(corpus("zh")) if number % 10], corpus("zh")[::10]
    han, flat = BPETokenizer(scripts=[full_han()]), BPETokenizer("utf8")
    for tokenizer in (han, flat):
        tokenizer.train(training, vocab_size=8192)
    assert len(han.encode_to_numpy(held_out)[0]) <= 1.01 * len(flat.encode_to_numpy(held_out)[0])
    table, (script,) = full_han().table, han.scripts
    unseen = table.keys() - set("".join(training))
    assert len(unseen) > 85_000
    spelled = {table[character] for character in script.spellings}
    assert all(script.graph(character) or table[character] in spelled for character in unseen)  # Or it is shared.
    assert script.graph("的") is None


def test_offsets_span_a_claimed_cluster(engine):
    tokenizer = Tokenizer(scripts=small_scripts(1), special_tokens=["<한>"], engine=engine)
    ids, offsets = tokenizer.encode_with_offsets(f"a한<한>ב{DAGESH}{QAMATS}e\u0301", allowed_special="all")
    assert len(ids) == len(offsets)
    assert offsets == [(0, 1), *[(1, 2)] * 3, (2, 5), *[(5, 8)] * 4, (8, 9), (9, 10), (9, 10)]


@each_variant
def test_offsets_cover_the_text_and_whole_tokens_match_it(variant):
    texts = random_texts(Random(1), "".join(ALPHABETS), 30, 40)
    tokenizer = trained(VARIANTS[variant](scripts=small_scripts()), texts, 150)
    for text in filter(None, texts):
        ids, offsets = tokenizer.encode_with_offsets(text)
        assert (offsets[0][0], offsets[-1][1]) == (0, len(text))
        for cut in range(1, len(ids)):
            if offsets[cut - 1][1] == offsets[cut][0]:
                assert tokenizer.decode(ids[:cut]) == text[: offsets[cut][0]]


def test_ids_run_bytes_specials_parts_alphabet():
    tokenizer = trained(Tokenizer("characters", scripts=["hangul"], special_tokens=["<s>"]), ["é한"], 0)
    assert list(map(tokenizer.id_to_token, (256, 257, 257 + 68))) == ["<s>", "\\xff\u1100", "é"]
    assert tokenizer.vocab_size == 257 + 68 + 1


def test_a_saved_model_needs_no_table_and_the_first_training_fixes_what_is_rare(tmp_path):
    (table := tmp_path / "table.txt").write_bytes(SMALL_IDS.read_bytes())
    tokenizer = trained(Tokenizer(scripts=[Han(table, rare_below=2)]), ["林林好"], 3)
    table.unlink()
    saved = saved_bytes(tokenizer, tmp_path)
    for copy in (Tokenizer.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(tokenizer))):
        assert saved_bytes(copy, tmp_path) == saved
        trained(copy, ["好好好"], 5)
        assert [copy.scripts[0].graph(character) is None for character in "林好"] == [True, False]


def test_tokenizers_with_different_scripts_leave_each_other_alone():
    han = Han(SMALL_IDS, rare_below=1)
    first, second, plain = Tokenizer(scripts=[han]), Tokenizer(scripts=[han, "hangul"]), Tokenizer()
    trained(first, ["林"], 0)
    assert [len(each.encode("林")) for each in (first, second, plain)] == [3, 7, 3]
    assert max(first.encode("한")) < 256 <= min(second.encode("한"))


@pytest.mark.parametrize(
    ("scripts", "message"),
    [("hangul", "bare str"), (["korean"], "'hangul'"), (["hangul", Hangul()], "twice"), ([len], "register_script")],
)
def test_wrong_scripts_are_refused(scripts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Tokenizer(scripts=scripts)
