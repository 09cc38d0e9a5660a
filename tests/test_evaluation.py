"""What `evaluate` says beyond lap times, and late replies."""

import json

import numpy as np
import pytest

import racer
from racer.cli import main
from racer.cli.results import print_summaries
from racer.racing.baseline import best_robot
from racer.racing.entrants import entrant_of
from racer.racing.replays import ReplayRunner
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.record import CarRecord, Record
from racer.records.recording import read_record
from racer.records.style import style_of
from racer.records.summary import summary_of
from sim_bridge.pilots.recovery import RecoverStage
from sim_bridge.pilots.scripted import ScriptedStage
from sim_bridge.pilots.staged import StagedPilot
from sim_bridge.scr.telemetry import STEER, Telemetry, make_controls
from sim_bridge.torcs.catalog import find_track


class Straying(ScriptedStage):
    """The scripted driver, made to think that the middle of the road is elsewhere for a stretch."""

    def __init__(self, *stretch_and_offset):
        self.begin, self.end, self.offset = stretch_and_offset

    def step(self, board):
        board.telemetry = state = board.telemetry.copy()
        if self.begin < state.from_start[0] < self.end:
            state.track_pos[...] -= self.offset
            state.ranges[...] = 20
        super().step(board)


@pytest.mark.parametrize(
    ("start", "end", "offset", "cause", "side"), [(300, 480, 1.5, "cut corner", "left"), (20, 250, -4, "wall", "right")]
)
def test_a_void_lap_has_its_cause_and_place(start, end, offset, cause, side, capsys):
    runner = LocalRunner([entrant_of("scripted")], "g-track-1", RaceSettings(1))
    runner.pilots[0] = StagedPilot([RecoverStage(10, 1), Straying(start, end, offset)])
    summary = summary_of(runner.run())
    (lap,) = summary["laps"]
    assert not lap["valid"] and (lap["foul"]["cause"], lap["foul"]["side"]) == (cause, side)
    assert start < lap["foul"]["from_start"] < end and 0.01 < summary["off_road_share"] < 0.5
    print_summaries([summary])
    assert f"Lap 1 is void: {cause} on the {side} at {lap['foul']['from_start']:.0f} m." in capsys.readouterr().out


def test_style_counts_turning_points_and_time_off_the_road_while_racing():
    states, controls = Telemetry.blank(11), np.tile(make_controls(), (11, 1))
    states.tick[:], states.track_pos[:] = 0.1, [*[-1.1] * 3, *[1.0] * 7, 5]  # the last tick comes after the flag
    # Turning points at 0.3, -0.2 and 0.1. The wobbles of 0.04 are none, nor is the first move.
    controls[:, STEER] = [0, 0.2, 0.16, 0.3, 0.27, 0.24, -0.2, -0.16, 0.1, 0.0, 1]
    car = CarRecord((), "finished", 0, 0, 1, ended_at=0.95, name="a", car="b", states=states.data, controls=controls)
    style = style_of(Record((car,), 0, np.arange(11) / 10, (), {}, "", ""), 0)
    assert (style.steering_reversals, style.off_road_share) == (3.0, 0.3)


def test_late_replies_keep_the_previous_controls_follow_the_seed_and_replay(tmp_path, capsys):
    race = ["--laps", "1", "--late-replies", "0.2", "--seed", "4", "--no-robots", "--json"]
    main(["evaluate", "scripted", *race, "--record", str(tmp_path / "late.rec")])
    summary, recording = json.loads(capsys.readouterr().out), read_record(tmp_path / "late.rec")
    steering = recording.followed.controls[100:, STEER]
    assert np.mean(np.diff(steering) == 0) == pytest.approx(0.2, abs=0.03)
    assert summary["missed_replies"] / summary["ticks"] == pytest.approx(0.2, abs=0.03)
    assert ReplayRunner(recording).run().followed.best_lap == summary["best_lap"]
    same, other = (racer.evaluate("scripted", laps=1, late_replies=0.2, seed=n, robots=False)[0] for n in (4, 5))
    assert same == summary and other["missed_replies"] != summary["missed_replies"]


def test_late_replies_must_be_a_share_of_a_clients_replies(refused):
    assert "such as 0.02" in refused("evaluate", "scripted", "--late-replies", 2)
    assert "sends no replies" in refused("evaluate", "robot:bt", "--late-replies", 0.1)


def test_the_robots_session_may_have_another_length():
    track = find_track("g-track-1")
    from_rest, flying = (best_robot(track, "p406", laps).time for laps in (1, 2))
    assert flying < from_rest - 1
