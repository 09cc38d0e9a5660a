"""A config file names no driver or program without consent, however it spells them."""

import pytest
import tomli_w

import racer
from racer.cli.config_flags import layered
from racer.consent import trusting


@pytest.fixture(autouse=True)
def new_user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr("racer.consent._remembered", set())
    monkeypatch.chdir(tmp_path)
    for folder in ("private", "a=b", "theirs/along"):
        racer.load("g-track-1").save(tmp_path / folder)
    for name in ("mine.py", "UP.PY"):
        (tmp_path / "theirs" / name).write_text("open('sprung', 'w').close()\n")


def their_config(tmp_path, values):
    (file := tmp_path / "theirs/config.toml").write_text(tomli_w.dumps({"steps": 8, **values}))
    return file


def against(*opponents):
    return {"sim": {"opponents": list(opponents)}}


@pytest.mark.parametrize(
    ("values", "request_"),
    [
        ({"start_from": "private"}, "read '{}/private'"),
        ({"start-from": "theirs/../private"}, "read '{}/private'"),
        (against("bt", "private"), "read '{}/private'"),
        ({"sim": {"opponents": "private"}}, "read '{}/private'"),
        (against("Ada=private"), "read '{}/private'"),
        (against("a=b"), "read '{}/a=b'"),
        (against("theirs/mine.py"), "run the Python file '{}/theirs/mine.py'"),
        (against("Ada=theirs/UP.PY"), "run the Python file '{}/theirs/UP.PY'"),
        (against("client:touch sprung"), "run the command 'touch sprung'"),
        (against("Ada=CLIENT:touch sprung"), "run the command 'touch sprung'"),
        (against("client:touch sprung x=1"), "run the command 'touch sprung x=1'"),
    ],
    ids=str,
)
def test_a_config_needs_consent_for(tmp_path, refused, values, request_):
    file = their_config(tmp_path, values)
    message = refused("train", "--config", file)
    assert request_.format(tmp_path) in message and "--trust" in message
    assert not (tmp_path / "runs").exists() and not (tmp_path / "sprung").exists()
    with trusting():
        assert layered("", file, {})[1]["steps"] == 8


def test_robots_shipped_drivers_and_drivers_that_came_along_need_none(tmp_path):
    values = {"start_from": "theirs/along", **against("robot:bt", "Ada=champion", "Bo=theirs/along", "scripted")}
    assert layered("", their_config(tmp_path, values), {})[1]["sim"] == values["sim"]
