"""What the list of built-in scripts promises of each."""

from collections import Counter

import msgspec
import pytest

from complex_tokenization import scripts
from complex_tokenization.scripts import Hangul, han
from complex_tokenization.scripts.records import BUILT_IN, ScriptRecord, record_of, script_of, scripts_worth_trying

DAGESH, QAMATS = "\u05bc\u05b8"


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_script_is_exported_and_comes_back_from_its_record(name):
    script = BUILT_IN[name]()
    assert script.name == name
    assert type(script).__name__ in scripts.__all__
    record = msgspec.json.decode(msgspec.json.encode(record_of(script)), type=ScriptRecord)
    loaded = script_of(record, {}.get)
    assert type(loaded) is type(script)
    assert (repr(loaded), loaded.spellings) == (repr(script), script.spellings)


def test_a_subclass_is_saved_as_a_users_own_script():
    class Mine(Hangul):
        pass

    assert Mine().graph("한") == Hangul().graph("한")
    assert msgspec.to_builtins(record_of(Mine()))["type"] == "object"


def test_a_script_is_worth_trying_from_a_hundredth_of_the_clusters():
    assert [script.name for script in scripts_worth_trying(Counter({"한": 1, "a": 99}))] == ["hangul"]
    assert scripts_worth_trying(Counter({"한": 1, "a": 100})) == []


def test_scripts_are_tried_in_a_fixed_order():
    clusters = Counter(["好", "\U00040001", "한", f"ב{QAMATS}"])
    assert [script.name for script in scripts_worth_trying(clusters)] == ["hebrew", "hangul", "signwriting", "han"]


@pytest.mark.parametrize(("marks", "order"), [(DAGESH + QAMATS, "traditional"), (QAMATS + DAGESH, "nfc")])
def test_hebrew_is_tried_in_the_order_of_the_text(marks, order):
    [script] = scripts_worth_trying(Counter([f"ב{marks}"]))
    assert script.order == order


def test_han_is_not_tried_without_a_table(monkeypatch, tmp_path):
    monkeypatch.delenv("CTOK_IDS")
    monkeypatch.setattr(han, "_cached_table", lambda pooch: tmp_path / "IDS.TXT")
    assert scripts_worth_trying(Counter("好")) == []
