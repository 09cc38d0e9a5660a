"""Cores and memory are those that the process may use."""

import os

import pytest

from racer import resources
from racer.resources import usable_cores, usable_memory


@pytest.fixture(autouse=True)
def outside_slurm(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def test_cores_follow_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_cores_and_memory_follow_slurm(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "3")
    assert (usable_cores(), usable_memory()) == (1, 3 * 2**20)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "5")
    assert usable_memory() == 5 * 2**20


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": "4096", "job/step/memory.max": "max"}),
        ("0::/", {"memory.max": "4096"}),
        ("4:memory:/slurm/job", {"memory/slurm/job/memory.limit_in_bytes": "4096"}),
        ("4:memory:/docker/not-mounted", {"memory/memory.limit_in_bytes": "4096"}),
    ],
)
def test_memory_follows_the_tightest_cgroup(tmp_path, monkeypatch, line, files):
    for name, text in {"own": f"1:cpu:/other\n{line}", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    assert usable_memory() == 4096
