import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT


def build_wheel(folder, **environment):
    source = folder / "source"
    source.mkdir()
    # From what a Docker build is given, so that a new file cannot be forgotten there.
    for name in (line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
        else:
            shutil.copy(ROOT / name, source)
    command = [
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--outdir",
        folder,
        source,  # the wheel comes from the sdist
    ]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_wheel_trains_and_evaluates_from_another_folder(tmp_path):
    built = build_wheel(tmp_path, RACER_STRICT_BUILD="1")
    assert built.returncode == 0, built.stdout + built.stderr
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = """
import json, racer, sim_bridge.torcs.install as install
run = racer.train(steps=256, start_from="g-track-1", loop={"trial_laps": 1})
result = racer.evaluate(run.folder, laps=1, robots=False)[0]
print(json.dumps([racer.__file__, str(install.find_module()), result["finished"]]))
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    *paths, finished = json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    )
    assert finished and all(path.startswith(str(tmp_path / "site")) for path in paths)


@pytest.mark.slow
def test_it_builds_without_a_compiler(tmp_path):
    assert build_wheel(tmp_path, CC="/no/compiler", RACER_STRICT_BUILD="0").returncode == 0
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert "racer/models/allrounder/driver.safetensors" in names and not any(name.endswith(".so") for name in names)
