import math
from dataclasses import replace

import pytest

import racer
from racer.piloting.assembly import USUAL_STAGES
from racer.piloting.caution import CautionStage, SpeedLimits
from racer.racing.entrants import entrant_of
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import ScrCar


def state(from_start, **values):
    telemetry = Telemetry.blank(1)
    for name, value in ({"from_start": from_start, "tick": 0.02, "speed_x": 180, "opponents": 200} | values).items():
        getattr(telemetry, name)[:] = value
    return Telemetry(telemetry.data[0])


def limits_after(recovering=False, **at_300_metres):
    limits = SpeedLimits()
    for metres in range(300):  # a tick at 50 m/s
        limits.follow(state(metres), recovering=False)
    limits.follow(state(300, **at_300_metres), recovering)
    return [limits.at(state(metres)) for metres in (100, 160, 250, 299, 320)]


@pytest.mark.parametrize("mistake", [{"damage": 5, "track_pos": -1.1}, {"recovering": True}])
def test_a_mistake_limits_the_speed_on_the_way_to_it(mistake):
    assert limits_after(**mistake) == pytest.approx([math.inf, 48.7, 44, 44, math.inf])


@pytest.mark.parametrize(
    "no_mistake", [{"track_pos": 1.1}, {"damage": 5}, {"damage": 5, "track_pos": 1.1, "opponents": 4}]
)
def test_a_verge_a_bump_and_another_car_teach_nothing(no_mistake):
    assert limits_after(**no_mistake) == [math.inf] * 5


def test_the_limits_end_where_a_spin_began():
    limits = SpeedLimits()
    for metres in range(300):
        limits.follow(state(metres), recovering=False)
    for metres in range(300, 340):
        limits.follow(state(metres, speed_x=40, speed_y=80), recovering=False)
    limits.follow(state(340), recovering=True)
    assert [limits.at(state(metres)) for metres in (160, 299, 320)] == pytest.approx([48.7, 44, math.inf])


def test_a_driver_with_that_stage_brakes_where_it_hit_a_wall_a_lap_ago():
    pilot = entrant_of(replace(racer.load("champion"), stages=("locate", "caution", *USUAL_STAGES))).pilot(
        find_track("forza"), ScrCar("car1-trb1")
    )
    on_the_straight = state(250, gear=4, lap_time=5)
    assert pilot(on_the_straight)[0] > 0.5
    for metres in range(300):
        pilot(state(metres, lap_time=5))
    pilot(state(300, damage=5, track_pos=1.1, lap_time=5))
    for _ in range(10):  # until its next decision
        accel, brake, *_ = pilot(on_the_straight)
    assert accel == 0 and brake > 0


def test_a_driver_for_one_track_drives_as_it_was_trained():
    stages = entrant_of("forza").remote_pilot("forza", "").stages
    assert not any(isinstance(stage, CautionStage) for stage in stages)
