"""No command destroys a file of another kind than it writes."""

import shutil

import pytest
from typer.testing import CliRunner

from complex_tokenization import BPETokenizer, Reader, Shards
from complex_tokenization.cli import app
from tests.support import SAMPLE, ctok, files_in, sample_lines, trained

OWN = b"The only copy of my text.\n"
EXTEND = "train text.txt --from model.json --vocab-size 310 -o more.json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, "text.txt")
    trained(BPETokenizer(eos_token="<s>"), sample_lines(), 40).save("model.json")
    return tmp_path


def run(command):
    assert CliRunner().invoke(app, command.split(), catch_exceptions=False).exit_code == 0


def test_a_forgotten_name_costs_no_corpus_file(folder):
    (folder / "a.txt").write_bytes(OWN)
    error = ctok("train", "--vocab-size", 300, "-o", "a.txt", "text.txt", check=False).stderr
    assert b"a.txt is there already" in error
    assert (folder / "a.txt").read_bytes() == OWN


@pytest.mark.parametrize(
    "command",
    [
        "train text.txt --vocab-size 300 -o out",
        f"{EXTEND} --stats out",
        f"{EXTEND} --spellings out",
        "tune text.txt --vocab-size 300 --gguf -o out",
        "count text.txt -o out.counts",
        "import exported/tokenizer.json -o out",
        "rename model.json <s> <t> -o out",
        "evaluate model.json --text text.txt --report out",
        *(f"draw model.json ab -o out.{suffix}" for suffix in ("dot", "svg", "png", "gif")),
    ],
)
def test_only_a_commands_own_kind_is_replaced(folder, command):
    if command.startswith("draw") and not (pytest.importorskip("graphviz") and shutil.which("dot")):
        pytest.skip("needs Graphviz")
    if command.startswith("import"):
        run("export model.json -o exported")
    output = folder / command.split()[-1]
    output.write_bytes(OWN)
    before = files_in(folder)
    with pytest.raises(ValueError, match=r"is there already.*--force"):
        run(command)
    assert files_in(folder) == before
    run(f"{command} --force")
    assert output.read_bytes() != OWN
    run(command)
    output.write_bytes(b"")
    run(command)
    assert output.read_bytes()


def test_a_model_is_no_report_and_force_spares_the_input(folder):
    shutil.copy("model.json", "other.json")
    shutil.copy("text.txt", "manifest.json")
    before = files_in(folder)
    for command, message in [
        ("evaluate model.json --text text.txt --report other.json", "does not look like a report"),
        ("train text.txt --vocab-size 300 -o text.txt --force", "named twice"),
        ("encode model.json manifest.json -o . --force", "named twice"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(command)
    assert files_in(folder) == before


def test_an_export_spares_its_source_in_a_subfolder(folder):
    (folder / "repository").mkdir()
    run("export model.json -o repository/inner")
    with pytest.raises(ValueError, match="named twice"):
        run("export repository --subfolder inner -o repository/inner/tokenizer.json")


@pytest.mark.parametrize("name", ["manifest.json", ".plan", "20240101-0001.idx", "00000-0000.bin", ".00000.done"])
def test_shards_replace_no_file_of_the_users(folder, name):
    (folder / name).write_bytes(OWN)
    before = files_in(folder)
    command = "encode model.json text.txt --layout megatron -o ."
    with pytest.raises(ValueError, match=f"holds {name}.*`force=True`"):
        run(command)
    assert files_in(folder) == before
    run(f"{command} --force")
    run(command)
    assert len(Shards(folder)) == 1


def test_shards_leave_the_files_beside_them(folder):
    own = dict.fromkeys([".lock", ".1.done", "notes.idx"], OWN)
    for _ in range(2):
        for name in own:
            (folder / name).write_bytes(OWN)
        run("encode model.json text.txt --layout megatron -o .")
        assert own.items() <= files_in(folder).items()
        own["20240101-0001.bin"] = OWN


def test_forced_shards_keep_nothing_of_another_job(folder):
    tokenizer = BPETokenizer(eos_token="<s>")
    run("encode model.json text.txt --documents line --shard-size 0.001 -o old")
    (folder / "old" / "weights.bin").write_bytes(OWN)
    for name in ("old", "new"):
        tokenizer.encode_to_shards(Reader("text.txt"), name, force=True)
    assert files_in(folder / "old") == files_in(folder / "new") | {"weights.bin": OWN}
