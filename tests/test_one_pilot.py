"""A saved driver drives the same wherever it drives: in a race, in its environment, as an opponent and exported."""

import re
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from helpers import serving, slow

import racer
from racer.cli import main
from racer.drivers.shipped import shipped_names
from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.driving.aids import SHIFT_SPEEDS
from sim_bridge.task.driving.interface import NO_AIDS

QUICK = ("eroad", "champion")
SHIPPED = [name if name in QUICK else slow(name) for name in shipped_names() if name != "camera"]
# An agent that stays on the grid for as long as it takes.
PARKED = NO_AIDS | {
    "end_backwards": False,
    "track_limit": np.inf,
    "stall_time": np.inf,
    "time_limit": np.inf,
    "damage_limit": np.inf,
    "end_on_foul": False,
}


def parked(state):
    """As that agent."""
    return {"accel": 1} if state.counting_down else {"brake": 1, "gear": 1 + SHIFT_SPEEDS.searchsorted(state.speed_x)}


def first_lap(driver, **race):
    return racer.evaluate(driver, track=driver.tracks[0], laps=1, robots=False, **race)[0]["laps"][0]["time"]


def first_lap_in_its_environment(driver):
    with closing(driver.make_env()) as env:
        observation, info = env.reset(seed=0)
        while not info["lap_time"]:
            observation, _, terminated, truncated, info = env.step(driver.act(observation, info["seconds"] == 0))
            assert not (terminated or truncated), info
    return round(info["lap_time"], 3)


def first_laps_as_an_opponent(driver, races=2, control_period=0.1):
    settings = {"track": driver.tracks[0], "car": driver.car, "opponents": [driver], "grid": 2, **PARKED}
    with closing(gymnasium.make_vec("sim_bridge/Torcs-v0", races, control_period=control_period, **settings)) as env:
        env.reset(seed=0)
        engine = env.engines.members[0].engine
        while not engine.telemetry_of(0).laps.all():
            info = env.step(np.tile([0, -1], (races, 1)))[-1]
            assert not info["ending"].any() and info["seconds"].max() < 600, info
        return engine.telemetry_of(0).last_lap_time.round(3).tolist()


def first_lap_exported(driver, folder):
    driver.save(folder)
    main(["export", str(folder), "--out", str(file := folder / "entry.py")])
    with serving("--track", driver.tracks[0], "--car", driver.car, "--laps", 1, "--timeout-ms", 0) as (_, (port,)):
        done = subprocess.run([sys.executable, "-I", file, "--port", str(port)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return float(re.search(r"lap 1: ([\d.]+)", done.stdout)[1])


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_driver_has_one_lap_time(name, tmp_path):
    driver = racer.load(name)
    alone = first_lap(driver)
    assert first_lap_in_its_environment(driver.on(driver.tracks[0])) == alone
    assert first_laps_as_an_opponent(driver) == [first_lap(driver, opponents=[parked])] * 2
    if not driver.goes_anywhere:
        assert first_lap_exported(driver, tmp_path) == alone


def careless(name):
    """Deciding only once a second, it spins."""
    driver = racer.load(name)
    return replace(driver, interface=replace(driver.interface, control_period=1.0))


def test_races_opponents_and_exports_agree_through_a_spin_and_its_recovery(tmp_path):
    driver = careless("g-track-1")
    (race,) = racer.evaluate(driver, laps=1, robots=False)
    kinds = [event["kind"] for event in race["events"]]
    assert "spin" in kinds and race["recoveries"] == kinds.count("recovery") > 0
    assert first_lap_exported(driver, tmp_path) == race["laps"][0]["time"]
    # The agent's control period is nothing to an opponent.
    assert first_laps_as_an_opponent(driver, control_period=0.26) == [first_lap(driver, opponents=[parked])] * 2


@pytest.mark.parametrize(
    ("name", "across", "recovering"), [("champion", 2.0, False), ("champion", 2.2, True), ("corkscrew", 2.0, True)]
)
def test_the_recovery_lets_racecraft_finish_a_pass_on_the_verge(name, across, recovering):
    (pilot,) = LocalRunner([entrant_of(name)], "corkscrew", RaceSettings(1)).pilots
    state = Telemetry(Telemetry.blank(1).data[0])
    state.tick[...], state.lap_time[...], state.from_start[...] = 0.02, 6, 180
    state.speed_x[...], state.track_pos[...], state.gear[...] = 180, across, 4
    pilot(state)
    assert [mishap.cause for mishap in pilot.mishaps] == ["off the road"] * recovering


@pytest.mark.slow
def test_an_opponent_has_its_own_fuel_and_starts_each_race_afresh():
    driver = replace(careless("g-track-1"), fuel=20.0)
    record = LocalRunner([entrant_of(driver), entrant_of(parked)], "g-track-1", RaceSettings(1)).run()
    raced = Telemetry(record.followed.states)
    with closing(gymnasium.make_vec("sim_bridge/Torcs-v0", 1, opponents=[driver], grid=2, **PARKED)) as env:
        for steps in (173, 200):
            env.reset()
            for _ in range(steps):
                env.step(np.array([[0, -1]]))
        now = env.engines.members[0].engine.telemetry_of(0)
    (tick,) = np.flatnonzero((raced.lap_time == np.float32(now.lap_time)) & (raced.laps == 0))
    assert (raced.raced[tick], raced.fuel[tick]) == (np.float32(now.raced), np.float32(now.fuel)) and now.fuel < 20


def test_the_file_lists_the_stages_and_the_limits(tmp_path):
    cautious = replace(racer.load("forza"), stages=("caution", "recover", "policy"), damage_limit=7.0)
    cautious.save(tmp_path)
    driver = racer.load(tmp_path)
    stages = [
        type(stage).__name__ for stage in LocalRunner([entrant_of(driver)], "forza", RaceSettings(1)).pilots[0].stages
    ]
    assert stages == ["CautionStage", "RecoverStage", "PolicyStage"]
    with closing(driver.make_env()) as env:
        assert env.unwrapped.episode.damage_limit == 7
    with pytest.raises(racer.RacerError, match="list of stages"):
        replace(driver, stages=("policy", "recover"))
