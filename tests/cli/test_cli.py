import csv
import json
import os

import pytest
import typer

from complex_tokenization import Reader, Tokenizer
from complex_tokenization.cli import app
from tests.support import CORPORA, SAMPLE, VARIANTS, corpus, ctok, data_file, saved_bytes, trained


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "model.json"
    ctok("train", SAMPLE, "-o", path, "--vocab-size", 900, "--special", "<s>", "--min-frequency", 1)
    return path


def test_the_main_job(tmp_path):
    files = [data_file(f"corpora/{name}.txt.xz") for name in CORPORA]
    ctok("train", *files, "-o", tmp_path / "model.json", "--vocab-size", 32768)
    assert Tokenizer.load(tmp_path / "model.json").vocab_size == 32768
    ids = ctok("encode", tmp_path / "model.json", *files).stdout
    text = ctok("decode", tmp_path / "model.json", input=ids).stdout
    assert text.decode().split("\n")[:-1] == [line for name in CORPORA for line in corpus(name)]


@pytest.mark.parametrize(
    ("variant", "flags", "settings"),
    [
        ("bpe", "--units utf8 --pretokenizer gpt2", {"units": "utf8", "pretokenizer": "gpt2"}),
        ("bne", "--variant bne --merge-size 3", {"n": 3}),
        ("boundless", "--variant boundless --tie-break lowest_ids", {"tie_break": "lowest_ids"}),
        ("super", "--variant super --disconnected-merges 0", {"disconnected_merges": 0}),
        ("super-parts", "--variant super --no-whole-words --max-words 2", {"max_words": 2}),
    ],
)
def test_train_gives_the_model_that_python_gives(variant, flags, settings, tmp_path):
    ctok("train", "-", "-o", tmp_path / "cli.json", "--vocab-size", 500, *flags.split(), input=SAMPLE.read_bytes())
    expected = trained(VARIANTS[variant](eos_token="<|endoftext|>", **settings), Reader(SAMPLE), vocab_size=500)
    assert (tmp_path / "cli.json").read_bytes() == saved_bytes(expected, tmp_path)


def test_encode_and_decode_keep_every_line_in_any_locale(model):
    text = "שלום <s>\n\n\0\x1b[31m a\rb\n".encode()
    environment = {**os.environ, "LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    ids = ctok("encode", model, "--format", "text", input=text, env=environment).stdout
    assert [list(map(int, line.split())) for line in ids.splitlines()] == (
        Tokenizer.load(model).encode_batch(text.decode().split("\n")[:-1])
    )
    assert ctok("decode", model, input=ids, env=environment).stdout == text
    assert "ש" in ctok("show", model, "ש", env=environment).stdout.decode()
    assert ctok("encode", model, "--allow-special", input=b"<s>").stdout == b"256\n"
    assert ctok("decode", model, "--skip-special", input=b"256 97").stdout == b"a\n"


def test_whole_files_round_trip_through_json_lines(model):
    ids = ctok("encode", model, "--documents", "file", input=b"a\r\n  b\n").stdout
    assert json.loads(ctok("decode", model, "--jsonl", input=ids).stdout) == {"text": "a\r\n  b\n"}


def test_stats_are_csv_without_formulas(tmp_path):
    arguments = [
        "-o",
        tmp_path / "model.json",
        "--vocab-size",
        259,
        "--documents",
        "line",
        "--stats",
        tmp_path / "stats.csv",
    ]
    ctok("train", "-", *arguments, input=b'=",\n=",\n')
    with (tmp_path / "stats.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["step", "pair", "frequency", "total_tokens", "compression", "bytes_per_token"]
    assert [json.loads(row["pair"]) for row in rows] == [["=", '"'], ['="', ","]]
    assert rows[1]["total_tokens"] == "2"


def test_show_a_model(model):
    shown = ctok("show", model, "--limit", 0).stdout.decode()
    for expected in ("utf8_characters", "gpt4o", "<s>", '"א"', '"\\x1b"', " 899 "):
        assert expected in shown
    assert "\x1b" not in shown


def test_show_a_text_readably_and_as_text(model):
    text = "שלום [red]\x1b[2J"
    plain = ctok("show", model, text).stdout.decode()
    assert plain.splitlines()[0].replace("│", "") == "שלום [red]\\x1b[2J"
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    coloured = ctok("show", model, text, env={**environment, "FORCE_COLOR": "1", "TERM": "xterm"})
    assert b"\x1b[30;106m" in coloured.stdout
    assert b"\x1b[2J" not in coloured.stdout


@pytest.mark.parametrize(
    ("arguments", "input", "message"),
    [
        ("train - -o {new} --vocab-size 300", b"fine\n\xd7 cut\n", "standard input, line 2"),
        ("train missing.txt -o {new} --vocab-size 300", b"", "missing.txt: No such file"),
        ("train - -o {new}/deeper --vocab-size 300", b"\xff", "deeper: No such file"),
        ("train - -o . --vocab-size 300", b"", "folder"),
        ("train {model} -o {model} --vocab-size 300", b"", "named twice"),
        ("train - -o {model} --vocab-size 10", b"a", "smallest possible is 257"),
        ("train - -o {new} --vocab-size 300 --units words", b"", "utf8_clusters"),
        ("train - -o {new} --vocab-size 300 --pretokenizer regex:(", b"", "not valid"),
        ("train - -o {new} --vocab-size 300 --merge-size 3", b"", "--variant bne"),
        ("train - -o {new} --vocab-size 300 --encoding base64", b"", "not a text encoding"),
        ("encode {sample}", b"", "not a model file"),
        ("decode {model}", b"1\n2 x\n", "line 2: Expected ids"),
        ("decode {model}", b"900", "id 900"),
    ],
)
def test_bad_input_gets_a_message_and_loses_nothing(arguments, input, message, model, tmp_path):
    before = model.read_bytes()
    words = [word.format(model=model, new=tmp_path / "new", sample=SAMPLE) for word in arguments.split()]
    assert message in ctok(*words, input=input, check=False, cwd=tmp_path).stderr.decode()
    assert model.read_bytes() == before
    assert list(tmp_path.iterdir()) == []


def test_too_little_text_is_a_warning(tmp_path):
    result = ctok("train", "-", "-o", tmp_path / "model.json", "--vocab-size", 999, input=b"k")
    assert result.stderr.decode().startswith("ctok: warning: Training stopped at 0 merges and a vocabulary of 257")


def test_help_is_whole():
    assert "..." not in ctok("--help").stdout.decode().partition("Commands:")[2]
    for name, command in typer.main.get_command(app).commands.items():
        assert [each.name for each in command.params if not each.help] == [], name


def test_help_groups_the_options_and_loses_none():
    printed = ctok("train", "--help").stdout.decode()
    assert "--cover" in printed.partition("Tokens to have, or not to have:")[2].partition("Mixing the sources:")[0]
    listed = [line.split()[0] for line in printed.partition("Options:")[2].splitlines() if line.startswith("  -")]
    assert len(listed) == len(typer.main.get_command(app).commands["train"].params)  # With --help, without FILE.
