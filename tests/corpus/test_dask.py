"""A real scheduler and two worker processes, on loopback."""

import gzip
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from random import Random

import pytest

from complex_tokenization import Node, Reader, Tokenizer
from complex_tokenization.corpus import dask_jobs
from tests.support import CTOK, ctok, files_in, sample_lines, trained

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Dask:
    def __init__(self, stack, folder):
        self._stack, self._folder, self._file = stack, folder, str(folder / "scheduler.json")
        self.scheduler = self._start("scheduler", "--port", "0")
        self.client = stack.enter_context(
            distributed.Client(scheduler_file=self._file, timeout=120, set_as_default=False)
        )
        self.address = self.client.scheduler.address

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", self._file, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = self._stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=self._folder))
        self._stack.callback(process.kill)
        return process

    def add_workers(self, count):
        expected = len(self.client.nthreads()) + count
        workers = [self._start("worker", "--nthreads", "1", "--no-nanny") for _ in range(count)]
        self.client.wait_for_workers(expected, timeout=120)
        return workers

    def run(self, *arguments):
        command = [*CTOK, *map(str, arguments), "--dask", self.address]
        process = self._stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as stack:
        yield Dask(stack, tmp_path)


@pytest.fixture
def texts(tmp_path):
    random, words = Random(0), " ".join(sample_lines()).split()
    lines = [" ".join(random.choices(words, k=9)) + f" {number:x}" for number in range(120_000)]
    (folder := tmp_path / "texts").mkdir()
    (folder / "a.txt").write_text("\r\n".join(lines[:110_000]), encoding="utf-8")
    (folder / "b.jsonl.gz").write_bytes(
        gzip.compress("\n".join(json.dumps({"text": x}) for x in lines[110_000:]).encode())
    )
    return folder


@pytest.mark.parametrize("killed_during", ["train", "encode"])
def test_dask_writes_the_same_bytes_though_a_worker_is_killed(dask, texts, tmp_path, killed_during):
    client, workers = dask.client, dask.add_workers(2)
    commands = {
        "train": ["train", texts, "--variant", "boundless", "--documents", "line", "--vocab-size", "3000", "-o"],
        "encode": ["encode", tmp_path / "alone" / "train", texts, "--shard-size", "0.3", "-o"],
    }
    for name in ("alone", "spread"):
        (tmp_path / name).mkdir()
    for name, command in commands.items():
        ctok(*command, tmp_path / "alone" / name)
        with subprocess.Popen([*CTOK, *command, tmp_path / "spread" / name, "--dask", client.scheduler.address]) as run:
            if name == killed_during:
                while sum(map(bool, client.processing().values())) < 2 or not any(client.has_what().values()):
                    assert run.poll() is None, "It ended before a worker could be killed."
                    time.sleep(0.002)
                workers[0].kill()
        assert run.returncode == 0
    assert files_in(tmp_path / "spread") == files_in(tmp_path / "alone")
    assert files_in(tmp_path / "spread" / "encode") == files_in(tmp_path / "alone" / "encode")

    (texts / "a.txt").write_bytes((texts / "a.txt").read_bytes() + b"\n\xff")
    with pytest.raises(ValueError, match=r"a\.txt, line 110001"):
        Tokenizer().count(Reader(texts), client=client)
    with pytest.warns(UserWarning, match="Skipped 1 "):
        Tokenizer().count(Reader(texts, on_error="skip"), client=client)
    with pytest.raises(ValueError, match="cannot read standard input"):
        Tokenizer().count(Reader("-"), client=client)


def wait_until(condition, job):
    while not condition():
        assert job.poll() is None, job.stderr.read().decode()
        time.sleep(0.005)


def test_workers_may_join_late_and_the_first_may_die(dask, texts, tmp_path):
    """The second worker must fetch the job from the first, which has built its encoder by then."""
    trained(Tokenizer(eos_token="</s>"), sample_lines(), 300).save(model := tmp_path / "model.json")
    command = ["encode", model, texts, "--shard-size", "0.05", "-o"]
    ctok(*command, tmp_path / "alone")
    [first] = dask.add_workers(1)
    job = dask.run(*command, folder := tmp_path / "spread")
    wait_until(lambda: any(folder.glob("*.ids.npy")), job)
    job.send_signal(signal.SIGSTOP)
    [first_address] = dask.client.nthreads()
    nap = dask.client.submit(time.sleep, 4, workers=[first_address], priority=9, pure=False)
    dask.add_workers(1)
    job.send_signal(signal.SIGCONT)
    wait_until(lambda: all(dask.client.has_what().values()), job)
    first.kill()
    nap.cancel()
    assert job.wait(120) == 0
    assert files_in(folder) == files_in(tmp_path / "alone")


def test_a_job_waits_for_its_first_worker_and_says_so(dask, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_jobs, "_PATIENCE_SECONDS", 0.05)
    (text := tmp_path / "a.txt").write_text("a\nb\n")
    late = threading.Timer(0.5, dask.add_workers, [1])
    late.start()
    with pytest.warns(UserWarning, match="no worker"):
        manifest = Tokenizer().encode_to_shards(
            Reader(text), tmp_path / "shards", end_of_text=False, client=dask.client
        )
    late.join()
    assert manifest["tokens"] == 4


def test_a_task_that_cannot_succeed_ends_the_job_with_its_error(dask, texts, tmp_path):
    dask.add_workers(2)

    def encode(tokenizer, name):
        tokenizer.encode_to_shards(
            Reader(texts), tmp_path / name, end_of_text=False, shard_size=100_000, client=dask.client
        )

    with pytest.raises(ZeroDivisionError):
        encode(Tokenizer(lambda word: 1 / 0), "raises")
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent"):
        encode(Tokenizer(lambda word: lock and Node(word.encode())), "holds a lock")
    with pytest.raises(ModuleNotFoundError, match="tests"):  # The workers lack the module of this function.
        encode(Tokenizer(files_in), "unknown there")
    Tokenizer(eos_token="</s>").save(model := tmp_path / "model.json")
    (texts / "a.txt").write_bytes(b"fine\n\xff\n" + (texts / "a.txt").read_bytes())
    job = dask.run("encode", model, texts, "--shard-size", "0.1", "-o", tmp_path / "bad line")
    assert b"a.txt, line 2" in job.communicate(timeout=120)[1]
    assert job.returncode == 1


def test_a_task_that_kills_every_worker_ends_the_job(dask, tmp_path):
    dask.add_workers(4)  # Dask gives up on a task at its fourth death.
    (text := tmp_path / "a.txt").write_text("a\n")
    with pytest.raises(OSError, match="The Dask cluster failed"):
        Tokenizer(lambda word: os._exit(1)).encode_to_shards(
            Reader(text), tmp_path / "shards", end_of_text=False, client=dask.client
        )


def test_a_scheduler_that_dies_ends_the_job(dask, tmp_path):
    Tokenizer(eos_token="</s>").save(model := tmp_path / "model.json")
    job = dask.run("encode", model, model, "--format", "text", "-o", tmp_path / "shards")
    wait_until(lambda: dask.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) > 1, job)
    dask.scheduler.kill()
    errors = job.communicate(timeout=120)[1]
    assert (job.returncode, b"Traceback" in errors) == (1, False), errors.decode()
    assert b"Dask" in errors.splitlines()[-1]


def test_workers_leave_banned_text_out(dask, tmp_path):
    dask.add_workers(1)
    (tmp_path / "a.txt").write_text("ask jane@example.org\n")
    corpus = Tokenizer().count(Reader(tmp_path / "a.txt"), banned=["email"], client=dask.client)
    assert corpus.total_bytes == len("ask \n")
