"""The Colab notebook's cells, in a real kernel, which installs the project into an environment of its own."""

import base64
import os
import re
import site
import subprocess
import venv

import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

NOTEBOOK = ROOT / "examples/colab.ipynb"
PROJECT = ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "racer", "sim_bridge", "models")


@pytest.fixture
def run_notebook(tmp_path, monkeypatch):
    """The new environment borrows our libraries, so that pip needs no network."""
    venv.create(home := tmp_path / "environment")
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    (kernel := tmp_path / "kernels/own").mkdir(parents=True)
    (kernel / "kernel.json").write_text(
        f'{{"argv": ["{home}/bin/python", "-m", "ipykernel", "-f", "{{connection_file}}"], "display_name": "own"}}'
    )
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for name, value in {"JUPYTER_PATH": tmp_path, "PIP_NO_INDEX": 1, "PIP_NO_BUILD_ISOLATION": 0}.items():
        monkeypatch.setenv(name, str(value))  # pip reads the last one the other way round

    def run(**fields):
        notebook = nbformat.read(NOTEBOOK, 4)
        cells = {cell.id: cell for cell in notebook.cells}
        cells["form"].source += "".join(f"\n{name} = {value!r}" for name, value in fields.items())
        NotebookClient(notebook, kernel_name="own").execute(cwd=os.fspath(tmp_path))
        return cells

    return run


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def test_it_is_a_valid_notebook_without_outputs():
    nbformat.validate(notebook := nbformat.read(NOTEBOOK, 4))
    assert not any(cell.get("outputs") for cell in notebook.cells)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_it_installs_trains_plots_films_and_exports(run_notebook, tmp_path):
    archive = tmp_path / "my project (1).zip"
    subprocess.run(["git", "archive", "--prefix=project/", "-o", archive, "HEAD", *PROJECT], cwd=ROOT, check=True)
    cells = run_notebook(SOURCE=archive.name, MINUTES=1)
    assert list(tmp_path.glob("environment/lib/*/site-packages/sim_bridge/native/scr_server*.so"))
    assert "Trained" in printed(cells["train"])
    assert "image/png" in cells["plot"].outputs[-1].data
    shown = re.search(r"data:video/mp4;base64,([^\"]+)", cells["video"].outputs[-1].data["text/html"])
    assert base64.b64decode(shown[1]) == next(tmp_path.glob("runs/*/lap.mp4")).read_bytes()
    assert re.search(r"\b[3-5]\d\.\d{3}\b", printed(cells["export"])), "entry.py sets a lap"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["", "torcs-racer"])
def test_a_source_that_does_not_exist_is_not_sought_on_pypi(run_notebook, source):
    with pytest.raises(CellExecutionError, match=f"SOURCE is '{source}', which is no folder"):
        run_notebook(SOURCE=source)
