"""Time two ways of doing one job, side by side, and keep the ratios.

Each suite is a module with `run(bench: Bench) -> None`. Memory figures need Linux.
"""

import ctypes
import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

COMMAND = [str(Path(sys.executable).with_name("bayesic"))]


class Cost(NamedTuple):
    first: float  # seconds for the first call
    best: float  # seconds for the fastest call
    memory: float  # peak bytes added by the first call, or of the whole process for a command


class Command(NamedTuple):
    """A job that is a whole process. Its output is thrown away."""

    args: list
    stdin: Path | None = None


Job = Callable[[], object] | Command


class Row(NamedTuple):
    job: str
    peer: str
    ours: Cost
    theirs: Cost
    target: float

    @property
    def ratio(self) -> float:
        return self.theirs.best / self.ours.best

    def __str__(self) -> str:
        # Below a few megabytes, the allocator's noise is larger than the difference.
        sized = max(self.ours.memory, self.theirs.memory) > 8e6
        memory = f"{max(self.ours.memory, 1e6) / max(self.theirs.memory, 1e6):.2f}" if sized else ""
        goal = f"{self.target:.3g}x" + (" missed" if self.ratio < self.target else "")
        first = self.theirs.first / self.ours.first
        return (
            f"| {self.job} | {self.peer} | {self.ours.best * 1e3:.4g} | {self.ratio:.3g}x "
            f"| {first:.3g}x | {memory} | {goal} |"
        )


HEADER = "| Job | Peer | Ours, ms | Warm | First call | Memory | Goal |\n" + "|---" * 7 + "|"


@dataclass
class Bench:
    data: Path  # holds text/NAME/ and tables/NAME/, each with train.csv.gz and test.csv.gz
    scratch: Path
    scale: float = 1.0  # multiplies the size of generated inputs
    only: str = ""  # run just the rows whose name holds this
    rows: list[Row] = field(default_factory=list)
    _in_table: bool = False

    def size(self, n: int) -> int:
        return max(1, int(n * self.scale))

    def load(self, name: str, part: str = "train") -> pd.DataFrame:
        """A set such as "text/imdb"."""
        path = self.data / name / f"{part}.csv.gz"
        return pd.read_csv(path, keep_default_na=False, na_values=[""])

    def compare(
        self, job: str, ours: Job, peer: str, theirs: Job, target: float = 1.0, seconds: float = 0.4
    ) -> None:
        """Print and keep how many times as fast `ours` is; `target` is the least that is wanted."""
        if self.only in job:
            self.add(Row(job, peer, measure(ours, seconds), measure(theirs, seconds), target))

    def add(self, row: Row) -> None:
        self.rows.append(row)
        self.report(str(row) if self._in_table else f"{HEADER}\n{row}")
        self._in_table = True

    def report(self, line: str) -> None:
        """Print a figure that is not a ratio of times."""
        print(line, flush=True)
        self._in_table = False


def measure(job: Job, seconds: float = 0.4) -> Cost:
    """Run `job` once, and again for about `seconds`, unless once takes several times that."""
    first, memory = _once(job)
    best, spent = first, 0.0
    while spent < seconds and best < 8 * seconds:
        start = time.perf_counter()
        _process(job) if isinstance(job, Command) else job()
        took = time.perf_counter() - start
        best, spent = min(best, took), spent + took + 1e-4
    return Cost(first, best, memory)


def _once(job: Job) -> tuple[float, float]:
    if isinstance(job, Command):
        start = time.perf_counter()
        memory = _process(job)
        return time.perf_counter() - start, memory
    gc.collect()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # restarts the high-water mark
    before, start = _status("self", "VmRSS"), time.perf_counter()
    job()
    return time.perf_counter() - start, _status("self", "VmHWM") - before


def _status(process: str | int, key: str) -> float:
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return 0.0
    return sum(1024.0 * int(line.split()[1]) for line in lines if line.startswith(key))


def _process(command: Command) -> float:
    """Run to the end; returns the peak memory. (The kernel's own figure counts the parent's.)"""
    with open(command.stdin or os.devnull, "rb") as stdin:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([str(arg) for arg in command.args], stdin=stdin, **quiet)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, _status(process.pid, "VmHWM"))
        time.sleep(0.002)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command.args)
    return peak
