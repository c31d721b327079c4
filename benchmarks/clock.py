"""Timing one case. As a program, it runs the case on standard input, and answers on standard output."""

import ctypes
import os
import pickle
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass
class Clock:
    """A case prepares what it needs, and then does its job under `timing`."""

    seconds: float = 0
    processor_seconds: float = 0
    peak_mb: float = 0
    added_mb: float = 0
    loading_seconds: float = 0

    @contextmanager
    def loading(self) -> Iterator[None]:
        """For loading a model, which a tool could otherwise do some of its job in, unseen."""
        start = time.perf_counter()
        yield
        self.loading_seconds = time.perf_counter() - start

    @contextmanager
    def timing(self) -> Iterator[None]:
        ctypes.CDLL(None).malloc_trim(0)  # Or the job would reuse freed memory, unseen.
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from what is held now.
        held_mb = _peak_mb()
        processor_start = _processor_seconds()
        start = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - start
        self.processor_seconds = _processor_seconds() - processor_start
        self.peak_mb = _peak_mb()
        self.added_mb = self.peak_mb - held_mb


def _processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peak_mb() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some peers print their progress.
        clock = Clock()
        output = pickle.load(sys.stdin.buffer)(clock)
        pickle.dump((asdict(clock), output), answer)
