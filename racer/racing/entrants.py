"""The entrants that only this package can read: saved drivers and recordings. sim_bridge/field has the others."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from racer.drivers.driver import Driver, find_driver
from racer.drivers.entrant import DriverEntrant
from racer.records.recording import read_record
from racer.storage import Foreign, stored_kind
from sim_bridge.errors import RacerError
from sim_bridge.field import naming
from sim_bridge.field.entrants import Entrant
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.race import ScrCar

DriverLike = str | Path | Driver | Callable[[Telemetry], Any]  # the last is a user's own pilot
KINDS_OF_DRIVER = (
    "A driver or a teacher may be a run folder, a shipped driver, a robot, scripted, FILE.py, client:COMMAND, or a "
    "recording made with --record."
)


class RecordedEntrant(Entrant):
    """The car that a recording follows. Its race is shown in place of a new one."""

    def __init__(self, file: Path) -> None:
        super().__init__(file.name, source=file.resolve())
        self.file, self.record = file, read_record(file)
        self.tracks, self.own_car = (self.record.race["track"],), ScrCar(self.record.followed.car)
        self.torcs = (self.record.torcs,) if self.record.torcs else self.torcs

    def remote_pilot(self, track: str, car: str) -> Pilot:
        raise RacerError(
            f"{self.name} is a recording, whose controls fit its own race alone. Watch or report it by itself, or "
            "clone it with `racer imitate`."
        )


def saved_entrant(given: Any) -> Entrant:
    """Environments find this function through the entry point sim_bridge.entrants."""
    if isinstance(given, Driver):
        return DriverEntrant(given)
    if not isinstance(given, str):
        raise RacerError(f"The driver is {given!r}, but must be a name, a folder, a racer.Driver or a pilot function.")
    path = Path(given).expanduser()
    try:
        if path.is_file() and (stored_kind(path) == "recording" or path.suffix.lower() == ".rec"):
            return RecordedEntrant(path)
        file, name = find_driver(given)
        return DriverEntrant(Driver.read(file, name), file)
    except Foreign:
        raise RacerError(f"{given} is no driver and no recording. {KINDS_OF_DRIVER}") from None


def entrant_of(given: DriverLike | Entrant) -> Entrant:
    return naming.entrant_of(given, saved_entrant)


def entrants_of(given: Any) -> list[Entrant]:
    return naming.entrants_of(given, saved_entrant)


def driver_of(entrant: Entrant) -> Driver | None:
    return entrant.driver if isinstance(entrant, DriverEntrant) else None


def env_driver_of(entrant: Entrant) -> Driver | None:
    """One that was trained on a Gymnasium environment, and cannot race."""
    driver = driver_of(entrant)
    return driver if driver and driver.env else None
