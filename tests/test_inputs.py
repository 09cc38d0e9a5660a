"""No output replaces a file that its command reads."""

import shlex

import pytest

import racer
from racer.cli import main

DRIVER = """import json, pathlib, params
WEIGHTS = json.loads((pathlib.Path(__file__).parent / "weights.json").read_text())
def drive(state):
    return {"accel": params.ACCEL}
"""
FILES = {"mine.py": DRIVER, "params.py": "ACCEL = 1\n", "weights.json": "[]", "start.sh": "", "paint.gif": "GIF89a"}


@pytest.fixture
def files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "twin.py").hardlink_to(tmp_path / "mine.py")
    yield
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize(
    "command",
    [
        "evaluate mine.py --record mine.py",
        "evaluate mine.py --record twin.py",
        "evaluate scripted --opponents team=mine.py --record ./mine.py",
        "evaluate 'client:python mine.py {port}' --record mine.py",
        "evaluate 'client:python -V --weights=weights.json {port}' --record weights.json",
        "evaluate scripted --connect 3001 --launch 'sh start.sh' --record start.sh",
        "evaluate mine.py --no-robots --record params.py",
        "evaluate mine.py --no-robots --record weights.json",
        "report scripted --opponents mine.py --out mine.py",
        "report scripted --laps 1 --against mine.py --out params.py",
        "watch mine.py --video a.mp4 --record mine.py",
        "watch scripted --livery paint.gif --video paint.gif",
        "watch scripted --video a.mp4 --record a.mp4",
        "serve --port 0 --opponents mine.py --record mine.py",
        "serve --port 0 --opponents mine.py --record params.py",
    ],
)
def test_an_input_is_never_an_output(refused, files, command):
    assert "uses that file already" in refused(*shlex.split(command))


def test_python_calls_keep_the_rule(files, tmp_path):
    with pytest.raises(racer.RacerError, match="uses that file already"):
        racer.report("scripted", opponents={"team": tmp_path / "mine.py"}, out=tmp_path / "weights.json")


def test_an_earlier_output_is_replaced(tmp_path):
    (file := tmp_path / "race.rec").write_text("earlier")
    main(["evaluate", "robot:bt", "--laps", "1", "--no-robots", "--record", str(file)])
    assert racer.evaluate(file, robots=False)[0]["finished"]
