import gzip
import re

import numpy as np
import pytest
from helpers import DATA
from hypothesis import given
from hypothesis import strategies as st

from sim_bridge.errors import RacerError
from sim_bridge.scr.client import parse_address
from sim_bridge.scr.codec import _decode_any, decode_state, encode_controls
from sim_bridge.scr.telemetry import make_controls

STATE = gzip.decompress((DATA / "scr/g-track-1_car1-trb1.log.gz").read_bytes()).splitlines()[2][2:]
GROUPS = re.findall(rb"\(.*?\)", STATE)
floats = st.floats(allow_nan=False, allow_infinity=False, width=32)


def test_a_recorded_state_is_read_by_name():
    state = decode_state(STATE + b"\0")
    assert (state.lap_time, state.from_start, state.ranges[1], state.wheel_spin[3]) == (-0.982, 2032.56, 200, -2.32175)


@given(st.permutations(GROUPS))
def test_order_does_not_matter(groups):
    np.testing.assert_array_equal(decode_state(b"".join(groups)).data, decode_state(STATE).data)


@given(floats)
def test_any_six_digit_number_is_read(value):
    text = b"%g" % value
    assert decode_state(STATE.replace(b"2032.56", text)).from_start == float(text)


@given(st.binary(max_size=40), st.integers(0, len(STATE)), st.integers(0, 200))
def test_damage_gives_a_sound_state_or_none(junk, at, cut):
    state = decode_state(STATE[:at] + junk + STATE[at + cut :])
    assert state is None or np.isfinite([state.angle, state.speed_x, state.track_pos, *state.ranges]).all()


@pytest.mark.parametrize(
    "damaged", [STATE[:300], STATE.replace(b"2032.56", b"nan"), STATE.replace(b"(track 7.41217", b"(track")]
)
def test_cut_or_non_finite_states_are_dropped(damaged):
    assert decode_state(damaged) is None


def test_unknown_fields_are_kept_and_missing_ones_are_nan():
    state = decode_state(
        STATE[: STATE.index(b"(x ")] + b"(totalDistFromStart 7)(mode wet)(img" + b" 255" * 12288 + b")"
    )
    assert (state.extra["totalDistFromStart"], state.extra["mode"], state.extra["img"].shape) == (7, "wet", (12288,))
    assert np.isnan(state.x)


@given(floats, floats, st.integers(-1, 7))
def test_controls_survive_the_wire_exactly(accel, steer, gear):
    sent = dict(re.findall(r"\((\w+) ([^)]+)\)", encode_controls(make_controls(accel, 0, gear, steer)).decode()))
    assert (np.float32(sent["accel"]), np.float32(sent["steer"]), int(sent["gear"])) == (accel, steer, gear)


def test_addresses():
    assert [parse_address(text) for text in ("box:3101", "box", "3002", ":3003")] == [
        ("box", 3101),
        ("box", 3001),
        ("localhost", 3002),
        ("localhost", 3003),
    ]
    with pytest.raises(RacerError, match="HOST:PORT"):
        parse_address("box:99999")


@given(st.text("0123456789.+-e ()x", max_size=4), st.integers(0, len(STATE)), st.integers(0, 9))
def test_a_remembered_layout_changes_no_reading(junk, at, cut):
    sound = STATE + b"(lap 3)(robotControls 1 0 2)"
    damaged = sound[:at] + junk.encode() + sound[at + cut :]
    decode_state(sound)
    expected = _decode_any(damaged)
    for state in (decode_state(damaged), decode_state(damaged)):
        np.testing.assert_equal(state and (state.data, state.extra), expected and (expected.data, expected.extra))
