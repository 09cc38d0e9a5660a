"""What training may use: PyTorch, and cores and memory, of which a container or Slurm grants only a part."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from sim_bridge.errors import RacerError

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
MEBIBYTE = 2**20  # Slurm's unit


def require_torch() -> None:
    if find_spec("torch"):
        return
    if sys.platform == "darwin":  # where pyproject.toml leaves it out for Intel's processors
        raise RacerError(
            "Training needs PyTorch 2.4 or later, which pip does not have for Intel Macs. Train in Docker or on Colab; "
            "see docs/getting-started.md. On Apple silicon, install torcs-racer with a Python that is built for arm64."
        )
    raise RacerError("Training needs PyTorch, which is not installed. Run `pip install torch`.")


def _slurm(name: str) -> int:
    """What Slurm granted, whether or not it enforces that. 0 if it does not say."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _slurm_cores() -> int:
    return _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")


def usable_cores() -> int:
    from loky import cpu_count  # slow to import; it knows affinity and both versions of cgroups

    return min(cpu_count(), _slurm_cores() or cpu_count())


def _memory_limit_files() -> Iterator[Path]:
    """Those of this process's cgroup and of all above it, in version 2 and in version 1."""
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            if not controllers:
                yield CGROUPS / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield CGROUPS / "memory" / folder / "memory.limit_in_bytes"


def _cgroup_memory_limits() -> Iterator[int]:
    with suppress(OSError):  # only Linux has cgroups
        for file in _memory_limit_files():
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                yield int(file.read_text())


def usable_memory() -> int:
    """In bytes."""
    granted = MEBIBYTE * (_slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * (_slurm("CPUS_ON_NODE") or _slurm_cores()))
    return min([psutil.virtual_memory().available, *_cgroup_memory_limits(), *filter(None, [granted])])
