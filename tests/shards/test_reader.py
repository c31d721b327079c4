"""`Shards`: documents by index."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from tests.support import needs_unix

LINES = [f"line {number} " * (number % 4) for number in range(400)]
DOCUMENTS = [[*line.encode(), 256] for line in LINES]


def write_shards(folder, lines=LINES, shard_size=500):
    text = folder.with_suffix(".txt")
    text.write_text("".join(f"{line}\n" for line in lines))
    tokenizer = Tokenizer(special_tokens=["<end>"])
    return tokenizer.encode_to_shards(
        Reader(text, documents="line"), folder, end_of_text="<end>", shard_size=shard_size
    )


@pytest.fixture
def folder(tmp_path):
    assert len(write_shards(tmp_path / "shards")["shards"]) > 5
    return tmp_path / "shards"


def test_documents_are_found_from_either_end_and_in_order(folder):
    shards = Shards(folder)
    assert len(shards) == len(DOCUMENTS)
    for index in range(-len(shards), len(shards)):
        assert shards[index].tolist() == DOCUMENTS[index]
    assert shards[np.int64(3)].tolist() == DOCUMENTS[3]
    assert [ids.tolist() for ids in shards] == DOCUMENTS


def test_a_document_is_a_read_only_view_of_its_file(folder):
    ids = Shards(folder)[1]
    assert (ids.dtype, ids.flags.writeable, ids.flags.owndata) == (np.uint16, False, False)


def test_a_bad_argument_is_refused(folder):
    shards = Shards(folder)
    for index in (400, -401):
        with pytest.raises(IndexError, match=f"no document {index}, as the shards hold 400"):
            shards[index]
    for index in (1.0, "1", slice(2)):
        with pytest.raises(TypeError):
            shards[index]
    with pytest.raises(TypeError, match="`folders` must be"):
        Shards(None)
    with pytest.raises(ValueError, match=r"has no manifest\.json"):
        Shards(folder.parent)


def test_an_empty_text_gives_no_documents(tmp_path):
    write_shards(tmp_path / "shards", lines=[])
    shards = Shards(tmp_path / "shards")
    assert (len(shards), list(shards)) == (0, [])


def test_a_pickle_holds_no_ids_and_works_from_another_directory(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    shards = Shards(folder.name)
    assert shards[0].tolist() == DOCUMENTS[0]
    pickled = pickle.dumps(shards)
    assert len(pickled) < len(str(folder)) + 100
    assert b"complex_tokenization." not in pickled
    monkeypatch.chdir(folder)
    assert pickle.loads(pickled)[-1].tolist() == shards[-1].tolist() == DOCUMENTS[-1]


def test_a_damaged_shard_is_named_when_it_is_read(folder):
    path = folder / "00000-0000.bounds.npy"
    bounds = np.load(path)
    bounds[[1, 2]] = bounds[[2, 1]]
    np.save(path, bounds)
    shards = Shards(folder)
    assert shards[-1].tolist() == DOCUMENTS[-1]
    for _ in range(2):
        with pytest.raises(ValueError, match="00000-0000 is missing or damaged"):
            shards[0]


@pytest.mark.parametrize(("change", "message"), [({"layout": "later"}, "Upgrade"), ({"dtype": "float32"}, "damaged")])
def test_a_manifest_that_fits_no_layout_is_refused(folder, change, message):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        Shards(folder)


@needs_unix
def test_many_shards_need_few_open_files_and_only_reading_them_imports_numpy(tmp_path):
    assert len(write_shards(tmp_path / "shards", shard_size=10)["shards"]) > 256
    program = (
        "import resource, sys\n"
        "from complex_tokenization import Reader, Tokenizer\n"
        "assert 'numpy' not in sys.modules\n"
        "from complex_tokenization import Shards\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))\n"
        "shards = Shards(sys.argv[1])\n"
        "print(sum(len(shards[index]) for index in range(len(shards))))\n"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "shards"])
    assert int(printed) == sum(map(len, DOCUMENTS))


@pytest.mark.parametrize(("length", "step"), [(1, None), (64, None), (65, 64), (1500, 7), (10**6, None)])
def test_windows_run_across_documents_and_shards(folder, length, step):
    ids = [token_id for document in DOCUMENTS for token_id in document]
    expected = [ids[start : start + length] for start in range(0, len(ids) - length + 1, step or length)]
    windows = pickle.loads(pickle.dumps(Shards(folder).windows(length, step=step)))
    assert len(windows) == len(expected)
    assert [window.tolist() for window in windows] == expected
    assert not expected or windows[-1].tolist() == expected[-1]
    with pytest.raises(IndexError, match="no window"):
        windows[len(expected)]


def test_a_window_needs_a_length_and_a_step(folder):
    with pytest.raises(ValueError, match="length"):
        Shards(folder).windows(0)
    with pytest.raises(ValueError, match="step"):
        Shards(folder).windows(4, step=0)


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process.*fork")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_windows_and_documents_serve_a_data_loader_with_workers(folder, start):
    torch = pytest.importorskip("torch")
    shards = Shards(folder)
    windows = shards.windows(32)
    assert windows[0].tolist()[0] == DOCUMENTS[0][0]  # So that a shard is already mapped.
    workers = {"num_workers": 2, "multiprocessing_context": start}
    rows = torch.cat(list(torch.utils.data.DataLoader(windows, batch_size=8, **workers)))
    assert rows.dtype == torch.int64
    assert rows.tolist() == [window.tolist() for window in windows]
    if start == "fork":
        batches = torch.utils.data.DataLoader(shards, batch_size=8, collate_fn=list, **workers)
        assert [ids.tolist() for batch in batches for ids in batch] == DOCUMENTS
