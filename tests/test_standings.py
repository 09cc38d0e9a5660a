"""Races against opponents, as results."""

import json
import re

import numpy as np
import pytest
from helpers import run_racer, serving, slow

import racer
from racer.cli import main
from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.racing.series import grid_orders
from racer.records.record import CarRecord, Record
from racer.records.standings import gap_text, standings
from sim_bridge.field.entrants import Entrant
from sim_bridge.pilots.recovery import RecoverStage
from sim_bridge.pilots.staged import StagedPilot
from sim_bridge.scr.telemetry import Telemetry, make_controls
from sim_bridge.torcs.results import Lap


def test_a_race_from_last_gives_places_and_gaps_in_grid_order():
    (race,) = racer.evaluate("scripted", opponents=["berniw", "bt"], grid=3, laps=1, robots=False)
    rows = race["standings"]
    assert [row["driver"] for row in rows] == ["robot:berniw", "robot:bt", "scripted"]
    assert race["position"] == rows[2]["position"] == race["grid"] == 3 and rows[2]["laps"] == race["laps"]
    quickest = min(row["time"] for row in rows)
    assert [row["gap"] for row in rows] == pytest.approx([row["time"] - quickest for row in rows], abs=0.002)
    assert rows[2]["gap"] > 10 and rows[2]["contacts"] == 0


def test_a_contact_counts_for_both_cars_and_a_wall_for_none():
    def race_for_twelve_seconds(*pilots):
        def stop(state, controls):
            if state.lap_time > 12:
                raise KeyboardInterrupt

        return standings(LocalRunner(list(map(entrant_of, pilots)), "g-track-1", RaceSettings(1)).run([stop]))

    def forwards(state):
        return {"accel": 0.3, "steer": state.angle}

    def into_the_wall(state):
        return {"accel": 0.5, "steer": 0.1 * np.sign(state.track_pos)}

    # The third place on the grid is in line with the first.
    hit, aside, hitting = race_for_twelve_seconds(lambda state: {"brake": 1}, into_the_wall, forwards)
    assert hit["contacts"] == hitting["contacts"] > 0 and hit["damage"] > 0
    assert aside["contacts"] == 0 and aside["damage"] > 0


def test_a_series_is_summed_up_and_a_blind_driver_is_warned_once():
    race = ("--opponents", "berniw", "bt", "--laps", 1, "--no-robots")
    done = run_racer("evaluate", "g-track-1", *race, "--races", 2)
    assert done.stderr.count("cannot see other cars") == 1
    assert len(re.findall(r"^\s*1\s+g-track-1 ", done.stdout, re.MULTILINE)) == 2
    assert "Won 2 of 2 races, and finished 2." in done.stdout and "P1 × 2" in done.stdout


def test_grid_orders_are_seeded_and_all_differ():
    def names(opponents, most, seed):
        orders = grid_orders([Entrant(name) for name in opponents], most, seed)
        return ["".join(entrant.name for entrant in order) for order in orders]

    orders = names("abcdef", 5, seed=0)
    assert orders[0] == "abcdef" and len(set(orders)) == 5 and orders == names("abcdef", 5, seed=0)
    assert orders != names("abcdef", 5, seed=1)
    assert sorted(names("aab", 9, seed=0)) == ["aab", "aba", "baa"]


def test_penalties_count_in_the_gap_and_a_lapped_car_has_none():
    def result(position, times, penalty):
        laps, no_ticks = tuple(Lap(time, True) for time in times), {"states": None, "controls": None}
        return CarRecord(laps, "finished", 0, 200.0, position, penalty, name="a", car="x", **no_ticks)

    rows = standings(
        Record((result(2, (50, 50), 3), result(1, (50, 51), 0), result(3, (120,), 0)), 0, None, (), {}, "", "")
    )
    assert [(row["time"], row["gap"]) for row in rows] == [(103, 2), (101, 0), (120, None)]
    assert [gap_text(row, winners_laps=2) for row in rows] == ["+2.000", None, "+1 lap"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate scripted --opponents bt --grid 3", "from 1 to 2"),
        ("evaluate scripted --grid 0", "from 1 to 1"),
        ("evaluate scripted --races 0", "from 1 to 1000"),
        ("evaluate scripted --opponents bt berniw --races 3", "only 2 can differ"),
        ("evaluate scripted --opponents bt berniw --races 2 --record lap.rec", "covers one race"),
        ("serve --port 0 --opponents bt --grid 3", "from 1 to 2"),
    ],
)
def test_a_series_that_cannot_be_run_is_refused(refused, arguments, message):
    assert message in refused(*arguments.split())


def test_serve_puts_its_client_on_the_grid_and_prints_json(capsys):
    race = ("--laps", 1, "--opponents", "bt", "berniw", "--grid", 3, "--timeout-ms", 0, "--json")
    with serving(*race) as (server, (port,)):
        main(["evaluate", "scripted", "--connect", str(port), "--laps", "1", "--json"])
        result = json.loads(server.communicate(timeout=60)[0])
    clients_own = json.loads(capsys.readouterr().out)
    assert [row["driver"] for row in result["standings"]] == ["bt", "berniw", f"port {port}"]
    assert result["position"] == clients_own["position"] == 3 and clients_own["standings"] is None
    assert result["standings"][2]["time"] == pytest.approx(clients_own["best_lap"], abs=0.002)
    assert result["clients"] == [{"driver": f"port {port}", "timeouts": 0, "garbled": 0, "foreign": 0}]


@pytest.mark.parametrize(("name", "car"), [("champion", "car1-trb1"), slow("champion-ow1", "car1-ow1")])
def test_a_champion_gets_round_a_car_that_stands_on_its_line(name, car):
    line, place = [], 150
    alone = LocalRunner([entrant_of(name)], "g-track-1", RaceSettings(2))
    alone.run(
        [lambda state, _: line.append((abs(state.from_start - place) + 1e3 * (state.laps != 1), state.track_pos))]
    )
    _, across = min(line)

    def breaks_down(state):
        steer = 3 * state.angle + across - state.track_pos
        return {"steer": steer, "accel": state.speed_x < 50} if state.raced < place + 20 else {"brake": 1}

    def stop(state, _):
        if state.laps == 1 and state.from_start > place + 200:
            raise KeyboardInterrupt

    race = LocalRunner([entrant_of(name), entrant_of(breaks_down)], "g-track-1", RaceSettings(2, car=car))
    passing = []
    result = race.run([lambda state, _: passing.append((state.opponents.min(), state.speed_x, state.laps)), stop])
    nearest, speed, _ = min(row for row in passing if row[2] == 1)
    assert nearest < 15 and speed > 40 and not result.events_of(0, "contact", "recovery")


@pytest.mark.parametrize("side", [-0.33, 0.33])
def test_a_recovery_steers_round_a_car_that_stands_in_front(side):
    def breaks_down(state):
        steer = 3 * state.angle + side - state.track_pos
        return {"steer": steer, "accel": state.speed_x < 40} if state.raced < 90 else {"brake": 1}

    class Follower(RecoverStage):
        """Comes to rest close behind it, and leaves the rest to the recovery."""

        def step(self, board):
            super().step(board)
            state = board.state_of(0)
            if board.free[0]:
                going = state.opponents.min() > 12 or state.speed_x < 8 < state.opponents.min() or board.mishaps[0]
                steer = 3 * state.angle + side - state.track_pos
                board.take_over(0, make_controls(0.4 * bool(going) * (state.speed_x < 40), not going, 1, steer))

    def stop(state, _):
        if state.raced > 140 or state.lap_time > 60:
            raise KeyboardInterrupt

    runner = LocalRunner([entrant_of("scripted"), entrant_of(breaks_down)], "g-track-1", RaceSettings(1, grid=2))
    runner.pilots[1] = StagedPilot([Follower(1.5, 1)])
    record = runner.run([stop])
    assert record.events_of(1, "recovery") and Telemetry(record.followed.states).raced[-1] > 140
    assert record.followed.damage < 100
