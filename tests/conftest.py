import compileall
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("DISPLAY", None)  # no test opens a window on the user's screen
pytest.register_assert_rewrite("helpers")
for package in ("racer", "sim_bridge"):  # or, under PYTHONDONTWRITEBYTECODE, every subprocess would compile them
    compileall.compile_dir(Path(__file__).parents[1] / package, quiet=2)

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")


LONG_FILES = ["runs", "one_pilot", "scale", "watching", "packaging", "series", "dashboard", "own_drivers", "learning"]


def pytest_collection_modifyitems(items):
    """The long files go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONG_FILES)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")  # shared
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def refused(capsys, tmp_path, monkeypatch):
    """Runs a command that must fail cleanly, and gives its message."""
    from racer.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(word) for word in arguments])
        assert stopped.value.code not in (0, None)
        return capsys.readouterr().err

    return run


@pytest.fixture
def display(tmp_path):
    from helpers import background

    from sim_bridge.torcs.view import View, start_screen

    screen, name = start_screen(View(320, 240))
    with background("xdotool", "sleep", 600, env={"DISPLAY": name}):  # a client that keeps the screen open
        yield {**os.environ, "DISPLAY": name, "HOME": str(tmp_path)}
    screen.terminate()
    screen.wait()
