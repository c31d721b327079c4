"""Files as the real programs write them."""

import csv
import gzip
import io
import json
import lzma
import tarfile
import tracemalloc
import zipfile
from typing import get_args

import pytest

from complex_tokenization import Reader, Tokenizer
from complex_tokenization.cli.options import with_flags
from complex_tokenization.cli.shared import TextFormat
from complex_tokenization.reading import files
from complex_tokenization.reading.jobs import tasks_of
from complex_tokenization.reading.sections import FORMATS, Needs
from tests.reading.samples import COMPRESSORS, ZSTD, read, write_records
from tests.support import by_tasks, ctok, lines_of

TEXTS = ["שלום, a;b\tc", "", 'say "hi"', "two\nlines\r\nand\rmore", " 林 \1", "text", "😀\\"]


def table(texts=TEXTS, **dialect):
    file = io.StringIO()
    rows = [(number, text, "x") for number, text in enumerate(texts)]
    csv.writer(file, **dialect).writerows([("id", "text", "a, b\nc"), *rows])
    return file.getvalue()


def test_the_command_offers_every_format():
    assert list(get_args(TextFormat)) == list(FORMATS)


TABLES = {
    "plain.csv": table(),
    "mark.CSV": "\ufeff" + table(quoting=csv.QUOTE_ALL),
    "semicolons.csv": table(delimiter=";"),
    "tabs.csv": table(delimiter="\t"),
    "declared.csv": "\ufeffsep=:\r\n" + table(delimiter=":"),
    "mac.csv": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "blank.csv": "\r\n;;\r\n" + table(delimiter=";") + ";;\r\n\r\n \r\n",
    "unended.csv": table().removesuffix("\r\n"),
    "joined.csv": table(TEXTS[:2]) + "\ufeff" + table(TEXTS[2:]),
    "typed.csv": table().replace("id,text", "ID,Text "),
    "commas.tsv": table(),
    "plain.tsv": table(dialect="excel-tab"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_spreadsheets_save_them(name, tmp_path):
    assert read(tmp_path, name, TABLES[name].encode()) == TEXTS
    assert by_tasks(Reader(tmp_path / name), 7) == TEXTS
    assert read(tmp_path, f"{name}.gz", gzip.compress(TABLES[name].encode())) == TEXTS
    assert read(tmp_path, name, TABLES[name].removeprefix("\ufeff").encode("utf-16"), encoding="utf-16") == TEXTS


def test_other_tables(tmp_path):
    assert read(tmp_path, "a.csv", b'text\na;b\n""\n\ntext\n') == ["a;b", "", "text"]
    assert read(tmp_path, "a.csv", b'id, a.b\n1, "x, y"\n', field="a.b") == ["x, y"]
    assert read(tmp_path, "a.csv", b"Text,text\na,b\n") == ["b"]
    assert read(tmp_path, "a.csv", b"") == read(tmp_path, "a.csv", b"id,text\n") == []
    assert read(tmp_path, "a.csv", b"id,text\n1,a\n", format="text") == ["id,text", "1,a"]
    assert read(tmp_path, "a.csv", b"id,text\n1,a\n", documents="file") == ["a"]


def test_a_long_cell_needs_no_global_limit(tmp_path):
    limit = csv.field_size_limit()
    texts = ["a,\n" * limit, "b"]
    (tmp_path / "a.csv").write_bytes(table(texts).encode())
    for text, expected in zip(Reader(tmp_path / "a.csv"), texts, strict=True):
        assert text == expected
        assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("row", "problem"),
    [(b"2,b,c", "has 3 cell"), (b"2", "has 1 cell"), (b'2,"b" c', "quoted cell"), (b"\xff,b", "not valid utf-8")],
)
def test_a_bad_row_is_named_or_skipped(row, problem, tmp_path):
    data = b'id,text\n1,"a\na"\n' + row + b"\n3,c\n"
    with pytest.raises(ValueError, match=f"a.csv, line 4: .*{problem}"):
        read(tmp_path, "a.csv", data)
    with pytest.warns(UserWarning, match="Skipped 1 .*line 4"):
        assert read(tmp_path, "a.csv", data, on_error="skip") == ["a\na", "c"]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"id;body\n1;a\n", r"no column 'text', only \['id', 'body'\].*`field`"),
        (b"text,text\na,b\n", "several columns are named"),
        (b"t\xe9xt\na\n", "`encoding`"),
        (b'id,text\n1,"a\n2,b\n', "line 2: a quoted cell does not end"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(data, problem, tmp_path):
    with pytest.raises(ValueError, match=problem):
        read(tmp_path, "a.csv", data)


@pytest.mark.parametrize("block_size", [1, 5, 1 << 20])
@pytest.mark.parametrize("style", [{}, {"indent": 2, "ensure_ascii": False}])
def test_a_json_array(style, block_size, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_size)
    text = json.dumps([{"n": [-1.5e-9, float("-inf"), None], "text": text} for text in TEXTS], **style)
    assert read(tmp_path, "a.json", f"\ufeff\n{text}\n".encode()) == by_tasks(Reader(tmp_path / "a.json"), 9) == TEXTS
    assert read(tmp_path, "a", text.encode("utf-16"), format="json", encoding="utf-16") == TEXTS
    assert read(tmp_path, "a.json", json.dumps(TEXTS, **style).encode()) == TEXTS
    assert read(tmp_path, "a.json", b"[ ]") == []
    for length in range(1, len(text), 7):
        with pytest.raises(ValueError, match="cut off"):
            read(tmp_path, "a.json", text[:length].encode())
    for item in (b"1.25e10", b'{"text": null}', b'{"body": "x"}', b'"\xff"', b'"\\ud83d"'):
        with pytest.warns(UserWarning, match="Skipped 1 .*item 2"):
            assert read(tmp_path, "a.json", b'["a", %s, "b"]' % item, on_error="skip") == ["a", "b"]
    deep = b"[" * min(100_000, 2_000 * block_size)  # Tiny blocks are slow.
    for data in (b'["a",\n"b" "c"]', b'["a", "b\nc"]', b'["a"]\n["b"]', b'["a",' + deep, b'["a", "b"}]'):
        with pytest.raises(ValueError, match=r"item 2: .*(not JSON|cut off)"):
            read(tmp_path, "a.json", data)
    with pytest.raises(ValueError, match="`format='json'`"):
        read(tmp_path, "a.jsonl", text.encode())


def test_json_lines_named_json_are_still_cut(tmp_path):
    assert read(tmp_path, "a.json", b'{"text": "a"}\n' * 10) == ["a"] * 10
    assert len(list(tasks_of(Reader(tmp_path / "a.json").sections, 14, Needs()))) == 10


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_large_files_stream(name, tmp_path):
    texts = ["word " * 400] * 10_000
    (tmp_path / name).write_bytes((table(texts) if name == "a.csv" else json.dumps(texts)).encode())
    tracemalloc.start()
    try:
        assert sum(1 for _ in Reader(tmp_path / name)) == len(texts)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.pq", "a.arrow", "a.feather"])
def test_nested_fields(name, tmp_path):
    path = tmp_path / name
    records = [{"a": {"b": "nested", "c": {"d.e": text}}, "a.b": "literal"} for text in TEXTS]
    write_records(path, records)
    assert list(Reader(path, field="a.c.d.e")) == by_tasks(Reader(path, field="a.c.d.e"), 50) == TEXTS
    assert list(Reader(path, field="a.b")) == ["literal"] * len(TEXTS)
    assert read(tmp_path, f"{name}.xz", lzma.compress(path.read_bytes()), field="a.c.d.e") == TEXTS
    for field in ("a.x", "a"):
        with pytest.raises(ValueError, match=r"c\.d\.e"):
            list(Reader(path, field=field))
    write_records(path, [{"a": {"b": "x"}}, {"a": None}, {"a": {"b": "y"}}])
    with pytest.warns(UserWarning, match="Skipped 1 .* 2: "):
        assert list(Reader(path, field="a.b", on_error="skip")) == ["x", "y"]


@pytest.mark.parametrize("name", ["a.arrow", "a.feather"])
def test_arrow_that_is_cut_anywhere_is_an_error(name, tmp_path):
    write_records(tmp_path / name, [{"text": text} for text in TEXTS])
    data = (tmp_path / name).read_bytes()
    for length in range(0, len(data), 4):
        with pytest.raises(ValueError, match="cut off"):
            read(tmp_path, name, data[:length])
    assert read(tmp_path, name, data) == TEXTS
    if name == "a.arrow":
        assert read(tmp_path, name, data * 2) == TEXTS * 2


def test_a_wrong_page_checksum_costs_one_row_group(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path = tmp_path / "a.parquet"
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True, "row_group_size": 1}
    parquet.write_table(arrow.table({"text": ["first", "second", "third"]}), path, **options)
    with pytest.raises(ValueError, match=r"row 2: .*damaged.*checksum"):
        read(tmp_path, path.name, path.read_bytes().replace(b"second", b"secant"))
    with pytest.warns(UserWarning, match="Skipped 1 "):
        assert list(Reader(path, on_error="skip")) == ["first", "third"]
    assert by_tasks(Reader(path, on_error="skip"), 10) == ["first", "third"]


def test_saved_datasets(tmp_path):
    datasets = pytest.importorskip("datasets")
    splits = {"train": TEXTS, "test": ["x", "y"]}
    saved = datasets.DatasetDict({name: datasets.Dataset.from_dict({"text": texts}) for name, texts in splits.items()})
    saved.save_to_disk(tmp_path, num_shards={"train": 2, "test": 2})
    datasets.load_from_disk(tmp_path).map(lambda row: {"text": "cached"})
    assert list(tmp_path.glob("train/cache-*.arrow"))
    assert list(Reader(tmp_path / "train")) == TEXTS
    for source in (tmp_path, f"file://{tmp_path}", f"{tmp_path}/**"):
        with pytest.raises(ValueError, match=f"several splits.*{tmp_path}/train or .*{tmp_path}/test"):
            Reader(source)
    assert list(Reader([tmp_path / "train", f"file://{tmp_path}/test"])) == [*TEXTS, "x", "y"]
    state = json.loads((tmp_path / "test/state.json").read_text())
    state["_data_files"].reverse()
    (tmp_path / "test/state.json").write_text(json.dumps(state))
    assert list(Reader(tmp_path / "test")) == ["y", "x"]
    (tmp_path / "test/data-00001-of-00002.arrow").unlink()
    with pytest.raises(OSError, match=r"missing.*data-00001"):
        Reader(tmp_path / "test")
    datasets.DatasetDict({"train": saved["test"]}).save_to_disk(tmp_path / "one")
    assert list(Reader(tmp_path / "one")) == ["x", "y"]


@pytest.mark.parametrize(("extension", "module"), COMPRESSORS.items())
def test_no_later_stream_vanishes(extension, module, tmp_path):
    name = f"a.txt.{extension}"
    first, second = module.compress(b"a\n"), module.compress(b"b\n")
    for rest in (b"?" + second[1:], second[:3], second[:6] + b"\xff" * 30, b"\0" * 8 + second[:-3]):
        with pytest.raises(ValueError, match="damaged"):
            read(tmp_path, name, first + rest)
    with pytest.raises(ValueError, match="cut off"):
        read(tmp_path, name, b"")
    if extension in ("gz", "xz"):
        for padding in (b"\0" * 8, b"\0" * 200_000):
            assert read(tmp_path, name, first + padding + second + padding) == ["a", "b"]


def test_zstd_with_the_longest_window(tmp_path):
    lines = [str(number**3) for number in range(100_000)]
    compressor = ZSTD.ZstdCompressor(options={ZSTD.CompressionParameter.window_log: 31})
    data = compressor.compress("\n".join(lines).encode()) + compressor.flush()
    with pytest.raises(ZSTD.ZstdError, match="too much memory"):
        ZSTD.decompress(data)
    assert read(tmp_path, "a.zst", data) == lines


@pytest.mark.parametrize(("name", "mode"), [("a.tar", "w"), ("a.tar.gz", "w:gz"), ("a.tgz", "w:gz")])
@pytest.mark.parametrize("dialect", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_tar_is_refused(name, mode, dialect, tmp_path):
    (tmp_path / "b.txt").write_bytes(b"b\n")
    with tarfile.open(tmp_path / name, mode, format=dialect) as archive:
        archive.add(tmp_path / "b.txt", "b.txt")
    for documents in ("line", "file"):
        with pytest.raises(ValueError, match=r"is not text.*Unpack it"):
            by_tasks(Reader(tmp_path / name, documents=documents), 600)
    with pytest.warns(UserWarning, match="Skipped 1 .*is not text"):
        assert list(Reader(tmp_path, on_error="skip")) == ["b\n"]
    assert by_tasks(lines_of(tmp_path, on_error="skip"), 600) == ["b"]


def test_misnamed_binary_files_are_refused_with_the_way_out(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "a\n")
    contents = [(tmp_path / "a.zip").read_bytes(), *(module.compress(b"a\n") for module in COMPRESSORS.values())]
    for name, format in [("a.pq", "parquet"), ("a.arrow", "arrow"), ("a.feather", "arrow")]:
        write_records(tmp_path / name, [{"text": "a"}])
        contents.append((tmp_path / name).read_bytes())
        assert read(tmp_path, "b.txt", contents[-1], format=format) == ["a"]
    for data in contents:
        for name in ("b.txt", "b.jsonl", "b.json", "b.csv"):
            with pytest.raises(ValueError, match=f"{name}, line 1: .*not text.*Unpack it.*extension.*`format`"):
                read(tmp_path, name, data)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("line", ["hello", "Привет, мир", "שלום עולם", "こんにちは"])
def test_wide_encodings_without_a_mark_are_named(line, encoding, tmp_path):
    data = f"{line}\n{line}\n".encode(encoding)
    for content in (data, "\ufeff".encode(encoding) + data):
        with pytest.raises(ValueError, match=r"not text.*`encoding='utf-16'`.*utf-16-le"):
            read(tmp_path, "a.txt", content)
        assert read(tmp_path, "a.txt", content, encoding=encoding) == [line, line]
    with pytest.raises(ValueError, match=f"not valid {encoding[:6]}.*utf-16-le"):
        read(tmp_path, "a.txt", data, encoding=encoding[:6])


@pytest.mark.parametrize(
    "line", ["PAR1 is a protein", "BZh", "%PDF-1.4 is old", "a" * 8000 + "\0", '{"a": 1} and', "[{a"]
)
def test_text_that_only_resembles_something_else_is_read(line, tmp_path):
    assert read(tmp_path, "a.txt", f"{line}\n".encode()) == [line]


@pytest.mark.parametrize("line", ["r\0\0s " * 50, "\0" * 99, "abc\0" * 50])
def test_text_with_nuls_is_read_once_it_is_said_to_be_text(line, tmp_path):
    with pytest.raises(ValueError, match=r"a\.txt.*`format`, such as text"):
        read(tmp_path, "a.txt", line.encode())
    assert read(tmp_path, "a.txt", line.encode(), format="text") == [line]
    assert read(tmp_path, "a.csv", f"text\n{line}".encode(), format="csv") == [line]


def test_an_option_that_applies_to_no_input_gets_a_warning(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a\n")
    write_records(tmp_path / "b.jsonl", [{"text": "b", "body": "c"}])
    with pytest.warns(UserWarning, match=r"`field` has no effect.*a\.txt is read as text"):
        assert list(Reader(tmp_path / "a.txt", field="body")) == ["a\n"]
    with pytest.warns(UserWarning, match="`documents` has no effect"):
        assert list(Reader(tmp_path / "b.jsonl", documents="line")) == ["b"]
    assert list(Reader(tmp_path, field="body", documents="file")) == ["a\n", "c"]
    assert b"warning" not in ctok("count", "a.txt", "b.jsonl", "--field", "body", "-o", "c.counts", cwd=tmp_path).stderr
    counted = ctok("count", "c.counts", "--on-error", "skip", "-o", "d.counts", cwd=tmp_path)
    assert b"--on-error has no effect" in counted.stderr
    write_records(tmp_path / "c.pq", [{"text": "c"}])
    with pytest.warns(UserWarning, match="`encoding` has no effect"):
        Reader(tmp_path / "c.pq", encoding="cp1252")


@pytest.mark.parametrize("data", [b"1 \xff\n", "1 2\n".encode("utf-16"), b"PAR1\x15\x04\0"])
def test_errors_suggest_only_options_that_there_are(data, tmp_path):
    (tmp_path / "ids").write_bytes(data)
    with pytest.raises(ValueError, match="ids") as caught:
        list(Reader(tmp_path / "ids").texts(Needs(offered=())))
    assert " --" not in with_flags(caught.value)
    Tokenizer().save(tmp_path / "model.json")
    message = ctok("decode", "model.json", "ids", cwd=tmp_path, check=False).stderr
    assert b"--" not in message.replace(b"--encoding", b"")
