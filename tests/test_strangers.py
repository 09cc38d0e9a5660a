"""Files from someone else run, import, contact, read and overwrite nothing without consent."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from helpers import DATA, udp

import racer
from racer.cli import main
from racer.config.file import read_values
from racer.storage import load_tree, save_tree, write_text
from sim_bridge.settings import merged

SAMPLES = DATA / "formats"
PENDULUM = SAMPLES / "sweep-1/Pendulum-v1_fast_0"
SWEEP = "sweep --env Pendulum-v1 --seeds 0 --steps 32 --net.hidden 4 --replay.capacity 256 --out sweep".split()


@pytest.fixture(autouse=True)
def new_user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trap(tmp_path, monkeypatch):
    """A module on the path that leaves the file `sprung` when it is imported."""
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w').close()\nreward = lambda *step: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "sprung"
    sys.modules.pop("trap", None)


def their_run(folder, source=SAMPLES / "run-1", **changes):
    shutil.copytree(source, folder)
    file = folder / "config.toml"
    file.write_text(tomli_w.dumps(merged(read_values(file), changes)))
    return folder


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "way", ["train --resume run", "train --config run/config.toml", "sweep --config run/config.toml"]
)
def test_a_config_gets_no_command_module_host_or_file(tmp_path, refused, trap, way):
    (secret := tmp_path / "secret.xml").write_text("<params/>")
    with udp() as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        asks = {
            f"run the command 'touch {trap}'": {"sim": {"connect": address, "launch": f"touch {trap}"}},
            f"contact '{address}'": {"sim": {"connect": address}},
            f"'trap:reward' from '{tmp_path}/trap.py'": {"episode": {"reward": "trap:reward"}},
            f"read '{secret}'": {"sim": {"setup": str(secret)}},
        }
        for shown, changes in asks.items():
            before = contents(their_run(tmp_path / "run", **changes))
            message = refused(*way.split())
            assert shown in message and "--trust" in message and contents(tmp_path / "run") == before
            shutil.rmtree(tmp_path / "run")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.recv(100)
    assert not trap.exists() and not (tmp_path / "runs").exists()


def test_the_flag_allows_it_for_one_command(tmp_path, refused, trap, capsys):
    their_run(tmp_path / "run", PENDULUM, env="trap:Pendulum-v1")
    main(["train", "--resume", "run", "--trust", "--steps", "32"])
    assert trap.exists() and "evaluate run --trust" in capsys.readouterr().out
    assert "trap:Pendulum-v1" in refused("train", "--resume", "run")


def test_what_the_user_made_is_remembered_but_not_for_another_module_of_that_name(tmp_path, trap, monkeypatch):
    small = {"net": {"hidden": [4]}, "replay": {"capacity": 256}}
    folder = racer.train(env="trap:Pendulum-v1", steps=32, out="mine", **small).folder
    racer.load(folder).save("copy")
    monkeypatch.setattr("racer.consent._remembered", set())  # as in a later command
    assert racer.resume(folder, steps=32).steps == 64 and racer.evaluate("copy", episodes=1)[0]["episodes"] == 1
    shutil.copy(tmp_path / "trap.py", folder)
    monkeypatch.syspath_prepend(folder)
    with pytest.raises(racer.RacerError, match=r"mine/trap\.py"):
        racer.resume(folder)


def test_a_config_may_name_a_file_beside_it_and_flags_need_no_consent(tmp_path):
    from racer.cli.config_flags import layered

    (tmp_path / "wing.xml").write_text("<params/>")
    (tmp_path / "c.toml").write_text('[sim]\nsetup = "wing.xml"\n[episode]\nreward = "theirs:reward"\n')
    _, values = layered("", tmp_path / "c.toml", {"episode": {"reward": "mine:reward"}})
    assert values == {"sim": {"setup": "wing.xml"}, "episode": {"reward": "mine:reward"}}


@pytest.mark.parametrize("command", ["evaluate", "report", "watch --video a.gif"])
def test_a_driver_gets_no_module_or_file(tmp_path, refused, trap, command):
    driver, (name, *options) = racer.load(PENDULUM), command.split()
    replace(driver, env="trap:Pendulum-v1").save(tmp_path / "a")
    assert "import the Python code 'trap:Pendulum-v1'" in refused(name, "a", *options) and not trap.exists()
    (secret := tmp_path / "secret.xml").write_text("<params/>")
    replace(driver, env="sim_bridge/TorcsStop-v0", env_arguments={"setup": str(secret)}).save(tmp_path / "b")
    assert f"read '{secret}'" in refused(name, "b", *options)
    replace(driver, env_arguments={"xml_file": str(secret)}).save(tmp_path / "c")
    assert "the arguments xml_file" in refused(name, "c", *options)


@pytest.mark.parametrize(
    "member",
    ["config.toml", "history.jsonl", "checkpoint.safetensors", ".lock", "best", "tensorboard", "tensorboard/events"],
)
def test_a_link_in_a_run_is_not_followed(tmp_path, refused, member):
    link, mine = their_run(tmp_path / "run") / member, their_run(tmp_path / "mine")
    link.parent.mkdir(exist_ok=True)
    shutil.rmtree(link) if link.is_dir() else link.unlink(missing_ok=True)
    link.symlink_to(mine / member)
    before = contents(mine)
    assert f"to '{mine / member}'" in refused("train", "--resume", "run", "--steps", 8) and contents(mine) == before
    if member in ("config.toml", "history.jsonl"):
        assert "follow the link" in refused("report", "run") and not (tmp_path / "report.html").exists()


def test_a_pipe_in_a_run_is_refused_and_not_waited_for(tmp_path, refused):
    (history := their_run(tmp_path / "run") / "history.jsonl").unlink()
    os.mkfifo(history)
    assert "a pipe" in refused("train", "--resume", "run") and "no recording" in refused("replay", history)


@pytest.mark.parametrize("plant", [os.symlink, os.link])
def test_a_link_at_the_scratch_name_is_not_written_through(tmp_path, plant):
    (victim := tmp_path / "thesis").write_text("mine")
    plant(victim, tmp_path / ".out.partial.txt")
    write_text(tmp_path / "out.txt", "new")
    assert (victim.read_text(), (tmp_path / "out.txt").read_text()) == ("mine", "new")


def test_a_sweep_folder_chooses_nothing(tmp_path, refused, trap):
    folder = shutil.copytree(SAMPLES / "sweep-1", tmp_path / "sweep")
    plan = json.loads((folder / "sweep.json").read_text())
    (folder / "sweep.json").write_text(json.dumps(plan | {"search": ["net.norm=none,layer"]}))
    (folder / "trial-0.json").write_text('{"env": "trap:Pendulum-v1"}')
    assert "outside --search" in refused(*SWEEP, "--search", "net.norm=none,layer", "--trials", 1)
    (folder / "sweep.json").write_text(json.dumps(plan))
    (folder / "Pendulum-v1_fast_0.json").unlink()
    shutil.rmtree(folder / PENDULUM.name)
    their_run(folder / PENDULUM.name, PENDULUM, env="trap:Pendulum-v1")
    assert "import the Python code 'trap:Pendulum-v1'" in refused(*SWEEP) and not trap.exists()


def test_a_files_text_does_not_command_the_terminal(tmp_path, refused):
    (tmp_path / "c.toml").write_text('env = "\\u001b]0;title\\u0007"')
    message = refused("train", "--config", "c.toml")
    assert "\x1b" not in message and r"\x1b]0;title" in message


@pytest.mark.parametrize("place", ["weights", "settings"])
def test_one_changed_bit_is_caught(tmp_path, place):
    save_tree(file := tmp_path / "file", "driver", {"fuel": 44, "weights": np.ones(100, np.float32)})
    content = bytearray(file.read_bytes())
    content[-8 if place == "weights" else content.index(b"44")] ^= 1
    file.write_bytes(content)
    with pytest.raises(racer.RacerError, match="does not match its checksum"):
        load_tree(file, "driver")


def test_export_turns_off_telemetry_before_onnxruntime_loads(tmp_path):
    script = """
import os, sys
from racer.cli import main
sys.addaudithook(lambda event, details: event == "import" and details[0] == "onnxruntime"
    and print("switch", os.environ.get("ORT_DISABLE_TELEMETRY")))
main(["export", sys.argv[1], "--out", "a.onnx"])
"""
    environment = {name: text for name, text in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert "switch 1" in subprocess.check_output([sys.executable, "-c", script, PENDULUM], env=environment, text=True)
