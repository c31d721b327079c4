import errno
import gzip
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from complex_tokenization import BPETokenizer, Reader
from complex_tokenization.shards.folder import ShardFolder
from tests.support import CTOK, SAMPLE, ctok, files_in, needs_unix, sample_lines, trained

LINES = [*sample_lines(), "", "<end> a"] * 4
TEXT = "\n".join(LINES).encode() + b"\n"


@pytest.fixture
def model(tmp_path):
    trained(BPETokenizer(eos_token="<end>"), LINES, 200).save(tmp_path / "model.json")
    (tmp_path / "a.txt").write_bytes(TEXT)
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(TEXT * 40))
    return tmp_path / "model.json"


def test_shards_hold_the_ids_and_decode(model, tmp_path):
    folder = tmp_path / "shards"
    ctok("encode", model, tmp_path / "a.txt", "-o", folder, "--documents", "line", "--shard-size", 0.005)
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["model"]["file"], manifest["documents"]) == ("model.json", len(LINES))
    documents = []
    for shard in manifest["shards"]:
        ids, bounds = (np.load(folder / f"{shard['name']}.{kind}.npy", mmap_mode="r") for kind in ("ids", "bounds"))
        assert ids.dtype == np.uint16
        documents += [each.tolist() for each in np.split(ids, bounds[1:-1])]
    assert documents == [[*ids, 256] for ids in BPETokenizer.load(model).encode_batch(LINES)]
    assert len(files_in(folder)) == 1 + 2 * len(manifest["shards"]) > 9
    assert ctok("decode", model, folder).stdout == TEXT
    before = files_in(folder)
    assert b"another folder" in ctok("encode", model, SAMPLE, "-o", folder, check=False).stderr
    assert files_in(folder) == before
    BPETokenizer().save(model)
    assert b"another model" in ctok("decode", model, folder, check=False).stderr


def test_large_vocabularies_take_32_bits(tmp_path):
    tokenizer = BPETokenizer(special_tokens=[f"<{number}>" for number in range(66_000)])
    assert tokenizer.encode_to_shards(Reader(SAMPLE), tmp_path, end_of_text="<65999>")["dtype"] == "uint32"
    assert np.load(tmp_path / "00000-0000.ids.npy")[-1] == 66_255


@pytest.mark.parametrize("sources", [["b.txt.gz"], ["a.txt"] * 30])
def test_a_killed_run_resumes_and_keeps_its_finished_shards(model, tmp_path, sources):
    arguments = ["encode", model, *(tmp_path / name for name in sources), "--shard-size", "0.002", "-o"]
    ctok(*arguments, tmp_path / "whole")
    folder = tmp_path / "killed"
    with subprocess.Popen([*CTOK, *arguments, folder]) as process:
        while len(list(folder.glob("*.ids.npy"))) < 5 and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    finished = {path: path.stat().st_ino for path in folder.glob("*.ids.npy")}
    assert all(path.read_bytes() == (tmp_path / "whole" / path.name).read_bytes() for path in finished)
    assert b"run it again" in ctok("decode", model, folder, check=False).stderr
    ctok(*arguments, folder)
    assert files_in(folder) == files_in(tmp_path / "whole")
    assert {path: path.stat().st_ino for path in finished} == finished


def start_slow_job(model, folder):
    """It has begun, and waits for more of its input."""
    command = [*CTOK, "encode", model, "-", "-o", folder]
    job = subprocess.Popen(command, stdin=subprocess.PIPE)
    while not (folder / ".plan").exists():
        assert job.poll() is None
        time.sleep(0.005)
    return job


def test_a_second_job_in_a_folder_is_refused_unless_the_first_was_killed(model, tmp_path):
    BPETokenizer(eos_token="</s>").save(other := tmp_path / "other.json")
    with start_slow_job(model, tmp_path / "shards") as job:
        assert b"Another job" in ctok("encode", other, SAMPLE, "-o", tmp_path / "shards", check=False).stderr
        job.communicate(TEXT)
    assert ctok("decode", model, tmp_path / "shards").stdout == TEXT
    with start_slow_job(model, tmp_path / "killed") as job:
        job.kill()
    ctok("encode", other, SAMPLE, "-o", tmp_path / "killed")
    assert sorted(files_in(tmp_path / "killed")) == ["00000-0000.bounds.npy", "00000-0000.ids.npy", "manifest.json"]


@needs_unix
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_gets_a_warning_and_its_shards(model, tmp_path, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, "No locks")

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.warns(UserWarning, match="without locks"):
        BPETokenizer.load(model).encode_to_shards(Reader(SAMPLE), tmp_path / "shards")
    assert sorted(files_in(tmp_path / "shards")) == ["00000-0000.bounds.npy", "00000-0000.ids.npy", "manifest.json"]


@needs_unix
def test_a_worker_that_outlives_its_job_adds_nothing_to_the_next(model, tmp_path):
    folder = tmp_path / "shards"
    with start_slow_job(model, folder) as job:
        (folder / ".ctok.lock").unlink()  # As if the command that held it had been killed.
        ctok("encode", model, SAMPLE, "-o", folder)
        before = files_in(folder)
        job.communicate(TEXT)
    assert job.returncode == 1
    assert files_in(folder) == before


DAMAGES = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut in its header": lambda path: path.write_bytes(path.read_bytes()[:30]),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-2]),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["00001-0000.ids.npy", "00000-0000.bounds.npy", "00005-0003.ids.npy"])
@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize("documents", ["line", "file"])
def test_a_damaged_shard_is_made_again(model, tmp_path, monkeypatch, damage, name, is_finished, documents):
    tokenizer, folder = BPETokenizer.load(model), tmp_path / "shards"
    reader = Reader([tmp_path / "a.txt", tmp_path / "b.txt.gz"], documents=documents)
    size = len(TEXT) // 5 + 1
    manifest = tokenizer.encode_to_shards(reader, tmp_path / "whole", shard_size=size)
    with monkeypatch.context() as patches:
        if not is_finished:
            patches.setattr(ShardFolder, "finish", lambda *arguments: None)
        tokenizer.encode_to_shards(reader, folder, shard_size=size)
    sound = (folder / "00002-0000.ids.npy").stat()
    DAMAGES[damage](folder / name)
    assert tokenizer.encode_to_shards(reader, folder, shard_size=size) == manifest
    assert files_in(folder) == files_in(tmp_path / "whole")
    assert (folder / "00002-0000.ids.npy").stat().st_mtime_ns == sound.st_mtime_ns


def test_decode_names_a_missing_shard_and_its_remedy_works(model, tmp_path):
    command = ["encode", model, tmp_path / "a.txt", "-o", tmp_path / "shards"]
    ctok(*command)
    (tmp_path / "shards" / "00000-0000.ids.npy").unlink()
    assert b"Run the command that wrote it again" in ctok("decode", model, tmp_path / "shards", check=False).stderr
    ctok(*command)
    assert ctok("decode", model, tmp_path / "shards").stdout == TEXT


@needs_unix
def test_a_job_is_the_same_however_its_files_are_named(model, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    ctok("encode", model, "a.txt", "-o", "shards", cwd=tmp_path)
    before = files_in(tmp_path / "shards")
    for name in (tmp_path / "a.txt", "shards/../a.txt", "link/a.txt", "a.t*"):
        ctok("encode", model, name, "-o", "shards", cwd=tmp_path)
    assert files_in(tmp_path / "shards") == before


def test_a_job_with_a_changed_file_or_model_is_refused(model, tmp_path):
    tokenizer, text = BPETokenizer.load(model), tmp_path / "a.txt"
    tokenizer.encode_to_shards(Reader(text), tmp_path / "shards")
    with pytest.raises(ValueError, match="another folder"):
        tokenizer.with_pretokenizer("gpt2").encode_to_shards(Reader(text), tmp_path / "shards")
    text.write_bytes(TEXT[::-1])
    with pytest.raises(ValueError, match="another folder"):
        tokenizer.encode_to_shards(Reader(text), tmp_path / "shards")


def no_room():
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


@needs_unix
def test_a_full_disk_ends_cleanly_and_keeps_what_was_there(model, tmp_path):
    before = files_in(tmp_path)
    for command in (
        ["train", SAMPLE, "-o", model, "--vocab-size", 400],
        ["count", SAMPLE, "-o", tmp_path / "a.counts"],
    ):
        assert f"{command[3]}: File too large" in ctok(*command, check=False, preexec_fn=no_room).stderr.decode()
    assert files_in(tmp_path) == before
    ctok("encode", model, SAMPLE, "-o", tmp_path / "shards", check=False, preexec_fn=no_room)
    assert list(files_in(tmp_path / "shards")) == [".plan"]
    ctok("encode", model, SAMPLE, "-o", tmp_path / "shards")


@needs_unix
def test_a_full_output_ends_cleanly(model, tmp_path):
    command = f"{sys.executable} -m complex_tokenization encode {model} {tmp_path}/b.txt.gz > /dev/full"
    assert subprocess.run(command, shell=True, capture_output=True).stderr == b"ctok: error: No space left on device\n"


@pytest.mark.parametrize("name", ["b.txt.gz", "long.txt"])
def test_a_closed_output_ends_in_silence(model, tmp_path, name):
    (tmp_path / "long.txt").write_bytes(TEXT * 100)
    command = [*CTOK, "encode", model, tmp_path / name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


@needs_unix
def test_an_output_that_cannot_work_is_refused_before_reading(model, tmp_path):
    for command in (["train", "--vocab-size", 300], ["count"], ["encode", model]):
        errors = ctok(*command, "-", "-o", model / "a.counts", input=b"\xff", check=False).stderr
        assert b"Not a directory" in errors
