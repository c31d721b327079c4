import pickle
from functools import partial
from types import SimpleNamespace

import pytest

from complex_tokenization import FullyConnectedGraph, Node, NodesSequence, Tokenizer, Tree, UnconnectedGraphs
from complex_tokenization.scripts import part
from tests.support import (
    VARIANTS,
    assert_engines_agree,
    each_variant,
    marks_under_their_letter,
    trained,
)


def script(graph, **members):
    members = {"name": "mine", "parts": "^12", "group_parts": "12", "spellings": {"ê": part("^") + b"e"}} | members
    return SimpleNamespace(graph=graph, **members)


@each_variant
def test_a_registered_function_shapes_its_script_alone(variant):
    def make(engine):
        tokenizer = VARIANTS[variant](engine=engine)
        tokenizer.register_script("Thai", marks_under_their_letter)
        return tokenizer

    tokenizer = assert_engines_agree(make, ["น้ำ ที่ น้ำ e\u0301"], ["นี้"], 12)
    assert type(tokenizer.graph("ที่", 0)) is Tree
    assert type(tokenizer.graph("e\u0301", 0)) is type(Tokenizer().graph("ที่")) is NodesSequence
    assert tokenizer.decode(pickle.loads(pickle.dumps(tokenizer)).encode("นี้ น้ำ")) == "นี้ น้ำ"


def test_loading_asks_for_the_code(tmp_path):
    mine = script(lambda cluster: NodesSequence([part("^"), Node(b"e")]) if cluster == "ê" else None)
    tokenizer = Tokenizer(scripts=[mine])
    tokenizer.register_script("Thai", marks_under_their_letter)
    trained(tokenizer, ["ê น้ำ"], 6).save(path := tmp_path / "model.json")
    with pytest.raises(ValueError, match=r"handlers=\{'Thai': \.\.\.\}"):
        Tokenizer.load(path)
    load = partial(Tokenizer.load, path)
    with pytest.raises(ValueError, match="not the script that this model was trained with"):
        load(handlers={"Thai": marks_under_their_letter, "mine": script(None, parts="^")})
    loaded = load(handlers={"Thai": marks_under_their_letter, "mine": mine})
    assert loaded.encode("fête น้ำ") == tokenizer.encode("fête น้ำ")
    assert loaded.decode(loaded.encode("fête ^e")) == "fête ^e"


@pytest.mark.parametrize(
    ("cluster", "graph", "message"),
    [
        ("x", Node(b"y"), "decodes to 'y'"),
        ("x", "x", "has a str"),
        ("1", part("1"), "begins with a group part"),
        ("\ufffd", part("^"), "decodes to"),
        ("x", NodesSequence([Node(b"x"), part("?")]), "neither text nor"),
        ("x", NodesSequence([Node(b"x"), FullyConnectedGraph([part("2"), part("1")])]), "in the order"),
        ("x", NodesSequence([Node(b"x"), *[part("1")] * 9]), "over 8"),
        ("é", FullyConnectedGraph([Node(b"\xc3"), Node(b"\xa9")]), "distinct group parts"),
        ("é", UnconnectedGraphs([Node(b"\xc3"), Node(b"\xa9")]), "has a UnconnectedGraphs"),
    ],
)
def test_a_graph_that_would_lose_text_is_refused(engine, cluster, graph, message):
    tokenizer = Tokenizer(scripts=[script(lambda text: graph if text == cluster else None)], engine=engine)
    for call in (lambda: tokenizer.encode(f"a{cluster}"), lambda: tokenizer.train([f"a{cluster}"], 1)):
        with pytest.raises(ValueError, match=f"cluster '{cluster}'.*{message}"):
            call()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"spellings": {"a": part("^"), "b": part("^") + b"b"}}, "begins with another"),
        ({"spellings": {"a": b"b"}}, "a part of its own"),
        ({"group_parts": "3"}, "not among its parts"),
        ({"parts": "^12\u1100"}, "Two scripts have the part"),
    ],
)
def test_tables_that_would_lose_text_are_refused(members, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer(scripts=["hangul", script(None, **members)])


def test_an_error_in_a_script_crosses_the_threads():
    tokenizer = Tokenizer(scripts=[script(lambda cluster: 1 / 0 if cluster == "!" else None)])
    with pytest.raises(ZeroDivisionError):
        tokenizer.encode_batch(["word " * 20_000 + "!"] * 8, threads=4)
    assert tokenizer.encode("a") == [97]


def test_register_script_needs_a_unicode_script():
    with pytest.raises(ValueError, match="not a Unicode script"):
        Tokenizer().register_script("Tahi", marks_under_their_letter)


@pytest.mark.parametrize(("name", "text"), [("hebrew", "ב\u05bc\u05b8"), ("hangul", "한")])
def test_a_function_goes_before_the_built_in_script_of_its_name(engine, tmp_path, name, text):
    tokenizer = trained(Tokenizer(scripts=[name], engine=engine), [text], 2)
    old_ids = tokenizer.encode(text)
    tokenizer.register_script(name, lambda cluster: None)
    assert tokenizer.encode(text) == old_ids
    tokenizer.register_script(name, marks_under_their_letter)
    tokenizer.save(tmp_path / "model.json")
    for each in (tokenizer, Tokenizer.load(tmp_path / "model.json", handlers={name: marks_under_their_letter})):
        assert len(each.scripts) == 2
        assert each.encode(text) != old_ids
        assert each.decode(old_ids) == each.decode(each.encode(text)) == text


def test_a_function_cannot_take_the_name_of_an_object_with_parts():
    tokenizer = Tokenizer(scripts=[script(lambda cluster: None, name="thai")])
    with pytest.raises(ValueError, match="as 'THAI'"):
        tokenizer.register_script("thai", marks_under_their_letter)
    tokenizer.register_script("THAI", marks_under_their_letter)
    assert type(tokenizer.graph("ที่")) is Tree
