"""Each kind of contact, staged in real TORCS by either of two cars."""

import pytest
from lanes import staged_race

from racer.cli.results import print_summaries
from racer.records.summary import summary_of
from sim_bridge.scr.telemetry import Telemetry

READY = 8  # seconds, by which the cars have found their lines and their distance


def keeping(lead, wanted):
    """The speed that brings a car to that many metres ahead of one at 50 km/h."""
    return 50 + max(-30, min(25, 4 * (wanted - lead)))


def from_behind(side):
    def plan(time, lead):
        return (side if lead > -6 and time < READY else -side), (keeping(lead, -12) if time < READY else 75)

    return plan, -side


def side_by_side(side):
    return (lambda time, lead: (side if time < READY else -side, keeping(lead, 0))), -side


def cutting_across(side):
    return (lambda time, lead: (side, keeping(lead, 9)) if time < READY else (-side, 38)), -side


def rejoining(side):
    return (lambda time, lead: (5.2 * side if time < READY else 0, keeping(lead, 0))), 2 * side


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("stage", [from_behind, side_by_side, cutting_across, rejoining])
def test_a_contact_tells_who_hit_whom_and_how(stage, seat, capsys):
    side = 0.25 if seat else -0.25  # as on the grid
    plan, other_lane = stage(side)
    plans = [("hitting", plan), ("hit", lambda time, lead: (other_lane if time > 4 else -side, 50))]
    record = staged_race(dict(plans[::-1] if seat else plans), READY + 4)
    summary, manner = summary_of(record), stage.__name__.replace("_", " ")
    contact = next(event for event in summary["events"] if event["kind"] == "contact")
    assert (contact["cars"], contact["manner"]) == (["hitting", "hit"], manner) and contact["time"] > READY
    assert contact["place"] == pytest.approx(Telemetry(record.state_at(seat, contact["time"])).from_start, abs=0.5)
    print_summaries([summary])
    assert f"at {contact['place']:.0f} m: hitting hit hit, {manner}, closing at" in capsys.readouterr().out
