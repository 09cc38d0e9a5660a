"""What the benchmarks share."""

import os
import platform
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

RACER = [sys.executable, "-m", "racer"]


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, no GPU"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]] = ()) -> None:
    """As Markdown. Rows may follow one by one through print_row."""
    for row in (headings, ["---"] * len(headings), *rows):
        print_row(*row)


def print_row(*cells: object) -> None:
    print(
        "| "
        + " | ".join("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        + " |",
        flush=True,
    )


class Targets:
    """Prints each figure beside its target. The exit status tells whether all were met."""

    def __init__(self) -> None:
        self.missed = 0

    def check(self, name: str, figure: float, *, least: float = -float("inf"), most: float = float("inf")) -> None:
        met = least <= figure <= most
        self.missed += not met
        print(
            f"{'met   ' if met else 'MISSED'} {name}: {figure:.4g} (target "
            f"{f'>= {least:g}' if most == float('inf') else f'<= {most:g}'})",
            flush=True,
        )

    def exit(self) -> None:
        sys.exit(1 if self.missed else 0)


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
