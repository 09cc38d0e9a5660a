"""Options that the commands which run a race share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated

from tyro.conf import arg

from racer.cli.terminal import (
    Address,
    CarName,
    DriverNames,
    OptionalFile,
)
from racer.racing.runner import RaceSettings
from racer.racing.ticks import Observer
from sim_bridge.dashboard.commands import CommandSetName
from sim_bridge.dashboard.feed import Feed, Source
from sim_bridge.dashboard.packet import Sender
from sim_bridge.dashboard.panel import Panel
from sim_bridge.scr.client import parse_address

TorcsName = Annotated[str, arg(metavar="TORCS")]
TorcsNames = Annotated[tuple[str, ...], arg(metavar="TORCS [TORCS ...]")]


@dataclass(frozen=True)
class LcdOptions:
    lcd: Annotated[str, arg(metavar="DEVICE")] = ""
    """A 16x2 LCD's serial port or pyserial URL, or terminal."""
    lcd_commands: CommandSetName = "matrix-orbital"
    """The LCD's command set; Adafruit's backpack speaks matrix-orbital."""
    lcd_baud: int = 9600
    """The LCD's baud rate."""
    lcd_page_seconds: float = 0
    """Seconds between page changes; 0 leaves them to the device's button and the keyboard."""

    def panel(self, source: Source) -> Panel:
        return Panel(source, self.lcd, self.lcd_commands, self.lcd_baud, self.lcd_page_seconds)


@dataclass(frozen=True)
class DashboardOptions(LcdOptions):
    telemetry_to: Address = ""
    """HOST:PORT of a `racer dashboard` to send telemetry to."""

    @property
    def shows_dashboard(self) -> bool:
        return bool(self.lcd or self.telemetry_to)

    @contextmanager
    def dashboard(self, feed: Feed) -> Iterator[tuple[list[Observer], Panel | None]]:
        with ExitStack() as stack:
            if self.telemetry_to:
                stack.enter_context(Sender(feed, parse_address(self.telemetry_to)))
            yield [feed], stack.enter_context(self.panel(feed)) if self.lcd else None


@dataclass(frozen=True)
class RaceOptions(DashboardOptions):
    car: CarName = ""
    """Everyone's car. By default all get the driver's own, but a saved driver keeps its own."""
    torcs: TorcsNames = ()
    """1.3.7, 1.3.4 or the folder of your own TORCS; by default what the driver was trained for."""
    setup: OptionalFile = None
    """A TORCS car set-up file for the driver's car, in place of its own."""
    fuel: float = 0
    """Litres in the driver's car at the start; by default its own load, or a full tank."""
    opponents: DriverNames = ()
    """Robots by name, or other drivers, in grid order. NAME=DRIVER names a car."""
    grid: int = 1
    """The driver's place on the grid."""
    connect: Address = ""
    """HOST:PORT of another TORCS's SCR server."""
    launch: Annotated[str, arg(metavar="COMMAND")] = ""
    """With --connect: the command that starts that TORCS."""
    noisy: bool = False
    """Noisy range finders, as with the patched TORCS's -noisy."""
    late_replies: float = 0
    """The share of ticks, such as 0.02, on which the reply counts as missed and the previous controls stay."""
    seed: int = 0
    """Seed of the noise, the late replies and the grid orders, or of the episodes of a Gymnasium environment."""
    record: OptionalFile = None
    """Record the race to this file, which every other command takes as a DRIVER."""

    @property
    def inputs(self) -> tuple[object, ...]:
        """The arguments that may name files to read."""
        return self.opponents, self.setup, self.launch, self.torcs

    def race_settings(self, laps: int) -> RaceSettings:
        return RaceSettings(
            laps,
            self.car,
            str(self.setup or ""),
            self.fuel,
            self.grid,
            connect=self.connect,
            launch=self.launch,
            noisy=self.noisy,
            late_replies=self.late_replies,
            seed=self.seed,
            torcs=self.torcs,
        )
