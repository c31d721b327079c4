from collections import Counter
from itertools import pairwise

import pytest

from complex_tokenization import (
    BPETokenizer,
    FullyConnectedGraph,
    Node,
    NodesSequence,
    SuperBPETokenizer,
    Tokenizer,
)
from tests.support import VARIANTS, each_units, each_variant, sample_lines, saved_bytes, trained

EDGE_CORPORA = [
    [],
    [""],
    ["", "", ""],
    ["a"],
    ["a" * 40],
    ["  \t   "],
    ["\n\n\r\n", "a\nb\n"],
    ["👩\u200d🔬😀😀 🇮🇱"],
    ["Hello שלום 你好 नमस्ते"],
    ["שלום עולם", "שָׁלוֹם עוֹלָם", "בְּרֵאשִׁית ברא God"],
    ["r\0\0s " * 50, "\ufeffq\ufeff"],
    ["क्\u200dष", "می\u200cروم", "林⿰木木", "未末", "事亊", "ב\u05bc\u05b8", "ב\u05b8\u05bc", "\\xff \\\\"],
]


@each_variant
@each_units
def test_edge_corpora_train_save_load_and_round_trip(variant, units, engine, tmp_path):
    for texts in EDGE_CORPORA:
        tokenizer = trained(VARIANTS[variant](units=units, engine=engine), texts, 12)
        tokenizer.save(tmp_path / "model.json")
        loaded = Tokenizer.load(tmp_path / "model.json")
        assert loaded.get_merges() == tokenizer.get_merges()
        for text in [*texts, "", "aሀb"]:
            assert loaded.encode(text) == tokenizer.encode(text)
            assert loaded.decode_bytes(loaded.encode(text)) == text.encode() == bytes(tokenizer.graph(text))


def test_a_worked_example(engine):
    tokenizer = BPETokenizer(engine=engine)
    assert tokenizer.train(["aaab", "ab", "ab"], 3) == [("a", "b"), ("a", "a"), ("aa", "ab")]
    assert tokenizer.stats[0] == {
        "step": 1,
        "pair": ("a", "b"),
        "frequency": 3,
        "total_tokens": 5,
        "compression": 0.375,
        "bytes_per_token": 1.6,
    }
    assert tokenizer.encode("aaab") == [258]


@pytest.mark.parametrize(("tie_break", "winner"), [("first", ("y", "z")), ("lowest_ids", ("a", "b"))])
def test_ties(tie_break, winner, engine):
    assert Tokenizer(tie_break=tie_break, engine=engine).train(["yz", "ab"], 1) == [winner]


@each_variant
def test_dagesh_and_qamats_are_merged_early(variant, engine):
    merges = trained(VARIANTS[variant](engine=engine), ["בָּרָא דָּבָר"] * 20, 8).get_merges()
    assert {("\\xd6", "\\xbc"), ("\\xd6", "\\xb8")} <= set(merges)


@each_variant
def test_tokens_fall_and_compression_rises_within_a_phase(variant):
    stats = trained(VARIANTS[variant](), sample_lines(), 200).stats
    assert [row["step"] for row in stats] == list(range(1, 201))
    for before, after in [*pairwise(stats[:100]), *pairwise(stats[100:])]:
        assert after["total_tokens"] < before["total_tokens"]
        assert after["compression"] > before["compression"]


def test_on_merge_gets_each_step_and_sees_the_model_as_it_stands(engine):
    tokenizer, calls = BPETokenizer(engine=engine), []
    tokenizer.train(["abab"], 2, on_merge=lambda *arguments: calls.append((*arguments, tokenizer.encode("abab"))))
    assert calls == [(1, 2, b"ab", (b"a", b"b"), [256, 256]), (2, 2, b"abab", (b"ab", b"ab"), [257])]
    assert {type(token) for call in calls for token in (call[2], *call[3])} == {bytes}


@each_variant
def test_an_error_in_on_merge_keeps_the_merges_so_far(variant, engine):
    def stop(step, total, token, nodes):
        if step == 7:
            raise LookupError("enough")

    tokenizer, expected = VARIANTS[variant](engine=engine), VARIANTS[variant]().train(sample_lines(), 10)
    with pytest.raises(LookupError, match="enough"):
        tokenizer.train(sample_lines(), 10, on_merge=stop)
    assert tokenizer.get_merges() == expected[:7]
    assert tokenizer.train(sample_lines(), 10) == expected


def test_on_merge_cannot_change_the_tokenizer():
    tokenizer = Tokenizer()
    with pytest.raises(RuntimeError, match="while it trains"):
        tokenizer.train(["abc"], 2, on_merge=lambda *_: tokenizer.add_special_tokens(["<s>"]))


def test_counts_are_64_bit(engine):
    tokenizer = Tokenizer(engine=engine)
    assert tokenizer.train({"pq": 9, "never": 0, "xy": 2**31 + 7}, 2) == [("x", "y"), ("p", "q")]
    assert tokenizer.stats[0]["frequency"] == 2**31 + 7


def test_a_mapping_is_its_texts_repeated():
    counts = {"ab cd": 3, "cd ef": 2}
    assert trained(Tokenizer(connected=True), counts, 9).stats == (
        trained(Tokenizer(connected=True), Counter(counts).elements(), 9).stats
    )


@each_variant
def test_no_merge_inside_or_across_a_special_token(variant, engine):
    tokenizer = trained(VARIANTS[variant](special_tokens=["[[cut]]"], engine=engine), ["m[[cut]]n"] * 50, 10)
    assert tokenizer.get_merges() == []


def test_ids_come_in_order_and_only_grow():
    tokenizer = Tokenizer("characters", special_tokens=["<s>"])
    tokenizer.train(["בא בא"], 1)
    tokenizer.add_special_tokens(["בא", "<s>"])
    tokenizer.train(["גג"], 2)
    assert [tokenizer.id_to_token(token_id) for token_id in range(255, 262)] == (
        ["\\xff", "<s>", "א", "ב", "בא", "בא", "ג"]
    )
    assert tokenizer.encode("בא") == [259]
    assert tokenizer.encode("בא", allowed_special="all") == [260]


def test_a_size_too_small_for_the_alphabet_gives_the_smallest(engine):
    tokenizer = Tokenizer("characters", engine=engine)
    with pytest.raises(ValueError, match="smallest possible is 1156"):
        tokenizer.train(["".join(map(chr, range(0x4E00, 0x4E00 + 900)))], vocab_size=400)
    assert tokenizer.vocab_size == 256
    with pytest.raises(ValueError, match="smallest possible is 256"):
        Tokenizer().train(["a"], vocab_size=100)


def test_running_out_warns_with_the_real_size(engine):
    with pytest.warns(UserWarning, match="vocabulary of 256") as caught:
        Tokenizer(engine=engine).train(["k"], vocab_size=999)
    assert caught[0].filename == __file__


def test_a_total_already_reached_warns():
    tokenizer = trained(Tokenizer(), ["abcd"], 2)
    with pytest.warns(UserWarning, match="Nothing was learned: `num_merges=2` is a total"):
        assert len(tokenizer.train(["abcd"], 2)) == 2


def test_vocab_size_is_reached_even_when_a_merge_reuses_an_id(engine):
    tokenizer = Tokenizer(connected=True, engine=engine)
    tokenizer.train(["a    11  ", "a    ", "    1", "xyz"], vocab_size=266, min_frequency=1)
    assert tokenizer.vocab_size == 266
    assert len(tokenizer.get_merges()) > 10


@pytest.mark.parametrize(
    ("texts", "options", "error", "named"),
    [
        ("a string", {"num_merges": 1}, TypeError, "texts"),
        (None, {"num_merges": 1}, TypeError, "texts"),
        ([None], {"num_merges": 1}, TypeError, "texts"),
        ([b"a"], {"num_merges": 1}, TypeError, "texts"),
        ({"a": -1}, {"num_merges": 1}, ValueError, "texts"),
        ({"a": 1.5}, {"num_merges": 1}, TypeError, "texts"),
        ({"ab": 2**60}, {"num_merges": 1}, ValueError, "counts"),
        (["a"], {"num_merges": -1}, ValueError, "num_merges"),
        (["a"], {"num_merges": 1.0}, TypeError, "num_merges"),
        (["a"], {"vocab_size": -1}, ValueError, "vocab_size"),
        (["a"], {"vocab_size": 10**9}, ValueError, "vocab_size"),
        (["a"], {}, TypeError, "exactly one"),
        (["a"], {"num_merges": 1, "vocab_size": 300}, TypeError, "exactly one"),
        (["a"], {"num_merges": 1, "threads": 0}, ValueError, "threads"),
        (["a"], {"num_merges": 1, "max_token_bytes": 0}, ValueError, "max_token_bytes"),
        (["a"], {"num_merges": 1, "on_merge": 3}, TypeError, "on_merge"),
    ],
)
def test_bad_arguments_are_named(texts, options, error, named, engine):
    with pytest.raises(error, match=named):
        Tokenizer(engine=engine).train(texts, **options)


@pytest.mark.parametrize(
    "setting",
    [{"units": "bytes"}, {"merge_size": 1}, {"merge_size": 65}, {"connected": "no"}, {"tie_break": 1}, {"engine": ""}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        Tokenizer(**setting)


def test_superbpe_fixes_its_transition_at_half_of_the_first_training(tmp_path):
    texts = sample_lines()
    expected = saved_bytes(trained(SuperBPETokenizer(50, special_tokens=["<s>"]), texts, 400), tmp_path)
    for size in ({"num_merges": 101}, {"vocab_size": 358}):
        tokenizer = trained(trained(SuperBPETokenizer(special_tokens=["<s>"]), texts, **size), texts, 400)
        assert saved_bytes(tokenizer, tmp_path) == expected


def test_superbpe_with_no_first_phase_is_boundless():
    assert SuperBPETokenizer(0).train(sample_lines(), 300) == Tokenizer(connected=True).train(sample_lines(), 300)


def test_a_first_phase_that_runs_out_ends_there(engine, tmp_path):
    tokenizer = SuperBPETokenizer(100, engine=engine)
    assert tokenizer.train(["a b"], 2) == [(" ", "b"), ("a", " b")]
    assert b'"disconnected_merges":1,' in saved_bytes(tokenizer, tmp_path)
    assert tokenizer.tokenize("a b") == ["a b"]


def test_the_second_phase_only_begins_with_a_merge(engine):
    tokenizer = trained(SuperBPETokenizer(1, whole_words=False, engine=engine), ["ab"], 9)
    assert tokenizer.graph("x y") == Tokenizer().graph("x y")
    tokenizer.train(["x y"], 2)
    assert tokenizer.tokenize("x y") == ["x ", "y"]


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda word: Node(word.upper().encode()), "own UTF-8 bytes"),
        (lambda word: FullyConnectedGraph([Node(b"a"), Node(b"b")]), "FullyConnectedGraph"),
        (lambda word: None, "NoneType"),
    ],
)
def test_a_units_function_that_would_lose_text_is_refused(function, complaint, engine):
    with pytest.raises(ValueError, match=f"'ab'.*{complaint}"):
        Tokenizer(function, engine=engine).train(["ab"], 1)
    with pytest.raises(ValueError, match=complaint):
        Tokenizer(function, engine=engine).encode_batch(["ab" for _ in range(100_000)])


def test_a_units_function_may_not_nest_without_end(engine):
    def comb(word):
        graph = Node(b"a")
        for _ in word[1:]:
            graph = NodesSequence([graph, Node(b"a")])
        return graph

    assert len(Tokenizer(comb, engine=engine).encode("a" * 60)) == 60
    with pytest.raises(ValueError, match="64 levels"):
        Tokenizer(comb, engine=engine).encode("a" * 5000)


def test_progress_on_a_terminal(capsys):
    Tokenizer().train(sample_lines(), 40, progress=True)
    shown = capsys.readouterr()
    assert shown.out == ""
    assert "40/40" in shown.err


@pytest.mark.filterwarnings("ignore")
def test_progress_in_a_notebook():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    code = "from complex_tokenization import Tokenizer\nTokenizer().train(['abcdef'], 5, progress=True);"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    kinds = [kind for output in notebook.cells[0].outputs for kind in output.get("data", {"stream": ""})]
    assert kinds.count("application/vnd.jupyter.widget-view+json") == 2
    assert "stream" not in kinds
    assert "5/5" in str(notebook.metadata.widgets)
