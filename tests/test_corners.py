"""The corner table, on made-up tracks and laps whose answers are known."""

import numpy as np
import pytest

from racer.outputs.report.corners import HELD, corner_table, corners_of
from racer.outputs.report.laps import DrivenLap
from sim_bridge.road.track_map import MAP_COLUMNS, TrackMap
from sim_bridge.scr.telemetry import BRAKE, CONTROL_NAMES, Telemetry

LENGTH = 2000
LEFT, RIGHT = 1 / 60, -1 / 60
# The first two adjoin.
BENDS = [(400, 500, LEFT), (500, 600, RIGHT), (1000, 1200, LEFT), (1500, 1677, LEFT)]
SPEEDS = {0: 150, 300: 200, 400: 100, 450: 90, 500: 110, 550: 100, 600: 120, 900: 220, 1000: 80, 1200: 110}
SPEEDS |= {1400: 180, 1500: 95, 1677: 100, LENGTH: 150}


def track_of(bends, line_at=0):
    curvature = np.zeros(LENGTH)
    for start, end, bend in bends:
        curvature[start:end] = bend
    samples = np.zeros((LENGTH, len(MAP_COLUMNS)))
    samples[:, MAP_COLUMNS.index("heading")] = np.roll(curvature, -line_at).cumsum()
    return TrackMap("made up", LENGTH, samples)


def lap_of(speeds=SPEEDS, spin=None, line_at=0, number=2, up_to=LENGTH):
    """It brakes wherever it slows. A spin is its start, its end and the seconds that it stands still before the end."""
    distance = np.arange(0, up_to, 0.5)
    places = (distance + line_at) % LENGTH
    states, controls = Telemetry.blank(len(places)), np.zeros((len(places), len(CONTROL_NAMES)))
    states.speed_x[:] = np.interp(places, *zip(*sorted(speeds.items()), strict=True))
    controls[:, BRAKE] = np.diff(states.speed_x, append=states.speed_x[-1]) < 0
    steps = 0.5 / (states.speed_x / 3.6)
    if spin:
        start, end, seconds = spin
        states.angle[(places >= start) & (places < end)] = 2
        steps[places == end - 1] += seconds
        states.speed_x[(places >= start) & (places < end)] = np.linspace(80, 0, 2 * (end - start))
    states.lap_time[:] = steps.cumsum() - steps
    return DrivenLap("", number, steps.sum() if up_to == LENGTH else None, LENGTH, states, controls, distance)


def losses(table):
    return [round(-row.gained, 1) for row in table.rows]


def test_each_corner_has_its_own_braking_point_and_speeds():
    rows = corner_table(track_of(BENDS), lap_of(), None).rows
    expected = [(300, 90, 110), (500, 100, 120), (900, 80, 110), (1400, 95, 100)]
    np.testing.assert_allclose([row.own for row in rows], expected, atol=2)


@pytest.mark.parametrize(
    ("spin", "corner"),
    [
        ((470, 490), 0),  # in the second half of the first of two that adjoin
        ((485, 520), 0),  # it slides on into the second
        ((510, 530), 1),
        ((610, 640), 1),  # on the way out
        ((930, 960), 2),  # under braking
        ((1190, 1230), 2),
        ((1700, 1730), 3),
    ],
)
def test_a_spin_is_charged_to_its_own_corner(spin, corner):
    track, spun = track_of(BENDS), lap_of(spin=(*spin, 8.8))
    table = corner_table(track, spun, lap_of())
    assert losses(table) == [8.8 * (index == corner) for index in range(4)]
    assert [row.own.lowest_speed < 1 for row in table.rows] == [index == corner for index in range(4)]
    assert losses(corner_table(track, lap_of(), spun)) == [-loss for loss in losses(table)]


def test_slowness_late_in_a_corner_is_not_charged_to_the_one_that_adjoins_it():
    slow, clean = lap_of(SPEEDS | {480: 30}), lap_of()
    table = corner_table(track_of(BENDS), slow, clean)
    assert losses(table) == [round(slow.time - clean.time, 1), 0, 0, 0] and slow.time > clean.time + 1
    assert [round(row.own.lowest_speed) for row in table.rows] == [30, 100, 80, 95]


def test_braking_that_began_in_the_corner_before_is_told_there():
    speeds = {place: speed for place, speed in SPEEDS.items() if not 0 < place < 550} | {460: 200}
    first, second, *_ = corner_table(track_of(BENDS), lap_of(speeds), None).rows
    assert (first.own.braking_point, second.own.braking_point) == (460, HELD)


def test_a_slow_start_is_no_corners():
    slow, clean = lap_of(SPEEDS | {0: 20, 200: 183.4}, number=1), lap_of(number=1)
    table = corner_table(track_of(BENDS), slow, clean)
    assert losses(table) == [0] * 4 and table.gained_from_the_line == pytest.approx(clean.time - slow.time, abs=0.01)


@pytest.mark.parametrize("spin", [(1030, 1050), (1150, 1170)])
def test_a_corner_across_the_line_is_one_corner(spin):
    track = track_of(BENDS, line_at=1100)
    assert corners_of(track)[-1][:2] == pytest.approx((1900, 2100), abs=6)
    table = corner_table(track, lap_of(spin=(*spin, 5), line_at=1100), lap_of(line_at=1100))
    assert losses(table) == [0, 0, 0, 5] and table.gained_from_the_line == pytest.approx(0, abs=0.01)
    assert table.rows[-1].own.lowest_speed == 0 and table.rows[-1].reference == pytest.approx((1800, 80, 110), abs=2)


def test_braking_before_the_line_belongs_to_the_first_corner():
    table = corner_table(track_of(BENDS, line_at=960), lap_of(spin=(920, 940, 3), line_at=960), lap_of(line_at=960))
    assert losses(table) == [3, 0, 0, 0] and table.rows[0].reference.braking_point == pytest.approx(1940, abs=2)


def test_a_lap_that_ended_early_has_the_corners_that_it_got_through():
    assert losses(corner_table(track_of(BENDS), lap_of(spin=(510, 530, 2), up_to=1100), lap_of())) == [0, 2]
