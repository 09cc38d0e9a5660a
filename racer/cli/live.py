"""The terminal's view of a race. It is drawn in its own thread, from the latest tick."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.live import Live
from rich.text import Text

from racer.cli.terminal import notes
from racer.racing.pilot import LearnedPilot, Pilot
from sim_bridge.arrays import Array
from sim_bridge.dashboard.feed import Feed
from sim_bridge.dashboard.panel import Panel
from sim_bridge.scr.telemetry import ACCEL, BRAKE, GEAR, STEER

PLAIN_LINE_PERIOD = 2.0  # seconds


def _bar(share: float) -> str:
    return ("█" * round(10 * min(1.0, max(0.0, share)))).ljust(10, "·")


def _numbers(values: Array) -> str:
    return " ".join(f"{value:+.2f}" for value in values)


def race_lines(feed: Feed, pilot: Pilot | None, reward_scale: float) -> list[str]:
    if not feed.latest:
        return ["Waiting for the start"]
    state, controls = feed.latest
    lines = [
        f"P{float(state.position):.0f}  lap {int(state.laps) + 1}  {float(state.lap_time):6.2f} s  last "
        f"{float(state.last_lap_time):.3f}  "
        f"{float(state.speed_x):4.0f} km/h  gear {int(controls[GEAR])}",
        f"throttle {_bar(controls[ACCEL])}  brake {_bar(controls[BRAKE])}  steer {controls[STEER]:+.2f}",
    ]
    if pilot and pilot.recovery.active:
        lines.append("recovering")
    elif isinstance(pilot, LearnedPilot) and pilot.decision:
        observation, action = pilot.decision
        shown = _numbers(action[0]) if pilot.policy.shapes.low else str(action[0].argmax())
        noise = f"  noise {_numbers(pilot.noise)}" if pilot.policy.shapes.low else ""
        lines.append(
            f"action {shown}{noise}  {'V' if pilot.policy.head == 'ppo' else 'Q'} "
            f"{pilot.policy.value(observation, action)[0] / reward_scale:.1f}"
        )
    return lines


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
def live_view(
    feed: Feed | None, panel: Panel | None, pilot: Pilot | None = None, reward_scale: float = 1
) -> Iterator[None]:
    def lines() -> list[str]:
        return [
            *(race_lines(feed, pilot, reward_scale) if feed else []),
            *(panel.drawing() if panel and panel.on_terminal else []),
        ]

    def print_plainly() -> None:
        while not done.wait(PLAIN_LINE_PERIOD):
            if shown := lines():
                notes.print("\n".join(shown))

    done = threading.Event()
    with ExitStack() as stack:
        if panel and sys.stdin and sys.stdin.isatty():
            stack.enter_context(_keys(panel))
        if notes.is_terminal:
            stack.enter_context(
                Live(
                    console=notes, get_renderable=lambda: Text("\n".join(lines())), refresh_per_second=8, transient=True
                )
            )
        else:
            (printer := threading.Thread(target=print_plainly, daemon=True)).start()
            stack.callback(printer.join)
            stack.callback(done.set)
        yield
