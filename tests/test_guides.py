"""The commands of the tutorial and the guides work, as they are written and in their order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
INSTALLING = ("./run doctor", ". .venv/bin/activate")  # the tests run in an installed copy


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("page", "outputs"),
    [
        ("tutorial", ["runs/first/best/driver.safetensors", "report.html", "lap.mp4", "driver.py"]),
        ("league", ["entry.py", "entry.mp4"]),
        ("seasons", ["runs/season/index.html", "final.mp4"]),
        ("research", ["both.html", "runs/sliding/summary.csv", "runs/sliding/curves.svg"]),
    ],
)
def test_a_pages_commands_make_what_it_promises(page, outputs, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.DOTALL)
    script = "\n".join(line for line in "".join(blocks).splitlines() if line not in INSTALLING)
    script = script.replace("./run ", "racer ")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all((tmp_path / name).stat().st_size > 100 for name in outputs)
