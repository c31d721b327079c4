"""A layout needs only its row in the table to be written, resumed and read."""

import numpy as np
import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from complex_tokenization.api.tokenizer import model_of
from complex_tokenization.reading.reader import inputs_of
from complex_tokenization.shards.job import ShardJob
from complex_tokenization.shards.layout import Layout
from complex_tokenization.shards.layouts import LAYOUTS
from tests.support import SAMPLE, files_in


class BareWriter:
    def __init__(self, files, dtype):
        self.ids_file, self.ends_file = files

    def write(self, ids, ends):
        self.ids_file.write(ids.tobytes())
        self.ends_file.write(ends.astype("<i8").tobytes())

    def finish(self, documents, tokens):
        pass


def load_bare(paths, dtype):
    ids_path, ends_path = paths
    return np.memmap(ids_path, dtype, "r"), np.insert(np.fromfile(ends_path, "<i8"), 0, 0)


@pytest.fixture(autouse=True)
def bare_layout(monkeypatch):
    layout = Layout("bare", (".ids", ".ends"), ("uint8",), BareWriter, load_bare, most_tokens=100_000)
    monkeypatch.setitem(LAYOUTS, "bare", layout)


def encode(folder, layout, text=SAMPLE, size=2000, special_tokens=()):
    model = model_of(Tokenizer(special_tokens=special_tokens))
    job = ShardJob(model, folder, frozenset(), None, size, layout)
    return job.run(inputs_of(Reader(text)), None, threads=1, progress=False, client=None)


def test_another_layout_is_written_resumed_and_read(tmp_path):
    manifest = encode(tmp_path, "bare")
    assert (manifest.layout, manifest.dtype) == ("bare", "uint8")
    assert [ids.tobytes().decode() for ids in Shards(tmp_path)] == list(Reader(SAMPLE))
    whole = files_in(tmp_path)
    (tmp_path / "00001-0000.ids").unlink()
    encode(tmp_path, "bare")
    assert files_in(tmp_path) == whole


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_folder_of_another_layout_is_refused(tmp_path, is_finished):
    manifest = encode(tmp_path, "bare")
    if not is_finished:
        (tmp_path / "manifest.json").unlink()
        (tmp_path / ".plan").write_text(manifest.plan)
    with pytest.raises(ValueError, match="another folder"):
        encode(tmp_path, "npy")


def test_what_a_layout_cannot_hold_is_refused(tmp_path):
    folder = tmp_path / "shards"
    with pytest.raises(ValueError, match="a vocabulary of 257 tokens"):
        encode(folder, "bare", special_tokens=["<s>"])
    with pytest.raises(ValueError, match="at most 100,000 tokens"):
        encode(folder, "bare", size=100_001)
    assert not folder.exists()
    (tmp_path / "long.txt").write_text("a" * 100_001)
    with pytest.raises(ValueError, match="at most 100,000 tokens"):
        encode(folder, "bare", text=tmp_path / "long.txt")
    assert list(files_in(folder)) == [".plan"]


def test_npy_takes_16_bits_for_as_long_as_they_do():
    assert [LAYOUTS["npy"].dtype_for(size) for size in (65_536, 65_537)] == ["uint16", "uint32"]
