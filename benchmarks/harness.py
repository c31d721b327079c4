"""Running cases side by side: a fresh process for each run, in alternating order."""

import hashlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

from .clock import Clock
from .data import ROOT

Case = Callable[[Clock], object]


@dataclass(frozen=True)
class Result:
    seconds: float
    busy_cores: float  # Processor time over wall time. It shows a tool that was held to one thread.
    peak_mb: float  # Of the whole process.
    added_mb: float  # Above what it held when the clock started.
    with_loading: float  # Seconds.
    output: object

    def cell(self, figure: str | None = None) -> str:
        """Return the time, or a figure that follows from it, with the busy cores in brackets."""
        figure = figure or f"{self.seconds:.3g} s"
        return f"{figure} ({self.busy_cores:.1f})"

    def speed(self, size: int) -> str:
        return self.cell(f"{size / 1e6 / self.seconds:.0f} MB/s")

    def __str__(self) -> str:
        return f"{self.cell()}, {self.peak_mb:,.0f} MB"


@dataclass(frozen=True)
class Race:
    rounds: int
    only_corpora: list[str] | None

    def corpora(self, *names: str) -> list[str]:
        return [name for name in names if not self.only_corpora or name in self.only_corpora]

    def __call__(self, cases: Mapping[str, Case], *same_output: str) -> dict[str, Result]:
        """Return each case's medians. The cases named after them must give the same output."""
        runs: dict[str, list[tuple[Clock, object]]] = {name: [] for name in cases}
        for number in range(self.rounds):
            for name in reversed(runs) if number % 2 else runs:
                runs[name].append(_run_alone(cases[name]))
        outputs = {name: {output for _, output in runs[name]} for name in same_output}
        if len(set().union(*outputs.values())) > 1:
            raise SystemExit(f"These should give the same output, and do not: {outputs}")
        return {name: _medians(results) for name, results in runs.items()}


def _run_alone(case: Case) -> tuple[Clock, object]:
    """Use a plain process. In a worker of `multiprocessing`, gigatoken keeps to one thread."""
    command = [sys.executable, "-m", "benchmarks.clock"]
    # Or a thread of NumPy's would spin for a tenth of a second after its import, and take a core from a short job.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    finished = subprocess.run(
        command, input=pickle.dumps(case), stdout=subprocess.PIPE, cwd=ROOT, env=variables, check=True
    )
    figures, output = pickle.loads(finished.stdout)
    return Clock(**figures), output


def _medians(runs: list[tuple[Clock, object]]) -> Result:
    clocks = [clock for clock, _ in runs]
    return Result(
        seconds=median(clock.seconds for clock in clocks),
        busy_cores=median(clock.processor_seconds / clock.seconds for clock in clocks),
        peak_mb=median(clock.peak_mb for clock in clocks),
        added_mb=median(clock.added_mb for clock in clocks),
        with_loading=median(clock.loading_seconds + clock.seconds for clock in clocks),
        output=runs[0][1],
    )


def digest(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()[:16]


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
