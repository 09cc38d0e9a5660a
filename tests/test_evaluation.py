"""What `evaluate` says beyond lap times, and late replies."""

import json

import numpy as np
import pytest

import racer
from racer.cli import main
from racer.cli.results import print_summaries
from racer.racing.baseline import best_robot
from racer.racing.entrants import entrant_of
from racer.racing.evaluation import race_summary
from racer.racing.pilot import ScriptedPilot
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.recording import Recording
from racer.records.style import DrivingStyle
from sim_bridge.scr.telemetry import STEER, Telemetry, make_controls
from sim_bridge.torcs.catalog import find_track


class Straying(ScriptedPilot):
    """The scripted driver, made to think that the middle of the road is elsewhere for a stretch."""

    def __init__(self, start, end, offset):
        super().__init__(track_limit=10)
        self.start, self.end, self.offset = start, end, offset

    def drive(self, state, afresh):
        state = state.copy()
        if self.start < state.from_start < self.end:
            state.track_pos[...] -= self.offset
            state.ranges[...] = 20
        return super().drive(state, afresh)


@pytest.mark.parametrize(
    ("start", "end", "offset", "cause", "side"), [(300, 480, 1.5, "cut corner", "left"), (20, 250, -4, "wall", "right")]
)
def test_a_void_lap_has_its_cause_and_place(start, end, offset, cause, side, capsys):
    runner = LocalRunner([entrant_of("scripted")], "g-track-1", RaceSettings(1))
    runner.pilots[0] = Straying(start, end, offset)
    summary = race_summary(runner, runner.run())
    (lap,) = summary["laps"]
    assert not lap["valid"] and (lap["foul"]["cause"], lap["foul"]["side"]) == (cause, side)
    assert start < lap["foul"]["from_start"] < end and 0.01 < summary["off_road_share"] < 0.5
    print_summaries([summary])
    assert f"Lap 1 is void: {cause} on the {side} at {lap['foul']['from_start']:.0f} m." in capsys.readouterr().out


def test_style_counts_turning_points_and_time_off_the_road_while_racing():
    style, state = DrivingStyle(laps=1), Telemetry(Telemetry.blank(1).data[0])
    state.tick[...] = 0.1
    # Turning points at 0.3, -0.2 and 0.1. The wobbles of 0.04 are none, nor is the first move.
    for tick, steer in enumerate([0, 0.2, 0.16, 0.3, 0.27, 0.24, -0.2, -0.16, 0.1, 0.0]):
        state.track_pos[...] = -1.1 if tick < 3 else 1.0
        style(state, make_controls(steer=steer))
    state.laps[...], state.track_pos[...] = 1, 5
    style(state, make_controls(steer=1))
    assert (style.steering_reversals, style.off_road_share) == (3.0, 0.3)


def test_late_replies_keep_the_previous_controls_follow_the_seed_and_replay(tmp_path, capsys):
    race = ["--laps", "1", "--late-replies", "0.2", "--seed", "4", "--no-robots", "--json"]
    main(["evaluate", "scripted", *race, "--record", str(tmp_path / "late.rec")])
    summary, recording = json.loads(capsys.readouterr().out), Recording.read(tmp_path / "late.rec")
    steering = recording.controls["0"][100:, STEER]
    assert np.mean(np.diff(steering) == 0) == pytest.approx(0.2, abs=0.03)
    assert summary["missed_replies"] / summary["ticks"] == pytest.approx(0.2, abs=0.03)
    assert recording.replay([])[0].best_lap == summary["best_lap"]
    same, other = (racer.evaluate("scripted", laps=1, late_replies=0.2, seed=n, robots=False)[0] for n in (4, 5))
    assert same == summary and other["missed_replies"] != summary["missed_replies"]


def test_late_replies_must_be_a_share_of_a_clients_replies(refused):
    assert "such as 0.02" in refused("evaluate", "scripted", "--late-replies", 2)
    assert "sends no replies" in refused("evaluate", "robot:bt", "--late-replies", 0.1)


def test_the_robots_session_may_have_another_length():
    track = find_track("g-track-1")
    from_rest, flying = (best_robot(track, "p406", laps).time for laps in (1, 2))
    assert flying < from_rest - 1
