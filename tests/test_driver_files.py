"""A user's FILE.py is a program of its own: its modules, arguments and folder reach nobody else."""

import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, run_racer

import racer
from sim_bridge.pilots.own import pilot_from_file
from sim_bridge.scr.telemetry import ACCEL, COLUMN_COUNT, Telemetry

STATE = Telemetry(np.zeros(COLUMN_COUNT))
BY_PARAMS = "import params\ndef drive(state): return {'accel': params.GAS}"


def write(folder, **files):
    """A double underscore within a name is a slash. Gives mine.py."""
    for name, text in files.items():
        file = folder / (name.replace("__", "/") + ".py")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return folder / "mine.py"


def accel(*files):
    """Of each file's second tick, with all of them in one race."""
    pilots = [pilot_from_file(file, "mine") for file in files]
    for pilot in pilots:
        pilot(STATE)
    found = []
    for pilot in pilots:
        with pilot.started():
            found.append(pilot(STATE)[ACCEL])
    return found


def test_two_drivers_race_by_their_own_params_and_leave_no_bytecode(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    code = (
        "import params\ndef drive(s):\n"
        "    return {'steer': 3 * s.angle - 0.4 * s.track_pos, 'accel': (params.SPEED - s.speed_x) / 10, 'gear': 2}"
    )
    fast, slow = (write(tmp_path / str(speed), mine=code, params=f"SPEED = {speed}") for speed in (90, 60))
    (result,) = racer.evaluate(fast, opponents=[slow], track="e-track-5", laps=1, robots=False)
    quick, late = (row["laps"][0]["time"] for row in result["standings"])
    assert late / quick == pytest.approx(90 / 60, rel=0.15)
    assert "params" not in sys.modules and not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("code", "module"),
    [
        (BY_PARAMS, "params"),
        ("def drive(state):\n    from params import GAS\n    return {'accel': GAS}", "params"),
        (BY_PARAMS.replace("params", "profile"), "profile"),
        (BY_PARAMS.replace("params", "json"), "json"),
        (BY_PARAMS.replace("params", "gymnasium"), "gymnasium"),
        (BY_PARAMS.replace("params", "racer"), "racer"),
        (BY_PARAMS.replace("params", "kit.params"), "kit__params"),
        (BY_PARAMS.replace("import params", "from kit.deep import params"), "kit__deep__params"),
        (BY_PARAMS.replace("import params", "import importlib; params = importlib.import_module('code')"), "code"),
        (BY_PARAMS.replace("import params", "import importlib, params; importlib.reload(params)"), "params"),
        ("import sys; sys.path.append(sys.path[0] + '/lib')\n" + BY_PARAMS, "lib__params"),
        ("import sys; sys.path = [sys.path[0] + '/lib'] + sys.path\n" + BY_PARAMS, "lib__params"),
        (
            "from concurrent.futures import ThreadPoolExecutor\ndef gas():\n    import params\n    return params.GAS\n"
            "def drive(state):\n    with ThreadPoolExecutor() as pool: return {'accel': pool.submit(gas).result()}",
            "params",
        ),
    ],
)
def test_a_sibling_is_the_drivers_own_however_it_is_named_and_imported(tmp_path, code, module):
    files = [write(tmp_path / str(gas), mine=code, **{module: f"GAS = {gas}"}) for gas in (0.25, 0.5)]
    path, modules = list(sys.path), dict(sys.modules)
    assert accel(*files) == [0.25, 0.5]
    assert sys.path == path and all(sys.modules[name] is old for name, old in modules.items())
    assert not [name for name, new in list(sys.modules.items()) if str(tmp_path) in str(vars(new).get("__file__"))]


def test_each_car_has_its_own_copy_of_a_package_with_a_librarys_name(tmp_path):
    mine = write(
        tmp_path,
        mine="import email.counter\ndef drive(state): return {'accel': email.counter.tick()}",
        email__counter="from . import memory\nfrom email.memory import seen\n"
        "def tick():\n    seen.append(1)\n    return len(memory.seen) / 10",
        email__memory="seen = []",
    )
    (tmp_path / "email/__init__.py").touch()
    assert accel(mine, mine, mine) == [0.2] * 3


def test_libraries_never_get_a_drivers_modules(tmp_path, monkeypatch):
    write(
        tmp_path / "site",
        library="def ask():\n    import params, colorsys\n    try:\n        import optional\n    except ImportError:\n"
        "        return params.GAS + colorsys.ONE_THIRD",
        params="GAS = 0.25",
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    code = "import params, colorsys, library\ndef drive(state): return {'accel': library.ask() + params.GAS}"
    mine = write(tmp_path / "driver", mine=code, params="GAS = 0.125", colorsys="", optional="")
    try:
        assert accel(mine) == [pytest.approx(0.25 + 1 / 3 + 0.125)]
    finally:
        for name in ("library", "params"):
            sys.modules.pop(name, None)


@pytest.mark.parametrize("place", ["", "/site"])
def test_what_pip_installed_beside_a_driver_is_loaded_once(tmp_path, monkeypatch, place):
    code = f"import sys; sys.path.append(sys.path[0] + {place!r})\nimport heavy\nheavy.runs += 1\n"
    mine = write(tmp_path, mine=code + "def drive(state): return {'accel': heavy.runs / 8}")
    write(site := Path(f"{tmp_path}{place}"), heavy="runs = 0")
    (site / "heavy-1.dist-info").mkdir()
    (site / "heavy-1.dist-info/RECORD").write_text("heavy.py,,\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    try:
        assert accel(mine, mine) == [0.25, 0.25]
    finally:
        sys.modules.pop("heavy", None)


def test_a_folder_of_data_or_the_file_itself_does_not_hide_a_library(tmp_path):
    (tmp_path / "json").mkdir()
    write(tmp_path, random="import json, random\ndef drive(s): return {'accel': random.choice(json.loads('[0.5]'))}")
    assert accel(tmp_path / "random.py") == [0.5]


def test_a_file_rewritten_within_a_second_races_with_its_new_code(tmp_path):
    mine = write(tmp_path, mine=BY_PARAMS.replace("GAS", "GAS * 1"), params="GAS = 0.1")
    subprocess.run([sys.executable, "-m", "compileall", "-q", tmp_path], check=True)
    for name, old, new, expected in (("params.py", "0.1", "0.2", 0.2), ("mine.py", "* 1", "* 2", 0.4)):
        before = (file := tmp_path / name).stat()
        file.write_text(file.read_text().replace(old, new))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert accel(mine) == [expected]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("UP.PY", "word = 'é'".encode()),
        ("bom.py", "word = 'é'\r\n".encode("utf-8-sig")),
        ("old.Py", "# coding: latin-1\nword = 'é'".encode("latin-1")),
    ],
)
def test_a_file_is_read_as_python_reads_it(tmp_path, name, source):
    (tmp_path / name).write_bytes(source + b"\ndef drive(state): return {'accel': (word == chr(233)) / 2}")
    assert accel(tmp_path / name) == [0.5]


@pytest.mark.parametrize("module", ["model", "profile"])
def test_a_script_loads_what_it_pickled_when_python_ran_it(tmp_path, monkeypatch, module):
    code = """
from __future__ import annotations
import argparse, dataclasses, pickle

@dataclasses.dataclass
class Gains:
    gas: float

parser = argparse.ArgumentParser()
parser.add_argument("--scale", type=float, default=1)
scale = parser.parse_args().scale

def drive(state):
    with open("gains.pickle", "rb") as file:
        gains, table = pickle.load(file)
    return {"accel": scale * pickle.loads(pickle.dumps(gains)).gas * table.gas()}

if __name__ == "__main__":
    import model
    with open("gains.pickle", "wb") as file:
        pickle.dump((Gains(0.5), model.Table()), file)
"""
    table = "class Table:\n    def gas(self): return 0.25"
    mine = write(tmp_path / "driver", mine=code.replace("model", module), **{module: table})
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, mine], check=True)
    monkeypatch.setattr(sys, "argv", ["racer", "evaluate", "--laps", "1"])
    assert accel(mine) == [0.125]
    monkeypatch.setitem(sys.modules, module, callers := types.ModuleType(module))
    assert accel(mine) == [0.125] and sys.modules[module] is callers and sys.argv[1] == "evaluate"
    with pytest.raises(AttributeError):
        pickle.loads((tmp_path / "gains.pickle").read_bytes())


def test_a_files_folder_signals_and_open_files_are_its_own(tmp_path, monkeypatch):
    code = """
import atexit, logging, os, signal
os.chdir(os.path.dirname(__file__))
signal.signal(signal.SIGINT, signal.SIG_IGN)
log = open("log.txt", "w")
logging.getLogger("laps").addHandler(logging.FileHandler("laps.log"))
atexit.register(lambda: log.write("end"))
def drive(state):
    log.write("tick ")
    return {"accel": float(open("gas.txt").read())}
"""
    files = [write(tmp_path / gas, mine=code) for gas in ("0.25", "0.5")]
    for file in files:
        file.with_name("gas.txt").write_text(file.parent.name)
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGINT)
    assert accel(*files) == [0.25, 0.5]
    assert Path.cwd() == tmp_path and signal.getsignal(signal.SIGINT) is handler
    assert files[0].with_name("log.txt").read_text() == "tick tick end" and not logging.getLogger("laps").handlers


def test_a_file_that_rewraps_its_output_leaves_ours_open(tmp_path):
    start = "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8')\nprint('hello')\n"
    mine = write(tmp_path, mine=start + (ROOT / "examples/mine.py").read_text())
    done = run_racer("evaluate", mine, "--track", "e-track-5", "g-track-1", "--laps", 1, "--no-robots", "--json")
    assert done.stderr.count("hello") >= 2 and json.loads(done.stdout.splitlines()[-1])["driver"] == "mine"


def test_races_in_several_threads_keep_their_drivers_apart(tmp_path):
    code = "import time\ndef drive(state):\n    time.sleep(0.001)\n    import params\n    return {'accel': params.GAS}"
    shares, stdout = [share / 16 for share in range(16)], sys.stdout
    files = [write(tmp_path / str(gas), mine=code, params=f"GAS = {gas}") for gas in shares]
    with ThreadPoolExecutor(4) as pool:
        assert [found for (found,) in pool.map(accel, files)] == shares
    assert sys.stdout is stdout


def test_a_driver_in_our_clone_shares_our_packages(tmp_path, monkeypatch):
    monkeypatch.setattr("sim_bridge.sources._OUR_ROOT", tmp_path)
    code = "import sim_bridge\ndef drive(state): return {'accel': isinstance(state, sim_bridge.Telemetry)}"
    assert accel(write(tmp_path, mine=code, sim_bridge="raise ImportError")) == [1]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("open('beside.py')", "beside.py lies beside mine.py.*Path\\(__file__\\)"),
        ("import beside", '(?s)mine.py", line 1.*beside.py", line 1.*ZeroDivisionError'),
        ("import racer; racer.evaluate(__file__, robots=False)", "starts a race as soon as it is run"),
    ],
)
def test_a_file_that_cannot_start_is_told_why(tmp_path, code, expected):
    with pytest.raises(racer.RacerError, match=expected) as failure:
        pilot_from_file(write(tmp_path, mine=code, beside="1 / 0"), "mine-2")
    assert "mine-2" in str(failure.value) and "sim_bridge" not in str(failure.value)
