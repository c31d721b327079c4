"""Which files are read, and what happens when they or their disk change."""

import errno
import io
import os
import pickle
import zipfile
from importlib import import_module
from itertools import count
from types import SimpleNamespace

import fsspec
import pytest

from complex_tokenization import Reader
from complex_tokenization.reading import files
from complex_tokenization.reading.jobs import tasks_of
from complex_tokenization.reading.sections import Needs
from tests.reading.samples import COMPRESSORS, fill, write_records
from tests.support import by_tasks, lines_of, texts_of_task

LINES = [str(number**5) for number in range(3000)]
NAMES = ["a.txt", "a.csv", "a.json", "a.parquet", "a.arrow", "a.feather", *(f"a.{each}" for each in COMPRESSORS)]


def write(path):
    data = "\n".join(LINES).encode()
    if path.suffix[1:] in COMPRESSORS:
        path.write_bytes(COMPRESSORS[path.suffix[1:]].compress(data))
    elif path.suffix == ".txt":
        path.write_bytes(data)
    elif path.suffix == ".csv":
        path.write_bytes(b"text\n" + data)
    elif path.suffix == ".json":
        path.write_text(str(LINES).replace("'", '"'))
    else:
        write_records(path, [{"text": line} for line in LINES], rows_at_once=1000)
    os.utime(path, (1000, 1000))
    return path


CHANGES = {
    "shrunk": lambda path: os.truncate(path, path.stat().st_size // 2),
    "grown": lambda path: os.truncate(path, path.stat().st_size + 1),
    "rewritten": lambda path: path.write_bytes(path.read_bytes()[::-1]),
}


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_changes_is_an_error(name, change, on_error, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1000)
    reader = Reader(write(tmp_path / name), on_error=on_error).by_line()
    tasks = pickle.dumps(list(tasks_of(reader.sections, 10_000, Needs())))
    begun = iter(reader)
    next(begun)
    CHANGES[change](tmp_path / name)
    unbegun = [map(texts_of_task, [[section]]) for task in pickle.loads(tasks) for section in task]
    for reading in (begun, reader, *unbegun):
        with pytest.raises(OSError, match=f"{name} changed after it was listed"):
            list(reading)


@pytest.mark.parametrize("form", ["{}/a.txt", "{}/*.txt", "simplecache::{}/a.txt"])
def test_a_web_file_that_changes_and_keeps_its_size(form, tmp_path, web):
    url = form.format(web)
    path = write(tmp_path / "a.txt")
    reader = lines_of(url, on_error="skip")
    assert list(reader) == LINES
    begun = iter(reader)
    next(begun)
    path.write_bytes(b"7" + path.read_bytes()[1:])
    for reading in (begun, reader):
        with pytest.raises(OSError, match="changed after it was listed"):
            list(reading)
    again = lines_of(url)
    assert again.files[0].version != reader.files[0].version
    assert list(again) == ["7", *LINES[1:]]


def test_a_file_of_another_file_system_that_changes(tmp_path):
    system = fsspec.filesystem("memory")
    system.pipe(f"{tmp_path}/a.txt", b"a")
    reader = Reader(f"memory://{tmp_path}")
    system.pipe(f"{tmp_path}/a.txt", b"b")
    with pytest.raises(OSError, match="changed after it was listed"):
        list(reader)


class FailingDisk(io.FileIO):
    """Fails one read, and no other."""

    def __init__(self, path, reads, failing):
        super().__init__(path)
        self.reads, self.failing = reads, failing

    def readinto(self, buffer):
        if next(self.reads) == self.failing:
            raise OSError(errno.EIO, "Input/output error")
        return super().readinto(memoryview(buffer)[:4096])

    def read(self, size):
        buffer = bytearray(size)
        return bytes(buffer[: self.readinto(buffer)])


@pytest.mark.parametrize("name", NAMES)
def test_a_disk_error_is_never_skipped(name, tmp_path, monkeypatch):
    reader = Reader(write(tmp_path / name), on_error="skip").by_line()

    def run(failing):
        reads = count()
        with monkeypatch.context() as patch:
            patch.setattr(files, "io", SimpleNamespace(FileIO=lambda path: FailingDisk(path, reads, failing)))
            by_tasks(reader, 20_000)
        return next(reads)

    all_reads = run(None)
    assert all_reads > 0
    for failing in range(all_reads):
        with pytest.raises(OSError, match=f"Input/output error.*{name}"):
            run(failing)


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", '{"text": "a"}'), ("a.json", '["a"]'), ("a.csv", "text\na")])
def test_what_describes_data_is_not_corpus(name, text, tmp_path):
    about = dict.fromkeys(["LICENSE.txt", "README.md", "LICENSE-MIT", "dataset_infos.json"], "{\n}")
    fill(tmp_path, {f"data/{name}": text, "more.txt": "b", **about})
    for source in (tmp_path, f"{tmp_path}/*", f"{tmp_path}/**", f"file://{tmp_path}"):
        with pytest.warns(UserWarning, match="Left out 4 "):
            assert list(Reader(source)) == ["a", "b"]
    assert list(Reader(tmp_path / "LICENSE.txt")) == ["{\n}"]


def test_source_code_keeps_all_its_files(tmp_path):
    names = ["LICENSE.txt", "a.csv", "b.jl", "c.py", "package.json"]
    fill(tmp_path, {name: name for name in names})
    assert list(Reader(tmp_path, format="text")) == names
    (tmp_path / "a.csv").unlink()
    (tmp_path / "b.jl").unlink()
    assert list(Reader(tmp_path)) == ["LICENSE.txt", "c.py", "package.json"]


def test_globs_are_the_same_everywhere(tmp_path):
    held = {"a.txt": "a", "b/c.txt": "c", ".d.txt": "d", "__MACOSX/._a.txt": "x", "b/.e/f.txt": "f", "_SUCCESS": "x"}
    fill(tmp_path / "folder", held)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, text in held.items():
            archive.writestr(name, text)
    expected = {"*": "ac", "**": "ac", "**/*.txt": "ac", "*.txt": "a", ".*.txt": "d", "b/.e/*": "f"}
    for form in ("{}/folder/PATTERN", "file://{}/folder/PATTERN", "zip://PATTERN::{}/a.zip"):
        for pattern, texts in expected.items():
            assert list(Reader(form.format(tmp_path).replace("PATTERN", pattern))) == list(texts), (form, pattern)


def test_folders_and_caches_on_the_web(tmp_path, web):
    fill(tmp_path, {"b/a.txt": "a", "b/c/d.txt": "d", "b/.e.txt": "e"})
    for url in (f"{web}/b/", f"{web}/b/*", f"simplecache::{web}/b/*", f"filecache::{web}/b/"):
        assert list(Reader(url)) == ["a", "d"], url
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "a")
    assert list(Reader(f"zip://*.txt::simplecache::{web}/a.zip")) == ["a"]
    for name in ("a.parquet", "a.feather"):
        write(tmp_path / name)
        assert list(Reader(f"simplecache::{web}/{name}")) == LINES
    parquet = import_module("pyarrow.parquet")
    rows = import_module("pyarrow").table({"text": LINES * 9})
    parquet.write_table(rows, tmp_path / "a.parquet", compression="none", use_dictionary=False)
    with pytest.raises(OSError, match="put simplecache:: before"):
        list(Reader(f"{web}/a.parquet", on_error="skip"))
