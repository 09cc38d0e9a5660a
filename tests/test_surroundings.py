"""Python, shells and locales as people have them, and faults that must be named for what they are."""

import json
import math
import multiprocessing
import os
import shutil
import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from helpers import DATA, RACER, ROOT

import racer
import sim_bridge
from racer.cli import main
from racer.training.run_folder import RunFolder

SAMPLES = DATA / "formats"


def drive(env, throttle):
    env.reset(seed=0)
    return [env.step([0, throttle])[4]["distance"] for _ in range(20)][-1]


def test_a_python_without_memfd_create_drives(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with closing(gymnasium.make("sim_bridge/Torcs-v0")) as env:
        assert drive(env, 1) > 5


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("transport", ["batch", "udp"])
def test_a_forked_worker_gets_its_own_torcs(transport):
    def work():
        with pytest.raises(sim_bridge.RacerError, match="copied by fork"):
            env.step([0, 1])
        assert drive(env, 1) == expected
        env.close()

    with closing(gymnasium.make("sim_bridge/Torcs-v0", transport=transport)) as env:
        expected = drive(env, 1)
        following = env.step([0, 1])[0]
        drive(env, 1)
        (worker := multiprocessing.get_context("fork").Process(target=work)).start()
        worker.join(60)
        assert worker.exitcode == 0
        np.testing.assert_array_equal(env.step([0, 1])[0], following)


def test_a_driver_is_saved_to_a_str(tmp_path):
    racer.load(SAMPLES / "run-1").save(str(tmp_path / "copy"))
    assert racer.load(tmp_path / "copy").tracks == ("g-track-1",)


def test_run_says_when_it_falls_back_to_the_large_pytorch(tmp_path):
    for name in ("run", "pyproject.toml", "setup.py", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    for package in ("racer", "sim_bridge"):
        (tmp_path / package).symlink_to(ROOT / package)
    (tools := tmp_path / ".venv/bin").mkdir(parents=True)
    for name, script in {"pip": '[[ "$*" != *--index-url* ]]', "python": "false", "racer": "true"}.items():
        (tools / name).write_text(f"#!/bin/bash\n{script}\n")
        (tools / name).chmod(0o755)
    environment = os.environ | {"RACER_TORCS": "anywhere"}
    done = subprocess.run([tmp_path / "run", "list"], capture_output=True, text=True, env=environment, check=True)
    assert "several gigabytes" in done.stderr


def test_endless_patience_is_never():
    with closing(gymnasium.make("sim_bridge/Torcs-v0", patience=math.inf, time_limit=math.inf)) as env:
        assert drive(env, 1) > 5


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train --env a:b:c", "MODULE:ID"),
        ("train --env .a:b", "MODULE:ID"),
        ("train --episode.reward-terms.crash inf", "reward_terms.crash is inf, but must be a finite number"),
        (f"train --relaunch-every {10**400}", "finite number"),
        ("train --config /dev/zero", "longer than 1 MiB"),
        ("export scripted", "not a trained network"),
        ("train --start-from robot:bt", "not a trained network"),
    ],
    ids=lambda text: text[:30],
)
def test_odd_input_is_named(refused, command, cause):
    assert cause in refused(*command.split())


def test_a_fault_in_the_users_module_is_placed(tmp_path, refused, monkeypatch):
    (tmp_path / "broken.py").write_text("\nundefined_name\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert f"NameError in {tmp_path}/broken.py, line 2" in refused("train", "--env", "broken:Env-v0")


def test_an_unforeseen_fault_is_one_line_unless_more_is_asked_for(refused, monkeypatch):
    monkeypatch.setattr("racer.cli.listing.run", lambda arguments: {}["key"])
    assert (message := refused("list")).startswith("error: KeyError in") and message.count("\n") == 1
    monkeypatch.setenv("RACER_TRACEBACK", "1")
    assert "Traceback" in refused("list")


def test_damaged_history_lines_are_left_out_with_a_warning(tmp_path, caplog):
    folder = RunFolder(shutil.copytree(SAMPLES / "run-1", tmp_path / "run"))
    whole = folder.history()
    damaged = [[], 7, None, {}, {"steps": "9", "seconds": 1}, whole[0] | {"eval/lap_time": "x"}]
    damaged += [whole[0] | {"episodes": [3]}]
    lines = [*map(json.dumps, whole), *map(json.dumps, damaged), "\0\0", '{"steps": 1']
    folder.history_file.write_text("\n".join(lines))
    assert folder.history() == whole and "8 damaged lines are left out, from line 3" in caplog.text


def edit(folder, old, new):
    text = (file := folder / "config.toml").read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def test_an_edited_config_is_blamed_and_not_the_checkpoint(tmp_path, refused):
    old = shutil.copytree(SAMPLES / "run-1", tmp_path / "old")
    edit(old, f"cars = {(cars := RunFolder(old).config().loop.cars)}", "cars = 3")
    assert f"loop.cars from {cars} to 3" in refused("train", "--resume", old)
    small = {"net": {"hidden": [4]}, "replay": {"capacity": 256}, "learner": {"critics": 2, "batch_size": 8}}
    new = racer.train(env="Pendulum-v1", steps=32, out="new", noise={"kind": "ou"}, **small).folder
    edit(new, "critics = 2", "critics = 3")
    assert "learner.critics from 2 to 3" in refused("train", "--resume", new)
    edit(new, "critics = 3", "critics = 2")
    edit(new, 'kind = "ou"', 'kind = "pink"')
    main(["train", "--resume", "new", "--steps", "32"])
    assert RunFolder(new).history()[-1]["steps"] == 64


@pytest.mark.parametrize("locale", [{"PYTHONIOENCODING": "latin-1"}, {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}])
def test_a_locale_that_lacks_a_letter(tmp_path, locale):
    shutil.copytree(SAMPLES / "sweep-1/Pendulum-v1_fast_0/best", tmp_path / "żółw")
    for words in (["evaluate", tmp_path / "żółw", "--episodes", "1"], ["replay", "--help"]):
        done = subprocess.run([*RACER, *words], env=os.environ | locale | {"PYTHONUTF8": "0"}, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"") and done.stdout


def test_a_printed_file_name_keeps_its_bytes(tmp_path, capfdbinary):
    main(["replay", str(SAMPLES / "race-1.rec"), "--csv", str(tmp_path / os.fsdecode(b"\xfc.csv"))])
    assert b"/\xfc.csv" in capfdbinary.readouterr().out


def test_a_run_in_a_folder_whose_name_is_not_utf_8(tmp_path):
    folder = shutil.copytree(SAMPLES / "sweep-1/Pendulum-v1_fast_0", tmp_path / os.fsdecode(b"n\xfcrburg"))
    assert racer.resume(folder, steps=32).finished and list(folder.glob("tensorboard/events*"))
    assert racer.load(folder).name == "n\ufffdrburg"


@pytest.mark.parametrize(("redirection", "status", "said"), [(">&- <&-", 0, ""), (">/dev/full", 1, "No space left")])
def test_a_standard_output_that_takes_nothing(redirection, status, said):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *RACER, "list", "cars"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and said in done.stderr and done.stderr.count("\n") == status


@pytest.mark.parametrize("module", ["rich", "numpy", "torch"])
def test_ctrl_c_during_an_import_is_quiet(tmp_path, module):
    script = f"""
import os, signal, sys
sys.addaudithook(lambda event, details: event == "import" and details[0].startswith("{module}.")
    and os.kill(os.getpid(), signal.SIGINT))
from racer.cli import main
main(["train", "--env", "Pendulum-v1", "--steps", "1", "--out", sys.argv[1]])
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
