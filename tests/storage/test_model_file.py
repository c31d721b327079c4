import json
import os
import tempfile
from pathlib import Path
from random import Random

import pytest

from complex_tokenization import Node, NodesSequence, Tokenizer, Tree
from tests.support import sample_lines, saved_bytes, trained


@pytest.fixture
def path(tmp_path):
    trained(Tokenizer("characters", special_tokens=["<s>"]), ["abab אב"], 3).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def edit(path, change):
    file = json.loads(path.read_bytes())
    change(file)
    path.write_text(json.dumps(file))


def test_loading_and_saving_changes_no_byte(path, tmp_path):
    assert saved_bytes(Tokenizer.load(path), tmp_path) == path.read_bytes()


def test_a_file_that_an_editor_saved_again_loads(path, tmp_path):
    original = path.read_bytes()
    path.write_text(json.dumps(json.loads(original), indent=2, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert saved_bytes(Tokenizer.load(path), tmp_path) == original


def test_any_id_layout_works(tmp_path):
    tokenizer, texts = trained(Tokenizer(special_tokens=["<s>"]), sample_lines(), 100), sample_lines()
    order = Random(0).sample(range(tokenizer.vocab_size), tokenizer.vocab_size)

    def shuffle(file):
        file["vocabulary"] = [file["vocabulary"][old] for old in order]
        file["merges"] = [[order.index(old) for old in merge] for merge in file["merges"]]
        file["special_tokens"]["<s>"] = order.index(256)

    tokenizer.save(tmp_path / "model.json")
    edit(tmp_path / "model.json", shuffle)
    shuffled = Tokenizer.load(tmp_path / "model.json")
    assert [order[new] for new in shuffled.encode(texts[0])] == tokenizer.encode(texts[0])
    assert shuffled.train(texts, 150) == tokenizer.train(texts, 150)
    assert shuffled.truncated(300).tokenize(texts[0]) == tokenizer.truncated(300).tokenize(texts[0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.update(version=99), "version 99.*Upgrade"),
        (lambda file: file.update(version="1"), r"damaged.*\$.version"),
        (lambda file: file.update(version=0), r"damaged.*\$.version"),
        (lambda file: file.update(format="other"), "not a model file"),
        (lambda file: file.pop("merges"), "merges"),
        (lambda file: file.update(surprise=1), "surprise"),
        (lambda file: file.update(rule="guess"), "rule"),
        (lambda file: file["merges"].append([1, 99999]), "merge 4"),
        (lambda file: file["merges"].append([1, 2]), "merge 4"),
        (lambda file: file["merges"].append([256, 97]), "merge 4"),
        (lambda file: file["merges"].append([-1, 2]), "merges"),
        (lambda file: file["merges"].append([97]), "merges"),
        (lambda file: file["vocabulary"].append("a"), "repeated"),
        (lambda file: file["vocabulary"].append(""), "empty"),
        (lambda file: file["vocabulary"].append("\\q"), "token's string"),
        (lambda file: file["vocabulary"].__setitem__(0, "zz"), "lacks the byte"),
        (lambda file: file["special_tokens"].update(x=5), "special token 'x'"),
        (lambda file: file["alphabet"].append(259), "alphabet"),
        (lambda file: file["settings"].update(merge_size=0), "merge_size"),
        (lambda file: file["settings"].update(units="words"), "units"),
        (lambda file: file["settings"].update(pretokenizer=[{"type": "regex", "pattern": "(", "flags": 0}]), "pattern"),
    ],
)
def test_a_damaged_file_names_itself_and_the_cause(path, change, cause):
    edit(path, change)
    with pytest.raises(ValueError, match=f"model.json.*{cause}"):
        Tokenizer.load(path)


@pytest.mark.parametrize("length", [0, 1, 50, 1000, -3])
def test_a_cut_off_file(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match="cut off"):
        Tokenizer.load(path)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        Tokenizer().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def first_and_rest(word):
    first, *rest = (Node(character.encode()) for character in word)
    return Tree(first, [NodesSequence(rest)])


def test_a_units_function_is_saved_by_name(tmp_path):
    tokenizer = trained(Tokenizer(first_and_rest), sample_lines(), 200)
    tokenizer.save(tmp_path / "model.json")
    with pytest.raises(ValueError, match=r"handlers=\{'first_and_rest'"):
        Tokenizer.load(tmp_path / "model.json")
    loaded = Tokenizer.load(tmp_path / "model.json", handlers={"first_and_rest": first_and_rest})
    assert loaded.encode_batch(sample_lines()) == tokenizer.encode_batch(sample_lines())


def test_a_merge_that_comes_before_its_part_goes_with_that_part(tmp_path):
    tokenizer = Tokenizer()
    tokenizer.add_merges([("a", "b"), ("ab", "c")])
    tokenizer.save(path := tmp_path / "model.json")
    path.write_bytes(path.read_bytes().replace(b"[[97,98],[256,99]]", b"[[256,99],[97,98]]"))
    assert Tokenizer.load(path).truncated(257).encode("abc") == [97, 98, 99]


@pytest.mark.skipif(os.name == "nt", reason="A folder's mode does not keep writers out on Windows.")
def test_a_folder_without_write_permission_is_named():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        Tokenizer().save(path := Path(folder, "model.json"))
        path.parent.chmod(0o555)
        os.seteuid(user or 65534)  # Root may write anywhere.
        try:
            with pytest.raises(PermissionError, match=r"model\.json"):
                Tokenizer("utf8").save(path)
        finally:
            os.seteuid(user)
        assert "utf8_characters" in repr(Tokenizer.load(path))
