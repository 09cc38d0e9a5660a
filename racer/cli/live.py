"""The terminal's view of a race. It is drawn in its own thread, from the latest tick."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.live import Live
from rich.text import Text

from racer.cli.terminal import notes
from sim_bridge.dashboard.feed import Feed
from sim_bridge.dashboard.panel import Panel
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.telemetry import ACCEL, BRAKE, GEAR, STEER

PLAIN_LINE_PERIOD = 2.0  # seconds


def _bar(share: float) -> str:
    return ("█" * round(10 * min(1.0, max(0.0, share)))).ljust(10, "·")


def race_lines(feed: Feed, pilot: Pilot | None) -> list[str]:
    if not feed.latest:
        return ["Waiting for the start"]
    state, controls = feed.latest
    lap = f"lap {int(state.laps) + 1}  {float(state.lap_time):6.2f} s  last {float(state.last_lap_time):.3f}"
    lines = [
        f"P{float(state.position):.0f}  {lap}  {float(state.speed_x):z4.0f} km/h  gear {int(controls[GEAR])}",
        f"throttle {_bar(controls[ACCEL])}  brake {_bar(controls[BRAKE])}  steer {controls[STEER]:+.2f}",
    ]
    status = pilot and pilot.status()
    return [*lines, status] if status else lines


@contextmanager
def _keys(panel: Panel) -> Iterator[None]:
    """Any key turns the LCD's page."""
    done = threading.Event()
    if sys.platform == "win32":
        import msvcrt

        def pressed() -> bool:
            return not done.wait(0.1) and msvcrt.kbhit() and bool(msvcrt.getch())

        restore = ExitStack()
    else:
        import os
        import select
        import termios
        import tty

        def pressed() -> bool:
            return bool(select.select([0], [], [], 0.1)[0] and os.read(0, 16))

        restore = ExitStack()
        restore.callback(termios.tcsetattr, 0, termios.TCSANOW, termios.tcgetattr(0))
        tty.setcbreak(0)

    def listen() -> None:
        while not done.is_set():
            if pressed():
                panel.turn_page()

    with restore:
        (listener := threading.Thread(target=listen, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            listener.join()


@contextmanager
def live_view(panel: Panel | None, lines_above: Callable[[], list[str]] = list) -> Iterator[None]:
    def lines() -> list[str]:
        return [*lines_above(), *(panel.drawing() if panel and panel.on_terminal else [])]

    def text() -> Text:
        return Text("\n".join(lines()))

    def print_plainly() -> None:
        while not done.wait(PLAIN_LINE_PERIOD):
            if shown := lines():
                notes.print("\n".join(shown))

    done = threading.Event()
    with ExitStack() as stack:
        if panel and sys.stdin and sys.stdin.isatty():
            stack.enter_context(_keys(panel))
        if notes.is_terminal:
            live = Live(console=notes, get_renderable=text, refresh_per_second=8, transient=True)
            stack.enter_context(live)
        else:
            (printer := threading.Thread(target=print_plainly, daemon=True)).start()
            stack.callback(printer.join)
            stack.callback(done.set)
        yield
