"""The pages: pure functions from a reading and the time to two rows of 16 cells."""

import time
import unicodedata
from collections.abc import Callable

from sim_bridge.dashboard.feed import Reading

COLUMNS = 16
BAR_GLYPHS = "▏▎▌▊█"  # one to five pixel columns; the LCD is taught these
SCROLL_RATE = 3  # cells a second
Screen = tuple[str, str]


def _number(value: float, digits: int) -> str:
    """Always this wide, so that its neighbours hold still."""
    return f"{min(round(abs(value)), 10**digits - 1):{digits}}"


def _lap_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(min(seconds, 5999.999) * 1000), 60_000)
    return f"{minutes:2}:{milliseconds / 1000:06.3f}" if seconds > 0 else " -:--.---"


def _scrolled(text: str, now: float) -> str:
    """As plain ASCII: other bytes would be commands to the LCD, or the wrong letters."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    text = "".join(letter if " " <= letter <= "}" and letter not in "|\\" else "?" for letter in letters)
    if len(text) <= COLUMNS:
        return text
    start = int(now * SCROLL_RATE) % (len(text) + 3)
    return f"{text}   {text}"[start : start + COLUMNS]


def engine(reading: Reading, now: float) -> Screen:
    whole, part = divmod(round(5 * COLUMNS * min(1.0, max(0.0, reading.rpm / max(reading.max_rpm, 1)))), 5)
    gear = "R" if reading.gear < 0 else "N" if reading.gear == 0 else _number(reading.gear, 1)
    return BAR_GLYPHS[-1] * whole + (
        BAR_GLYPHS[part - 1] if part else ""
    ), f"{gear} {_number(reading.rpm, 5)}r {_number(reading.speed, 3)}km/h"


def pedals(reading: Reading, now: float) -> Screen:
    side = " " if abs(reading.steering) < 0.005 else "L" if reading.steering > 0 else "R"
    throttle, brake, steering, clutch = (
        _number(100 * share, 3) for share in (reading.throttle, reading.brake, reading.steering, reading.clutch)
    )
    return f"Thr {throttle}  Brk {brake}", f"St {side}{steering}  Clu {clutch}"


def laps(reading: Reading, now: float) -> Screen:
    return f"Lap{_number(reading.lap, 3)} {_lap_time(reading.lap_time)}", f"Last   {_lap_time(reading.last_lap_time)}"


def names(reading: Reading, now: float) -> Screen:
    return _scrolled(reading.car, now), _scrolled(reading.track, now)


def clock(reading: Reading, now: float) -> Screen:
    local = time.localtime(now)
    return time.strftime("    %H:%M:%S", local), time.strftime("   %Y-%m-%d", local)


PAGES: tuple[Callable[[Reading, float], Screen], ...] = (engine, pedals, laps, names, clock)


def render(page: int, reading: Reading | None, now: float) -> Screen:
    draw = PAGES[page % len(PAGES)]
    top, bottom = draw(reading or Reading(), now) if reading or draw is clock else ("torcs-racer", "no telemetry")
    return top.ljust(COLUMNS), bottom.ljust(COLUMNS)
