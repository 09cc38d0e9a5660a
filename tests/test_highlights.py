"""Which frames of a race a film shows."""

from dataclasses import replace

import numpy as np
import pytest

from racer.outputs.highlights import highlights, stretch
from racer.records.record import CarRecord, Event, Record
from sim_bridge.errors import RacerError

FLAG = 300.0
EVENTS = [
    Event("pass", 40, 1, 0, (0, 1)),
    Event("contact", 90, 1, 0, (1, 0), {"manner": "from behind", "damage": 900}),
    Event("wall", 130, 1, 0, (0,), {"damage": 3}),
    Event("pass", 170, 2, 0, (1, 0)),
    Event("spin", 200, 2, 0, (1,)),  # out of sight
    Event("pass", 250, 3, 0, (0, 1)),
]
NOTHING = np.zeros((0, 0))
CAR = CarRecord((), "finished", 0, 0, 1, ended_at=FLAG, name="A", car="", states=NOTHING, controls=NOTHING)
RECORD = Record((CAR, replace(CAR, name="B")), 0, NOTHING, tuple(EVENTS), {}, "", "")


def times_shown(cut, period):
    moments = [0, *(event.time for event in EVENTS), FLAG]
    return [time for time in moments if any(round(time / period) in part for part in cut.parts)]


@pytest.mark.parametrize(("rate", "speed"), [(25, 1), (10, 4), (1, 1), (29.97, 0.25)])
@pytest.mark.parametrize("seconds", [5, 7.3, 12, 30, 1000])
def test_highlights_keep_to_their_length_and_have_the_start_and_the_finish(seconds, rate, speed):
    cut = highlights(RECORD, seconds, rate, speed)
    assert sum(map(len, cut.parts)) + cut.result_frames <= seconds * rate and cut.result_frames > 0
    assert cut.parts[0].start == 0 and (cut.parts[-1].stop - 1) * speed / rate >= FLAG - 1e-6


def test_highlights_show_all_that_fits_and_otherwise_what_matters_most():
    assert times_shown(highlights(RECORD, 30, 25, 1), 1 / 25) == [0, 40, 90, 130, 170, 250, FLAG]
    short = highlights(RECORD, 10, 25, 1)
    assert times_shown(short, 1 / 25) == [0, 90, 250, FLAG]
    assert sorted(short.captions) == [(90, "B hits A, from behind"), (250, "A passes B")]
    assert highlights(RECORD, 400, 25, 1).parts == (range(7501),)


def test_a_part_ends_on_the_result_only_at_the_flag():
    assert stretch(RECORD, 10, 12, 25, 1)[:2] == ((range(250, 300),), 0)
    assert stretch(RECORD, 298, 999, 25, 2)[:2] == ((range(3725, 3751),), 75)
    with pytest.raises(RacerError, match=r"before 300\.0 s"):
        stretch(RECORD, 301, None, 25, 1)
