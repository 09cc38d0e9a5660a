"""Films a race, in a thread, while the caller drives it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from queue import SimpleQueue
from typing import Any

from racer.outputs.overlay import Overlay
from racer.outputs.video import Film
from racer.racing.runner import Finish
from racer.records.standings import standings
from sim_bridge.arrays import Array
from sim_bridge.torcs.frames import read_frame
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.survey import survey

RESULT_SECONDS = 3
Standings = list[dict[str, Any]]


def _overlay_for(server: Server, names: Sequence[str]) -> Overlay:
    race, view = server.race, server.view
    assert view
    track = survey(race.track, ScrCar(race.grid[view.followed].car)).map
    return Overlay(track, race.track.title, names, view.followed, race.laps)


def _pictures(server: Server, overlay: Overlay | None, result: SimpleQueue[Standings], rate: float) -> Iterator[Array]:
    last = None
    while frame := read_frame(server, patience=None):
        last = frame
        yield overlay.on(frame) if overlay else frame.pixels
    if overlay and last and (rows := result.get()):
        yield from repeat(overlay.result(last, rows), round(RESULT_SECONDS * rate))


@contextmanager
def filming(film: Film, names: Sequence[str], with_overlay: bool, server: Server) -> Iterator[Finish]:
    """It gives a function that takes the record of the race, whose result then ends the film."""
    overlay = _overlay_for(server, names) if with_overlay else None
    result: SimpleQueue[Standings] = SimpleQueue()
    failures: list[Exception] = []

    def write() -> None:
        try:
            film.write(_pictures(server, overlay, result, film.rate))
        except Exception as error:  # TORCS would wait for ever for its frames to be read
            failures.append(error)
            server.process.stop()

    (thread := threading.Thread(target=write, daemon=True)).start()
    rows: Standings = []
    try:
        yield lambda record: rows.extend(standings(record))
    finally:
        result.put(rows)
        server.process.close()
        thread.join()
        if failures:
            raise failures[0]
