"""Ray, several learners and sweeps. Everything stays on loopback."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
from helpers import RACER, ROOT, TINY, alive, background, family, run_racer, until

import racer
from racer.storage import load_tree
from racer.training.run_folder import RunFolder

LOCAL_ONLY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "GLOO_SOCKET_IFNAME": "lo"}
ENVIRONMENT = {**os.environ, **LOCAL_ONLY, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}


def tcp_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def cluster(monkeypatch):
    """Real Ray nodes, each with its own raylet and object store."""
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    from ray.cluster_utils import Cluster

    nodes = Cluster()
    yield nodes
    nodes.shutdown()


def add_node(cluster):
    return cluster.add_node(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)


def processes_of(node):
    return family(node.all_processes["raylet"][0].process.pid)


def torcs_under(node):
    found = []
    for child in processes_of(node):
        with suppress(psutil.NoSuchProcess):
            found += [child] * (alive(child) and child.name() == "torcs-bin")
    return found


def steps_of(folder):
    return max((record["steps"] for record in RunFolder(folder).history()), default=0)


@pytest.mark.slow
def test_a_run_outlives_a_collector_and_a_node_and_moves_back_home(tmp_path, cluster, monkeypatch):
    head, second, folder = add_node(cluster), add_node(cluster), tmp_path / "run"
    on_ray = ["train", "--ray", cluster.address, "--loop.trial-laps", 1]
    assert cluster.address.startswith("127.0.0.1:")
    with background(*RACER, *on_ray, "--collectors", 2, "--steps", 40_000, "--out", folder) as process:
        until(lambda: steps_of(folder) > 2000 or process.poll() is not None, 120)
        assert process.poll() is None, process.stderr.read()
        (first_torcs,), (second_torcs,) = torcs_under(head), torcs_under(second)
        second_torcs.kill()
        (second_torcs,) = until(lambda: not alive(second_torcs) and torcs_under(second))
        first_torcs.parent().kill()
        until(lambda: not alive(first_torcs) and len(torcs_under(head) + torcs_under(second)) == 2)
        cluster.remove_node(second, allow_graceful=False)
        output, errors = process.communicate(timeout=200)
    assert "Trained 40,000 steps" in output and errors.count("is being replaced") >= 2, errors
    assert re.search(r"warning: Collector \d: The episode is cut short.*SIGKILL", errors), errors
    until(lambda: not alive(second_torcs))

    with monkeypatch.context() as patch:
        patch.setenv("RACER_TORCS", str(tmp_path))
        add_node(cluster)
    message = run_racer(*on_ray, "--collectors", 3, "--steps", 1, "--out", tmp_path / "other", check=False).stderr
    assert f"On the Ray node {socket.gethostname()}" in message and "no TORCS is there" in message

    saved = load_tree(folder / "checkpoint.safetensors", "checkpoint")
    replay, loop = saved["loop"]["replay"], RunFolder(folder).config().loop
    # Cars on the grid do repeat, as do trials of equal weights. A rollout stored twice would be 256 rows.
    rows = np.concatenate([replay["observation"], replay["action"]], 1)[replay["observation"][:, 2] > -2.5]
    assert len(np.unique(rows, axis=0)) > len(rows) - 200 > 35_000
    assert saved["learner"]["updates"] == int((40_000 - loop.learning_starts) * loop.updates_per_step)
    assert racer.evaluate(folder, laps=1, robots=False)[0]["best_lap"] < 50
    assert racer.resume(folder, steps=256).steps == 40_256


@pytest.mark.slow
def test_a_local_run_moves_to_ray(tmp_path):
    folder = racer.train(out=tmp_path / "run", steps=64, **TINY).folder
    assert (
        "Trained 576 steps"
        in run_racer(
            "train", "--resume", folder, "--steps", 512, "--ray", "local", "--collectors", 2, env=ENVIRONMENT
        ).stdout
    )
    assert (
        "No Ray cluster answers"
        in run_racer(
            "train", "--resume", folder, "--ray", f"127.0.0.1:{tcp_port()}", check=False, env=ENVIRONMENT
        ).stderr
    )


def torchrun(*arguments):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={tcp_port()}",
    ]
    done = subprocess.run(
        [*launcher, *map(str, arguments)], env=ENVIRONMENT, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_two_ranks_agree_and_match_one_learner_on_the_joined_batch(tmp_path):
    subprocess.run([sys.executable, ROOT / "tests/two_ranks.py", tmp_path], check=True)
    torchrun(ROOT / "tests/two_ranks.py", tmp_path)
    alone, first, second = (np.load(tmp_path / f"{name}.npz") for name in ("1-0", "2-0", "2-1"))
    for name in alone:
        np.testing.assert_array_equal(first[name], second[name])
        np.testing.assert_allclose(first[name], alone[name], atol=1e-5)


@pytest.mark.slow
def test_torchrun_trains_and_only_the_first_rank_writes(tmp_path):
    output = torchrun(
        "-m",
        "racer",
        "train",
        "--steps",
        2048,
        "--net.input-clip",
        5,
        "--loop.trial-laps",
        1,
        "--out",
        tmp_path / "run",
    )
    assert output.count("Trained 2,048 steps") == 1 and len(list((tmp_path / "run/tensorboard").iterdir())) == 1
    assert (
        load_tree(tmp_path / "run/checkpoint.safetensors", "checkpoint")["learner"]["tensors"][
            "net.inputs.normaliser.sums"
        ][0, 0]
        > 3500
    )


@pytest.mark.slow
def test_a_killed_sweep_resumes_without_repeating_a_finished_run(tmp_path, refused):
    command = [
        "sweep",
        "--track",
        "g-track-1",
        "--presets",
        "fast",
        "--seeds",
        0,
        1,
        "--steps",
        1000,
        "--start-from",
        "g-track-1",
        "--loop.trial-laps",
        1,
        "--out",
        tmp_path / "s",
    ]
    with background(*RACER, *command, "--jobs", 1) as process:
        until(lambda: (tmp_path / "s/g-track-1_fast_1/config.toml").exists(), 120)
        children = family(process.pid)
        process.kill()
        until(lambda: not any(map(alive, children)))
    finished = {file: file.stat().st_mtime_ns for file in (tmp_path / "s/g-track-1_fast_0").rglob("*")}
    done = run_racer(*command)
    assert "fast_1" in done.stderr and "fast_0" not in done.stderr and "2 of 2" in done.stdout
    assert len(finished) > 3 and finished == {file: file.stat().st_mtime_ns for file in finished}
    assert "g-track-1_fast_1" in (tmp_path / "s/report.html").read_text()
    assert "other settings" in refused(*command, "--learner.gamma", 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("where", [[], ["--ray", "local"]], ids=["local", "ray"])
def test_a_search_trains_the_values_that_it_chose(tmp_path, where):
    search = ["--search", "learner.rate=1e-4:1e-2:log", "net.norm=none,layer", "--trials", 1 if where else 2]
    run_racer(
        "sweep",
        "--env",
        "Pendulum-v1",
        "--seeds",
        0,
        "--steps",
        32,
        *search,
        "--out",
        tmp_path / "s",
        *where,
        env=ENVIRONMENT,
    )
    for file in (files := sorted((tmp_path / "s").glob("trial-?.json"))):
        config, chosen = (
            RunFolder(tmp_path / f"s/{file.stem}_Pendulum-v1_fast_0").config(),
            json.loads(file.read_text()),
        )
        assert chosen == {"learner.rate": config.learner.rate, "net.norm": config.net.norm}
    assert len({file.read_text() for file in files}) == search[-1]
