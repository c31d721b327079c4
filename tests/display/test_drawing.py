import shutil
from xml.etree import ElementTree

import pytest

from complex_tokenization import Node, NodesSequence, Tokenizer
from tests.support import ctok, trained

pytest.importorskip("graphviz")
pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")


def labels(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_labels_stay_text():
    texts = ["<b>x</b>", '"];a->b[', "&amp;", "{a|b}"]
    graph = NodesSequence(Node(text.encode()) for text in [*texts, "\\N\\", "\x1b\n\uffff", "a b"])
    assert labels(graph._repr_svg_()) == [*texts, "\\\\N\\\\", "\\x1b\\n\\uffff", "a␣b"]


def test_each_format_before_and_after_merges(tmp_path):
    images = pytest.importorskip("PIL.Image")
    trained(Tokenizer(scripts=["hangul"]), ["한한", "xy"], 4).save(model := tmp_path / "model.json")
    for name, *options in (["before.svg", "--merges", 0], ["after.SVG"], ["a.png"], ["a.dot"], ["a.gif"]):
        ctok("draw", model, "한한", "-o", tmp_path / name, *options)
    assert labels((tmp_path / "before.svg").read_bytes()) == list("\u1112\u1161\u11ab" * 2)
    assert labels((tmp_path / "after.SVG").read_bytes()) == ["한한"]
    assert (tmp_path / "a.dot").read_text(encoding="utf-8").startswith("digraph")
    with images.open(tmp_path / "a.png") as still, images.open(tmp_path / "a.gif") as moving:
        assert (still.format, moving.n_frames) == ("PNG", 4)  # The merge of x and y changes nothing here.


def test_what_cannot_be_drawn_is_refused(tmp_path, monkeypatch):
    for text, name, message in [
        ("a", "a.jpg", r"\.svg"),
        ("a" * 10**7, "a.svg", "shorter"),
        ("a" * 201, "a.gif", "200"),
    ]:
        with pytest.raises(ValueError, match=message):
            Tokenizer().draw(text, tmp_path / name)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="system's package graphviz"):
        Tokenizer().draw("a", tmp_path / "a.svg")
    assert Node(b"a")._repr_svg_() is None
    assert not list(tmp_path.iterdir())
