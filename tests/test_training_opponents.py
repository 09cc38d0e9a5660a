"""Any DRIVER is an opponent in training, or is refused with the reason."""

import pytest
from helpers import ROOT, TINY

import racer
from racer.config.presets import WITH_ROBOTS
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder
from sim_bridge.settings import merged

SHORT = merged(TINY, {"steps": 16, "episode": {"time_limit": 2}, "loop": {"cars": 2, "trial_variants": 0}})


def test_robots_drivers_and_files_by_name_train_and_resume(tmp_path):
    mine = ROOT / "examples/mine.py"
    opponents = {"Ada": "robot:bt", "Bo": "champion", "Cy": mine, "Di": "scripted"}
    run = racer.train(opponents=opponents, track="dirt-5", out=tmp_path, **SHORT)
    assert RunFolder(run.folder).config().sim.opponents == ("Ada=robot:bt", "Bo=champion", f"Cy={mine}", "Di=scripted")
    assert racer.resume(run.folder, steps=16).steps == 32


@pytest.mark.parametrize(
    ("opponent", "cars"),
    [("bt", WITH_ROBOTS["loop"]["cars"]), ("Ada=robot:bt", WITH_ROBOTS["loop"]["cars"]), ("bt=champion", 64)],
)
def test_robots_race_in_a_batch_with_their_own_tuning(opponent, cars):
    config = build_config("fast", {"sim": {"opponents": opponent}})
    assert config.loop.cars == cars and not config.sim.over_udp


@pytest.mark.parametrize(
    ("opponent", "reason"),
    [
        (lambda: racer.load("champion"), "champion is a Driver object, but a run stores its opponents by name"),
        (lambda: lambda state: {}, "Put a pilot in a FILE.py"),
        (lambda: "client:true", "client"),
    ],
)
def test_the_rest_are_refused_with_the_reason(tmp_path, opponent, reason):
    with pytest.raises(racer.RacerError, match=reason):
        racer.train(opponents=[opponent()], out=tmp_path / "run", **SHORT)
    assert not (tmp_path / "run").exists()
