"""What the benchmarks share."""

import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

RACER = [sys.executable, "-m", "racer"]
MOST_REVERSALS = 2  # of the steering, a second
# A driver of the default recipe for g-track-1, whose policy suits the default environment.
DEFAULT_DRIVER = Path(__file__).parents[1] / "tests/data/drivers/g-track-1"
ROUNDS = 5  # of a timing, since on a shared machine a single reading may be a fifth out


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def seconds_each(work: Callable[[], object], times: int) -> float:
    began = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - began) / times


def children_seconds() -> float:
    """The CPU time of all processes below this one that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def torcs_seconds(env: Any) -> float:
    """The CPU time of a batch environment's TORCS, on which other work on the machine has little effect."""
    engine = env.engines.members[0].engine
    torcs = getattr(engine, "batch", engine).process.pid
    return int(Path(f"/proc/{torcs}/schedstat").read_text().split()[0]) / 1e9


def valid_laps(result: dict[str, Any]) -> int:
    return sum(lap["valid"] for lap in result["laps"])


def family_memory(process: psutil.Process) -> float:
    """Resident MB of a process and all below it. Shared pages count in each, so it errs on the high side."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += member.memory_info().rss
    return total / 1e6


@contextmanager
def serving(*arguments: str) -> Iterator[tuple[subprocess.Popen[str], int]]:
    with subprocess.Popen(
        [*RACER, "serve", "--port", "0", *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        assert server.stderr
        try:
            yield server, int(re.findall(r":(\d+)", server.stderr.readline())[0])
        finally:
            server.terminate()
