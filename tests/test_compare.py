"""racer compare: its statistics against known answers, and its races in real TORCS."""

import json
from dataclasses import replace

import numpy as np
import pytest

import racer
from racer.cli import main
from racer.comparison import races
from racer.comparison.measures import analysis
from racer.comparison.races import Outcome, Terms, rotation, settled
from racer.comparison.statistics import fewest_samples, holm, mean_interval, paired_p_value, share_interval, t_quantile
from racer.drivers.entrant import DriverEntrant
from racer.racing.entrants import entrants_of
from sim_bridge.torcs.results import Lap, Result


@pytest.mark.parametrize(("freedom", "tabled"), [(1, 12.706), (2, 4.303), (5, 2.571), (10, 2.228), (120, 1.980)])
def test_t_quantiles_are_those_of_the_tables(freedom, tabled):
    assert t_quantile(freedom) == pytest.approx(tabled, abs=5e-4)


def test_intervals_with_known_answers():
    assert mean_interval(np.arange(1.0, 6)) == pytest.approx((1.0368, 4.9632), abs=1e-4)
    assert share_interval(np.array([1.0] * 8 + [0.0] * 2)) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert share_interval(np.zeros(10)) == pytest.approx((0, 0.2775), abs=1e-4)


def test_the_permutation_test_gives_fishers_answer_for_darwins_plants():
    heights = np.array([49, -67, 8, 16, 6, 23, 28, 41, 14, 29, 56, 24, 75, 60, -48], float)
    assert paired_p_value(heights) == 1726 / 2**15
    assert paired_p_value(np.zeros(9)) == paired_p_value(np.zeros(0)) == 1
    assert paired_p_value(np.array([1.0] * 15 + [-1.0] * 5)) == pytest.approx(0.0414, abs=0.003)  # the sign test's


def test_many_pairs_are_allowed_for():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert (fewest_samples(1), fewest_samples(3)) == (6, 7)


def test_equal_drivers_are_seldom_told_apart():
    differences = np.random.default_rng(1).exponential(size=(2, 1000, 8))
    assert 0.02 < np.mean([paired_p_value(own) <= 0.05 for own in differences[0] - differences[1]]) < 0.07


def race(winner, **lap_times):
    results = {
        name: Result((Lap(99, True), Lap(time, name == "a")), "finished", 10, 0, 1 if name == winner else 2)
        for name, time in lap_times.items()
    }
    return Outcome(results, repr(results))


def by_measure(samples):
    found = analysis(["a", "b"], samples)
    return found, {row["measure"]: row for row in found["differences"]}


def test_a_faster_driver_is_told_from_a_grid_that_decides_the_wins():
    found, rows = by_measure([[race(pole, a=40 + seed, b=41 + seed) for pole in "ab"] for seed in range(6)])
    assert (rows["pace"]["better"], rows["pace"]["difference"], rows["pace"]["p_value"]) == ("a", -1, 2 / 64)
    assert not rows["pace"]["may_be_chance"] and rows["wins"]["may_be_chance"] and not rows["wins"]["better"]
    assert rows["void_laps"]["better"] == "a" and found["drivers"][1]["void_laps"]["mean"] == 0.5
    assert found["drivers"][0]["pace"]["mean"] == 42.5  # without the lap from the grid


def test_a_race_that_is_repeated_counts_once():
    found, rows = by_measure([[race("a", a=40, b=50)] * 2] * 20)
    assert (found["races"], found["samples"]) == (40, 1) and found["drivers"][0]["pace"]["low"] is None
    assert all(row["may_be_chance"] for row in rows.values())


def test_everyone_starts_from_every_seat_in_the_same_stock_car():
    light = DriverEntrant(replace(racer.load("champion"), fuel=5.0))
    entrants = [light, *entrants_of(["scripted", "berniw"])]
    runners = rotation(entrants, "e-track-5", 0, settled(Terms(laps=1), entrants))
    assert all(len(set(seat)) == 3 for seat in zip(*(runner.names for runner in runners), strict=True))
    cars = [car for runner in runners for car in runner.race.grid]
    assert {(car.car, getattr(car, "fuel", None)) for car in cars} == {("car1-trb1", None)}


def test_seeds_give_even_robots_races_of_their_own(capsys):
    main(["compare", "berniw", "bt", "--track", "e-track-5", "--laps", "1", "--seeds", "2", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["races"], found["samples"]) == (4, 2)
    assert sum(row["wins"]["mean"] for row in found["drivers"]) == 1
    assert all(30 < row["pace"]["mean"] < 60 for row in found["drivers"])


@pytest.mark.slow
def test_a_driver_does_not_differ_from_itself_and_equal_seeds_are_one_sample(capsys, monkeypatch):
    monkeypatch.setattr(races, "GRID_RANGES", {})  # as on a track whose own grid outranks the race's
    main(["compare", "champion", "champion", "--track", "e-track-5", "--laps", "1", "--seeds", "2"])
    output = capsys.readouterr().out
    assert "These races show no difference." in output and "Only 1 of the 2 seeds" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["champion"], "from 2 to 10"),
        (["champion", "champion-ow1"], "--car"),
        (["forza", "aalborg"], "--track"),
        (["champion-ow1", "berniw"], "must race in car1-ow1"),
        (["berniw", "bt", "--seeds", "0"], "--seeds is 0"),
    ],
)
def test_an_unfair_or_empty_comparison_is_refused(arguments, message, refused):
    assert message in refused("compare", *arguments)
