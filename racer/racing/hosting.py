"""A race that is served to other people's clients, with robots and our own pilots as their opponents."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from racer.racing.ticks import drive_seats
from racer.records.record import Record
from racer.records.taking import record_of_server
from sim_bridge.errors import TorcsFault
from sim_bridge.field.entrants import Entrant, OutsideEntrant, RobotEntrant
from sim_bridge.field.naming import with_distinct_names
from sim_bridge.field.seats import Field, Garage, Seat, line_up, setup_text
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.torcs.catalog import Robot
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.results import Announcement
from sim_bridge.torcs.server import Server

CLIENT = OutsideEntrant("scr_server")


def field_for_clients(clients: int, opponents: Sequence[Entrant], grid: int, garage: Garage) -> Field:
    return line_up([CLIENT] * clients, opponents, grid, garage)


def field_of_file(grid: Sequence[ScrCar | Robot], garage: Garage) -> Field:
    """A race file has chosen the seats itself."""
    fitted = {"setup": setup_text(garage.setup), "fuel": garage.fuel or None}
    seats = tuple(
        Seat(RobotEntrant(entry.module), entry) if isinstance(entry, Robot) else Seat(CLIENT, replace(entry, **fitted))  # type: ignore[arg-type]
        for entry in grid
    )
    return Field(seats, tuple(index for index, seat in enumerate(seats) if seat.entrant is CLIENT))


class HostedRace:
    """The field's followed seats are the clients'. A client may restart the race, and the pilots then start afresh."""

    def __init__(self, server: Server, field: Field) -> None:
        self._server, self._field = server, field
        self.names = [
            entrant.name for entrant in with_distinct_names(list(map(self._as_shown, range(len(field.seats)))))
        ]
        self._pilots: dict[int, Pilot] = {}
        self._threads: list[threading.Thread] = []
        self._failures: list[BaseException] = []

    def _as_shown(self, seat: int) -> Entrant:
        entrant = self._field.seats[seat].entrant
        if seat in self._field.followed:
            return entrant.called(f"port {self._server.ports[seat]}")
        return entrant if entrant.is_named_by_user else entrant.called(entrant.name.removeprefix("robot:"))

    def _drive_opponents(self) -> None:
        try:
            with ExitStack() as stack, suppress(TorcsFault):  # the results will tell what became of TORCS
                self._pilots = {
                    seat: self._field.seats[seat].pilot(self._server.race.track) for seat in self._field.piloted
                }
                for pilot in self._pilots.values():
                    stack.enter_context(pilot.started())
                drive_seats(self._server, self._pilots, {}, patience=math.inf)  # the clients may come at any time
        except BaseException as error:  # for the main thread to raise
            self._failures.append(error)

    def _start_opponents(self) -> None:
        if self._field.piloted:
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            self._threads.append(threading.Thread(target=self._drive_opponents, daemon=True))
            self._threads[-1].start()

    def run(self, on_ready: Callable[[], None], tell: Callable[[Announcement], None]) -> Record:
        """Until the race ends, or Ctrl-C."""
        process, running = self._server.process, True
        self._start_opponents()
        with suppress(KeyboardInterrupt):
            on_ready()
            while running and not self._failures:
                running = process.running
                for announcement in process.wait(0.2):
                    tell(announcement)
                    if announcement["event"] == "ready":
                        self._start_opponents()
        process.stop()
        for thread in self._threads:
            thread.join()
        if self._failures:
            raise self._failures[0]
        mishaps = {seat: pilot.mishaps for seat, pilot in self._pilots.items()}
        return record_of_server(self._server, self.names, self._field.followed[0], mishaps)
