"""racer dashboard"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from tyro.conf import arg

from racer.cli.live import live_view
from racer.cli.race_options import LcdOptions
from racer.cli.terminal import (
    Host,
    notes,
    parse,
)
from sim_bridge.dashboard.packet import Receiver
from sim_bridge.errors import require
from sim_bridge.torcs.server import LOOPBACK, bind


@dataclass(frozen=True)
class Options(LcdOptions):
    """Show UDP telemetry on an LCD: from a race's --telemetry-to, or from an rFactor plugin."""

    lcd: Annotated[str, arg(metavar="DEVICE")] = "terminal"
    """A 16x2 LCD's serial port or pyserial URL, or terminal."""
    port: int = 27015
    """The UDP port to listen on."""
    host: Host = LOOPBACK
    """The address to listen on; 0.0.0.0 lets in other machines."""
    max_rpm: float = 0
    """The end of the rev bar for rFactor packets; by default the highest rpm seen."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "dashboard", arguments)
    require(0 <= options.max_rpm < 1e6, "--max-rpm", options.max_rpm, "0 or more")
    with bind(options.host, options.port) as listener:
        receiver = Receiver(options.max_rpm)
        with suppress(KeyboardInterrupt), options.panel(receiver) as panel, live_view(panel):
            notes.print("Listening on UDP {}:{}. Any key turns the page; Ctrl-C ends.".format(*listener.getsockname()))
            listener.settimeout(0.5)  # on Windows, Ctrl-C does not interrupt a waiting socket
            while True:
                with suppress(TimeoutError, ConnectionError):
                    receiver.take(listener.recv(65535))
    print(f"{receiver.taken} packets shown, {receiver.dropped} dropped")
