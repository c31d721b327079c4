"""Each layout: written, resumed, decoded, and read by the trainers' own readers."""

import struct
import warnings
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from complex_tokenization.shards import layouts
from complex_tokenization.shards.layouts import LAYOUTS
from tests.support import SAMPLE, ctok, files_in, lines_of

each_layout = pytest.mark.parametrize("layout", LAYOUTS)
each_width = pytest.mark.parametrize("is_wide", [False, True])


def tokenizer_of(is_wide=False):
    """The two tokens around a document have the highest ids."""
    return Tokenizer(special_tokens=[*(f"<{number}>" for number in range(70_000 * is_wide)), "<s>"], eos_token="</s>")


def write(folder, layout, is_wide=False, text=SAMPLE, shard_size=1000):
    """Return the manifest, and the documents that it should list."""
    tokenizer = tokenizer_of(is_wide)
    options = {"layout": layout, "start_of_text": "<s>", "end_of_text": "</s>", "shard_size": shard_size}
    manifest = tokenizer.encode_to_shards(lines_of(text), folder, **options)
    start, end = map(tokenizer.token_to_id, ("<s>", "</s>"))
    return manifest, [[start, *line.encode(), end] for line in lines_of(text)]


def imported(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About what a GPU would need.
        return pytest.importorskip(name)


@each_layout
@each_width
def test_shards_give_back_their_documents(tmp_path, layout, is_wide):
    manifest, documents = write(tmp_path, layout, is_wide)
    assert len(manifest["shards"]) > 3
    assert np.dtype(manifest["dtype"]).itemsize == 2 + 2 * is_wide
    shards = Shards(tmp_path)
    assert [ids.tolist() for ids in shards] == documents
    assert [shards[index].tolist() for index in range(len(shards))] == documents


@each_layout
def test_documents_without_any_id_are_kept(tmp_path, layout):
    (tmp_path / "blank.txt").write_text("\n\n\n")
    Tokenizer().encode_to_shards(
        lines_of(tmp_path / "blank.txt"), tmp_path / "shards", layout=layout, end_of_text=False
    )
    assert [ids.tolist() for ids in Shards(tmp_path / "shards")] == [[], [], []]


@each_layout
def test_any_file_that_is_lost_or_cut_short_is_made_again(tmp_path, layout):
    write(tmp_path, layout)
    whole = files_in(tmp_path)
    for suffix in LAYOUTS[layout].suffixes:
        path = tmp_path / f"00001-0000{suffix}"
        for size in (None, 0, 8, len(whole[path.name]) - 16):
            path.unlink()
            if size is not None:
                path.write_bytes(whole[path.name][:size])
            with pytest.raises(ValueError, match="00001-0000 is missing or damaged"):
                list(Shards(tmp_path))
            write(tmp_path, layout)
            assert files_in(tmp_path) == whole


@each_layout
def test_the_command_line_writes_one_large_shard_and_decodes_it(tmp_path, layout):
    model = tmp_path / "model.json"
    tokenizer_of().save(model)
    ctok("encode", model, SAMPLE, "-o", tmp_path / "shards", "--layout", layout, "--start-of-text", "<s>")
    assert len(files_in(tmp_path / "shards")) == len(LAYOUTS[layout].suffixes) + 1
    assert Shards(tmp_path / "shards")[0].tolist() == [256, *SAMPLE.read_bytes(), 257]
    assert ctok("decode", model, tmp_path / "shards").stdout == SAMPLE.read_bytes()


def test_a_trainers_layout_has_larger_shards_unless_a_size_is_given(tmp_path):
    def plan(**size):
        folder = tmp_path / str(size)
        return tokenizer_of().encode_to_shards(Reader(SAMPLE), folder, layout="megatron", **size)["plan"]

    assert plan() == plan(shard_size=None) == plan(shard_size=10**9) != plan(shard_size=64_000_000)


def test_the_command_line_frames_lines_and_refuses_a_layout_it_cannot_honour(tmp_path):
    model = tmp_path / "model.json"
    tokenizer_of().save(model)
    printed = ctok("encode", model, "--start-of-text", "<s>", "--end-of-text", "</s>", input=b"a\n\n").stdout
    assert printed == b"256 97 257\n256 257\n"
    assert b"needs -o" in ctok("encode", model, SAMPLE, "--layout", "llmc", check=False).stderr
    assert b"megatron" in ctok("encode", model, SAMPLE, "-o", tmp_path / "out", "--layout", "x", check=False).stderr
    assert b"<x>" in ctok("encode", model, SAMPLE, "--start-of-text", "<x>", check=False).stderr


def test_dask_workers_write_the_same_bytes(tmp_path, dask_client):
    for layout in ("megatron", "datatrove", "llmc"):
        job = {"layout": layout, "start_of_text": "<s>", "shard_size": 2000}
        tokenizer_of().encode_to_shards(Reader(SAMPLE), tmp_path / layout / "here", **job)
        tokenizer_of().encode_to_shards(Reader(SAMPLE), tmp_path / layout / "there", client=dask_client, **job)
        assert files_in(tmp_path / layout / "here") == files_in(tmp_path / layout / "there")


@each_width
def test_megatron_reads_its_layout_and_writes_the_same_bytes(tmp_path, monkeypatch, is_wide):
    theirs = imported("megatron.core.datasets.indexed_dataset")
    monkeypatch.setattr(layouts, "_DOCUMENTS_AT_ONCE", 7)
    manifest, documents = write(tmp_path / "ours", "megatron", is_wide, shard_size=None)
    prefix = tmp_path / "ours" / manifest["shards"][0]["name"]
    dataset = theirs.IndexedDataset(str(prefix))
    assert [dataset[index].tolist() for index in range(len(dataset))] == documents

    builder = theirs.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), np.int32 if is_wide else np.uint16)
    for document in documents:
        builder.add_document(document, [len(document)])
    builder.finalize(str(tmp_path / "theirs.idx"))
    for suffix in (".bin", ".idx"):
        assert prefix.with_suffix(suffix).read_bytes() == (tmp_path / f"theirs{suffix}").read_bytes()


@each_width
def test_datatrove_reads_its_layout(tmp_path, is_wide):
    theirs = imported("datatrove.utils.dataset")
    manifest, documents = write(tmp_path, "datatrove", is_wide, shard_size=None)
    size = 2 + 2 * is_wide
    dataset = theirs.DatatroveFolderDataset(str(tmp_path), seq_len=299, token_size=size, return_positions=True)
    ids = list(chain.from_iterable(documents))
    positions = [place for document in documents for place in range(len(document))]
    assert len(dataset) == len(ids) // 300 > 3
    for index in range(len(dataset)):
        window = dataset[index]
        assert window["input_ids"].tolist() == ids[300 * index :][:300]
        assert [place == 0 for place in window["positions"][1:]] == [
            place == 0 for place in positions[300 * index + 1 :][:299]
        ]
    name, count, _ = (tmp_path / "00000-0000.ds.metadata").read_text().split("\n")
    assert (name, int(count)) == (f"complex_tokenization|{size}", manifest["tokens"])


@pytest.mark.parametrize(("is_wide", "opening", "code"), [(False, (20240520, 1), "H"), (True, (20240801, 7), "I")])
def test_llmc_has_its_header_and_then_the_ids(tmp_path, is_wide, opening, code):
    _, documents = write(tmp_path, "llmc", is_wide, shard_size=None)
    ids = list(chain.from_iterable(documents))
    [path] = tmp_path.glob("*.bin")
    assert path.read_bytes() == struct.pack(f"<256i{len(ids)}{code}", *opening, len(ids), *[0] * 253, *ids)


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_folder_of_another_layout_is_refused(tmp_path, is_finished):
    manifest, _ = write(tmp_path, "llmc")
    if not is_finished:
        (tmp_path / "manifest.json").unlink()
        (tmp_path / ".plan").write_text(manifest["plan"])
    for layout in ("npy", "megatron"):
        with pytest.raises(ValueError, match="another folder"):
            write(tmp_path, layout)


def test_what_a_layout_cannot_hold_is_refused_before_the_work(tmp_path, monkeypatch):
    folder = tmp_path / "shards"
    with pytest.raises(ValueError, match="at most 2,147,483,647 tokens"):
        write(folder, "llmc", shard_size=2**31)
    monkeypatch.setitem(LAYOUTS, "llmc", replace(LAYOUTS["llmc"], dtypes=("uint16",)))
    with pytest.raises(ValueError, match="a vocabulary of 70,258 tokens"):
        write(folder, "llmc", is_wide=True)
    assert not folder.exists()


def test_a_document_that_would_overfill_a_shard_goes_on_in_the_next(tmp_path, monkeypatch):
    monkeypatch.setitem(LAYOUTS, "llmc", replace(LAYOUTS["llmc"], most_tokens=100, least_tokens=0))
    text = tmp_path / "text.txt"
    text.write_text("a" * 18 + "\n" + "b" * 80)
    manifest, documents = write(tmp_path / "shards", "llmc", text=text, shard_size=100)
    assert [shard["tokens"] for shard in manifest["shards"]] == [100, 2]
    assert [ids.tolist() for ids in Shards(tmp_path / "shards")] == documents


def test_npy_takes_16_bits_for_as_long_as_they_do():
    assert [LAYOUTS["npy"].dtype_for(size) for size in (65_536, 65_537)] == ["uint16", "uint32"]
