"""The ways around Python's strings and the full reader give what those would."""

import gzip
import json
import os
from itertools import product
from random import Random

import numpy as np
import pytest

from complex_tokenization import Reader
from complex_tokenization.base import _native
from complex_tokenization.base.batches import each_job
from complex_tokenization.reading import files, jobs
from complex_tokenization.reading.sections import Needs
from tests.reading.samples import fill
from tests.support import lines_of


def is_utf8(data):
    return data.decode(errors="ignore").encode() == data


def test_utf8_is_checked_alike_at_each_place_in_a_block():
    edges = [0x41, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5]
    for run in map(bytes, product(edges, repeat=4)):
        assert _native.is_utf8(run) == _native.is_utf8(b"a" * 20 + run) == is_utf8(run), run
    characters = [character.encode() for character in "aé中😀"]
    runs = [
        *characters,
        *(each[:size] for each in characters for size in range(1, len(each))),
        b"\x80",
        b"\xed\xa0\x80",
    ]
    for run, before, after in product(runs, range(195), (0, 1, 70)):
        assert _native.is_utf8(b"a" * before + run + b"a" * after) == is_utf8(run), (run, before, after)


def test_lines_are_counted():
    for data in (b"", b"a", b"\n" * 1000, b"ab\n" * 1000 + b"c"):
        assert _native.count_lines(data) == data.count(b"\n")


def batches_of(path, **options):
    with Reader(path, **options).jobs(Needs()) as entries:
        return [block.parse() for job in each_job(entries) for block in job]


def outcome(path, **options):
    reader = Reader(path, **options)
    try:
        return list(reader)
    except (ValueError, OSError, UserWarning) as error:
        return repr(error)


def test_json_lines_are_read_as_by_pythons_parser(tmp_path, monkeypatch):
    random = Random(0)
    escapes = [r"\n", r"\"", r"\\", r"\/", r"\b", r"\f", r"\r", r"\t", r"\u0000", r"\u05D0", r"\ud83d\ude00"]
    faults = [r"\ud83d", r"\ude00", r"\x", r"\u12", r"\u+123", "\t", '"', "\\", "\n", "\udcff"]
    shapes = ['{"text":"%s"}'] * 12 + [' {"text": "%s"}', '{"a": {"text": 1}, "text" : "%s" } \r', ""]
    shapes += ['{"text":"%s"}{"text":""}', '{"text":\n"%s"}', '{"text":["%s"]}', '{"text":"%s","text":null}']
    shapes += ['{"text":"%s"} {\n"text":""}', '{"other":"%s"}', '{"text":1,"text":"%s"}']
    values = [
        "0",
        "-0.5e+3",
        "1E2",
        "01",
        "1.",
        "-",
        "1e",
        "+1",
        "true",
        "nul",
        "NaN",
        "[]",
        "[1,]",
        '[{"a":[null]}, 2]',
    ]
    values += ["{}", '{"a"}', '{"a":1,}', "{1:2}", '"%s"', "[" * 70 + "]" * 70, "1 2", "\t1\r"]
    shapes += [f'{{"a": {value}, "text": "%s"}}' for value in values] + ['{"t\\u0065xt": "", "text": "%s"}'] * 2
    shapes += shapes[:12]

    def line():
        parts = random.choices([*escapes, "a", "é", "😀", "}{", "a" * 40] * 8 + faults, k=random.randrange(5))
        return random.choice(shapes).replace("%s", "".join(parts))

    path = tmp_path / "text.jsonl"
    quick_ones = 0
    for _ in range(2500):
        path.write_bytes("\n".join(line() for _ in range(random.randint(1, 3))).encode(errors="surrogateescape"))
        quick = outcome(path)
        if isinstance(quick, list):
            quick_ones += any(not isinstance(batch, list) and batch.texts() != [] for batch in batches_of(path))
        with monkeypatch.context() as patch:
            patch.setattr(_native.Documents, "of_json_lines", lambda *arguments: None)
            assert outcome(path) == quick, path.read_bytes()
    assert quick_ones > 300


def test_an_array_is_read_as_by_pythons_parser(tmp_path, monkeypatch):
    random = Random(0)
    for _ in range(300):
        texts = ["".join(random.choices('[]{},"\\\n aé', k=random.randrange(12))) for _ in range(random.randrange(4))]
        items = [random.choice([text, {"other": [texts, {text: []}], "text": text}]) for text in texts]
        (tmp_path / "a.json").write_text(json.dumps(items, indent=random.choice([None, 1])))
        monkeypatch.setattr(files, "BLOCK_BYTES", random.choice([1, 3, 1000]))
        assert list(Reader(tmp_path / "a.json")) == texts


def test_escaped_text_is_restored(tmp_path):
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000, 97)]))
    (tmp_path / "text.jsonl").write_text(json.dumps({"text": text}) + "\n")
    [batch, *_] = batches_of(tmp_path / "text.jsonl")
    assert batch.texts() == [text]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_column_must_be_text_in_each_cell(dtype):
    def texts(offsets):
        documents = _native.Documents.of_column(np.array(offsets, dtype), "aéb".encode(), b"")
        return documents and documents.texts()

    assert texts([1, 1, 3, 4]) == ["", "é", "b"]
    for offsets in ([0, 2, 4], [0, 2], [2, 4], [0, 5], [-1, 1], [0, 3, 1], []):
        assert texts(offsets) is None


@pytest.mark.parametrize("documents", ["line", "file"])
def test_small_files_are_read_as_by_the_full_reader(tmp_path, monkeypatch, documents):
    contents = [b"", b"\n", b"a", b"a\nb", b"a\r\nb\r\n", b"a\nb\r", b"a\rb", b"\xef\xbb\xbfa\n", b"\xef\xbb\xbf"]
    contents += ["é\n".encode(), b"\xe9\n", "abcd\n".encode("utf-16"), "abcd\n".encode("utf-16-le"), b"PK\x03\x04"]
    contents += [b' { "a": 1}\n', b'[\n{"a": 1}]', b"{\n", b"[1]"]
    for first, second in product(contents, repeat=2):
        (tmp_path / "1.txt").write_bytes(first)
        (tmp_path / "2.txt").write_bytes(second)
        quick = outcome(tmp_path, documents=documents)
        with monkeypatch.context() as patch:
            patch.setattr(jobs, "batch_of_files", lambda *arguments: None)
            assert outcome(tmp_path, documents=documents) == quick, (first, second)
    fill(tmp_path, {"1.txt": "a", "2.txt": "b"})
    assert len(batches_of(tmp_path, documents=documents)) == 1  # Only the quick way joins files.


@pytest.mark.parametrize("content", ["a\n", "cd\n", "abc\n"])
def test_a_small_file_that_changes_is_an_error(tmp_path, content):
    path = tmp_path / "text.txt"
    path.write_text("ab\n")
    reader = Reader(path)
    path.write_text(content)
    os.utime(path, (1, 1))
    with pytest.raises(OSError, match="changed after it was listed"):
        list(reader)


@pytest.mark.parametrize("size", [(1 << 18) - 1, 1 << 18, (1 << 18) + 1, 1 << 20])
def test_gzip_members_may_end_anywhere_in_a_chunk(tmp_path, size):
    lines = ["a" * (size - 1), Random(0).randbytes(size).hex(), ""]
    members = [gzip.compress(f"{line}\n".encode(), 1) for line in lines]
    (tmp_path / "text.gz").write_bytes(b"".join(members) + b"\0" * 9)
    assert list(lines_of(tmp_path / "text.gz")) == lines
