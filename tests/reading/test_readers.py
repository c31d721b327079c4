import gzip
import json
import lzma
import warnings
from http.server import SimpleHTTPRequestHandler

import fsspec
import pytest

from complex_tokenization import Corpus, Reader, Tokenizer
from complex_tokenization.reading import files
from tests.reading.samples import COMPRESSORS, read
from tests.support import by_tasks, lines_of

LINES = ["שלום a", "", "b\rc\x0b\x85\u2028d", "\ufeffq\1", "林" * 20]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture(autouse=True, params=[1, 5, 1 << 20])
def block_size(request, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("text", [TEXT, TEXT[:-1], "\ufeff" + TEXT, TEXT.replace("\n", "\r\n")], ids=ascii)
def test_only_lf_and_crlf_end_a_line_and_only_the_first_mark_is_dropped(text, tmp_path):
    assert read(tmp_path, "text.txt", text.encode()) == LINES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig"])
def test_other_encodings_by_name(encoding, tmp_path):
    assert read(tmp_path, "text.txt", ("\ufeff" + TEXT).encode(encoding), encoding=encoding) == [
        "\ufeff" + LINES[0],
        *LINES[1:],
    ]


def test_a_whole_file_keeps_its_line_ends(tmp_path):
    assert read(tmp_path, "text.txt", b"\xef\xbb\xbfa\r\nb\n", documents="file") == ["a\r\nb\n"]
    assert read(tmp_path, "text.txt", b"") == []


@pytest.mark.parametrize("extension", ["gz", "XZ", "bz2", "zst"])
def test_compressed_files(extension, tmp_path):
    data = COMPRESSORS[extension.lower()].compress(TEXT.encode())
    assert read(tmp_path, f"text.{extension}", data + data) == LINES + LINES
    for damaged in (data[:-9], TEXT.encode()):
        with pytest.raises(ValueError, match=rf"text.{extension}, line \d+: the file is cut off"):
            read(tmp_path, f"text.{extension}", damaged)


@pytest.mark.parametrize(
    ("data", "line"), [(b"fine\n\xd7 cut\n", 2), (b"a\n\n\xd7", 3), ("a".encode("utf-16"), 1), (b"\xd7\x90\n\xff", 2)]
)
def test_bad_bytes_name_the_file_the_line_and_the_way_out(data, line, tmp_path):
    with pytest.raises(ValueError, match=f"text.txt, line {line}: .*`encoding[`=]"):
        read(tmp_path, "text.txt", data)


def jsonl(texts, field="text", **options):
    return "".join(json.dumps({"id": 1, field: text}, **options) + "\n" for text in texts).encode()


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("a.jsonl", jsonl(LINES), {}),
        ("a.JSONL", b"\xef\xbb\xbf" + jsonl(LINES, ensure_ascii=False).replace(b"\n", b"\r\n \r\n")[:-5], {}),
        ("a.json.gz", gzip.compress(jsonl(LINES, "body")), {"field": "body"}),
        ("a.ndjson", jsonl(LINES).replace(b": 1,", b": NaN,"), {}),
        ("a.jsonlines", jsonl(LINES), {}),
        ("a.jl", jsonl(LINES, 'a "b"'), {"field": 'a "b"'}),
        ("a", jsonl(LINES, ensure_ascii=False).decode().encode("utf-16"), {"format": "jsonl", "encoding": "utf-16"}),
    ],
    ids=["plain", "from Windows", "compressed", "NaN", "jsonlines", "jl", "UTF-16"],
)
def test_json_lines(tmp_path, name, data, options):
    assert read(tmp_path, name, data, **options) == LINES


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b'{"text": "cut', "not JSON"),
        (b'{"text": "a"} {"text": "b"}', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'["text"]', "not a JSON object"),
        (b'{"body": "a"}', r"no field 'text'.*\['body'\] with `field`"),
        (b'{"text": null}', "is null"),
        (b'{"text": "\\ud83d"}', "surrogate"),
        (b'{"text": "a", "x": "\xff"}', "not valid utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_named_or_skipped(tmp_path, line, problem):
    line = line[: 2_000 * files.BLOCK_BYTES]  # Tiny blocks are slow.
    data = jsonl("a") + b"\n" + line + b"\n" + jsonl("b")
    with pytest.raises(ValueError, match=f"a.jsonl, line 3: .*{problem}"):
        read(tmp_path, "a.jsonl", data)
    with pytest.warns(UserWarning, match="Skipped 1 .*line 3"):
        assert read(tmp_path, "a.jsonl", data, on_error="skip") == ["a", "b"]


def test_skipping_bad_bytes_and_a_damaged_end(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a\n\xed\xa0\x80\nb\n\xc0\xaf")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"c\nd", 0)[:-8])
    reader = lines_of(tmp_path, on_error="skip")
    with pytest.warns(UserWarning, match="Skipped 3 "):
        assert list(reader) == ["a", "b", "c"]
    assert reader.skipped == 3
    with pytest.raises(ValueError, match="line 2: the bytes are not valid utf-16"):
        read(tmp_path, "text.txt", "a\n".encode("utf-16") + b"\x00\xd8a\x00", encoding="utf-16")


def test_lines_that_end_in_cr_alone_get_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="CR alone"):
        assert read(tmp_path, "text.txt", b"a\rb\r") == ["a\rb\r"]


def test_folders_globs_and_urls(tmp_path):
    for name in ("b/2.txt", "b/1.txt", "a[1].txt", ".hidden/x.txt", "b/.DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    every = ["a[1].txt", "b/1.txt", "b/2.txt"]
    assert list(Reader(tmp_path)) == list(Reader([tmp_path / "a[1].txt", f"{tmp_path}/b/*.txt"])) == every
    with fsspec.open(f"memory://{tmp_path}/c.txt.gz", "wb") as file:
        file.write(gzip.compress(b"c\n"))
    assert [list(lines_of(f"memory://{tmp_path}{end}")) for end in ("", "/*.gz", "/c.txt.gz")] == [["c"]] * 3
    for missing in (tmp_path / "gone", f"{tmp_path}/*.gone", "memory://gone"):
        with pytest.raises(OSError, match="gone"):
            Reader(missing)
    (tmp_path / "b" / "3.jsonl").write_bytes(jsonl("c"))
    (tmp_path / "README.md").write_text("About")
    with pytest.warns(UserWarning, match=r"README\.md"):
        assert list(Reader(tmp_path)) == [*every, "c"]


def test_http(tmp_path, web):
    (tmp_path / "a.jsonl.xz").write_bytes(lzma.compress(jsonl(LINES)))
    (tmp_path / "a.txt").write_bytes(TEXT.encode())
    assert list(Reader(f"{web}/a.jsonl.xz?download=1")) == list(lines_of(f"{web}/a.txt")) == LINES


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.counts"])
def test_a_broken_connection_is_an_error_even_when_skipping(name, tmp_path, web, monkeypatch):
    (tmp_path / name).write_bytes(gzip.compress(TEXT.encode()) if name.endswith("gz") else TEXT.encode())
    monkeypatch.setattr(SimpleHTTPRequestHandler, "copyfile", lambda self, source, sink: sink.write(source.read(9)))
    load = Corpus.load if name.endswith("counts") else lambda url: list(Reader(url, on_error="skip"))
    with pytest.raises(OSError, match=f"{name} cannot be read"):
        load(f"{web}/{name}")


def test_parquet(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {
        "text": LINES,
        "coded": arrow.array(LINES).dictionary_encode(),
        "n": range(5),
        "holes": ["a", *[None] * 4],
    }
    parquet.write_table(arrow.table(columns), path := tmp_path / "a.PARQUET", row_group_size=2)
    assert list(Reader(path)) == list(Reader(path, field="coded")) == by_tasks(Reader(path), 10) == LINES
    for field, problem in [("body", "no column 'body'"), ("n", "int64"), ("holes", "row 2: the field 'holes' is null")]:
        with pytest.raises(ValueError, match=problem):
            list(Reader(path, field=field))
    with pytest.raises(ValueError, match="cut off"):
        read(tmp_path, "b.parquet", path.read_bytes()[:-5])
    with fsspec.open(f"memory://{path}", "wb") as file:
        file.write(path.read_bytes())
    assert by_tasks(Reader(f"memory://{path}"), 10) == LINES


def test_a_file_cut_anywhere_gives_the_same_documents_and_line_numbers(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(("\ufeff" + TEXT * 2).replace("\n", "\r\n").encode()[:-2])
    (bad := tmp_path / "b.txt").write_bytes(TEXT.encode() + b"\xff\n")
    for size in range(1, 40):
        assert by_tasks(lines_of(path), size) == LINES * 2
        with pytest.raises(ValueError, match="line 6"):
            by_tasks(lines_of(bad), size)


def test_training_on_a_reader_is_training_on_its_documents(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(TEXT.replace("\n", "\r\n").encode() + b"\nlast\r")
    with warnings.catch_warnings(action="ignore"):
        merges = [Tokenizer(connected=True).train(texts, 99) for texts in (lines_of(path), [*LINES, "last\r"])]
    assert merges[0] == merges[1]
