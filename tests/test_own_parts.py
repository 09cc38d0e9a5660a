"""A part named MODULE:NAME comes from the file that the user means, as it is today."""

import os
import subprocess
import sys

import pytest

from sim_bridge import RacerError, plugins
from sim_bridge.plugins import refresh_parts, resolve


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(plugins, "_folders_added", [])
    yield
    plugins._forget_modules()


def rewrite(file, text):
    before = file.stat()
    file.write_text(text)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_edit_counts_from_the_next_call_and_stale_bytecode_never(tmp_path):
    (tmp_path / "tuned.py").write_text("from tuned_gains import GAIN")
    (gains := tmp_path / "tuned_gains.py").write_text("GAIN = 1")
    subprocess.run([sys.executable, "-m", "compileall", "-q", gains], check=True)
    rewrite(gains, "GAIN = 2")
    assert resolve("tuned:GAIN", "reward") == 2
    rewrite(gains, "GAIN = 3")
    assert resolve("tuned:GAIN", "reward") == 2  # within a run
    refresh_parts()
    assert resolve("tuned:GAIN", "reward") == 3 and not list(tmp_path.glob("__pycache__/tuned.*"))


def test_a_module_that_has_not_changed_is_not_run_again(tmp_path):
    (tmp_path / "steady.py").write_text("class Net: pass")
    first = resolve("steady:Net", "network")
    refresh_parts()
    assert resolve("steady:Net", "network") is first


def test_each_folder_has_its_own_module_of_a_name(tmp_path, monkeypatch):
    for gain in (1, 2, 1):
        (folder := tmp_path / str(gain)).mkdir(exist_ok=True)
        (folder / "twin.py").write_text(f"GAIN = {gain}")
        monkeypatch.chdir(folder)
        assert resolve("twin:GAIN", "reward") == gain


@pytest.mark.parametrize("name", ["profile:reward", "statistics:mean", "time:sleep", "numpy:mean"])
def test_a_file_that_a_library_would_hide_is_named(tmp_path, name):
    module, part = name.split(":")
    (tmp_path / f"{module}.py").write_text(f"def {part}(step): return 0")
    with pytest.raises(RacerError, match=rf"would not come from {module}\.py.*Rename"):
        resolve(name, "reward")


def test_a_file_still_hides_no_library(tmp_path):
    (tmp_path / "colorsys.py").write_text("raise SystemExit")
    assert resolve("colorsys:ONE_THIRD", "reward") == 1 / 3
