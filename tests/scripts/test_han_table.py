import hashlib
import socket
from functools import partial

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.scripts import Han, han
from tests.support import SMALL_IDS, ctok, serving


def sequences(tmp_path, *lines, **settings):
    rows = (line if line[0] in "#;&" else f"U+{ord(line[0]):04X}\t{line}" for line in lines)
    (path := tmp_path / "ids.txt").write_text("\n".join(rows), encoding="utf-8")
    spellings = Han(path, **settings).spellings
    return {character: spelling.replace(b"\xff", b"").decode() for character, spelling in spellings.items()}


def test_babelstone_format(tmp_path):
    lines = [
        "# note",
        "好\t^⿰女子$(GT)\t*a note with ⿰女女",
        "一\t^一$(G)",
        "丐\t^⿱一{7}$(G)\t^〾⿱一与$(X)",
        "丒\t^⿱？一$(G)",
    ]
    assert sequences(tmp_path, *lines) == {"好": "⿰女子", "丐": "〾⿱一与"}


def test_chise_and_cjkvi_formats(tmp_path):
    lines = [
        ";; -*- coding: utf-8 -*-",
        "好\t⿰女子",
        "丐\t⿱一&CDP-8B7C;\t@apparent=⿱一与",
        "丒\t⿱③一",
        "&X-1;\t&X-1;\t⿰一一",
    ]
    assert sequences(tmp_path, *lines, "丽\t⿱一⿰冂冂[GT]\t⿰冂冂[K]") == {"好": "⿰女子", "丽": "⿱一⿰冂冂"}


@pytest.mark.parametrize("line", ["丽\t^⿱一冂$(GT)\t^⿰冂冂$(JK)", "丽\t⿱一冂[GT]\t⿰冂冂[JK]"])
def test_a_region_picks_its_form(tmp_path, line):
    assert [sequences(tmp_path, line, region=region)["丽"] for region in (None, "J", "V")] == [
        "⿱一冂",
        "⿰冂冂",
        "⿱一冂",
    ]


def test_only_one_character_gets_a_shared_sequence(tmp_path):
    assert sequences(tmp_path, "末\t⿻一木", "未\t⿻一木", "㐀\t⿻一木\t⿱一木") == {"未": "⿻一木", "㐀": "⿱一木"}
    lines = ["林\t⿰木木", "森\t⿱木林", "椹\t⿱木⿰木木"]
    assert sequences(tmp_path, *lines).keys() == set("林森椹")
    assert sequences(tmp_path, *lines, depth=2) == {"林": "⿰木木", "森": "⿱木⿰木木"}


def test_cycles_and_endless_growth_stop(tmp_path):
    lines = ["五\t⿱一丆", "丆\t㇯五一", "吾\t⿱五口", "語\t⿰言吾"]
    assert sequences(tmp_path, *lines, depth=None) == {
        "五": "⿱一丆",
        "丆": "㇯五一",
        "吾": "⿱五口",
        "語": "⿰言⿱五口",
    }
    doubling = [f"{chr(0x4E01 + step)}\t⿰{chr(0x4E00 + step) * 2}" for step in range(200)]
    assert max(map(len, sequences(tmp_path, *doubling, depth=None).values())) <= 60


@pytest.mark.parametrize(("line", "message"), [("& not a table", "line 1"), ("好\t⿰女", "no usable")])
def test_another_kind_of_file_is_refused(tmp_path, line, message):
    with pytest.raises(ValueError, match=message):
        sequences(tmp_path, line)


def test_a_damaged_table_in_a_model_is_refused(tmp_path):
    Tokenizer(scripts=[Han(SMALL_IDS)]).save(path := tmp_path / "model.json")
    path.write_bytes(path.read_bytes().replace("⿰女子".encode(), "⿰女".encode()))
    with pytest.raises(ValueError, match=r"damaged.*好"):
        Tokenizer.load(path)


def test_the_variable_and_the_command_line_name_a_table(tmp_path, monkeypatch):
    (tmp_path / "other.txt").write_text("U+6797\t林\t⿰木木", encoding="utf-8")
    monkeypatch.setenv("CTOK_IDS", str(tmp_path / "other.txt"))
    assert Han().spellings.keys() == {"林"}
    train = partial(ctok, "train", "-", "-o", tmp_path / "m.json", "--vocab-size", 285, input="好好 한\n".encode())
    train("--script", f"han:rare_below=none,depth=2,ids={SMALL_IDS}")
    shown = ctok("show", tmp_path / "m.json").stdout.decode()
    assert "Han(shape='tree', depth=2, rare_below=None)" in shown
    assert "好" in Tokenizer.load(tmp_path / "m.json").scripts[0].table
    assert ctok("show", tmp_path / "m.json", "好").stdout.decode().startswith("好\n")
    assert b"depth=..." in train("--script", "han:deep=2", check=False).stderr
    assert b"needs a number" in train("--script", "han:depth=all", check=False).stderr


@pytest.fixture
def server(tmp_path, monkeypatch):
    pytest.importorskip("pooch")
    monkeypatch.delenv("CTOK_IDS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(SMALL_IDS.parent) as url:
        monkeypatch.setattr(han, "URL", f"{url}/ids.txt")
        yield


def test_the_table_is_fetched_once_and_checked(server, monkeypatch):
    with pytest.raises(ValueError, match="checksum"):
        Han()
    monkeypatch.setattr(han, "SHA256", hashlib.sha256(SMALL_IDS.read_bytes()).hexdigest())
    assert "好" in Han().spellings
    monkeypatch.setattr(han, "URL", f"{han.URL}.gone")
    assert "好" in Han().spellings


def test_offline_the_message_gives_the_way_out(server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        monkeypatch.setattr(han, "URL", f"http://127.0.0.1:{closed.getsockname()[1]}/ids.txt")
        with pytest.raises(OSError, match="CTOK_IDS"):
            Han()


def test_an_entry_for_an_operator_does_not_replace_the_operator(tmp_path):
    assert sequences(tmp_path, "⿰\t⿱一一", "林\t⿰木木", depth=2)["林"] == "⿰木木"
