"""Films a race, in a thread, while the caller drives it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from queue import SimpleQueue
from typing import Any

from racer.outputs.highlights import Cut
from racer.outputs.overlay import Label, Overlay
from racer.outputs.video import Film
from racer.racing.runner import Finish
from racer.records.record import Record
from racer.records.standings import standings
from sim_bridge.arrays import Array
from sim_bridge.torcs.frames import read_frame
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.server import Server
from sim_bridge.torcs.survey import survey

Standings = list[dict[str, Any]]


def _overlay_for(server: Server, labels: Sequence[Label], cut: Cut) -> Overlay:
    race, view = server.race, server.view
    assert view
    track = survey(race.track, ScrCar(race.grid[view.followed].car)).map
    return Overlay(track, race.track.title, labels, view.followed, race.laps, cut.captions)


def _pictures(server: Server, overlay: Overlay | None, result: SimpleQueue[Standings], cut: Cut) -> Iterator[Array]:
    last = None
    while frame := read_frame(server, patience=None):
        if frame.pixels.size:
            last = frame
            yield overlay.on(frame) if overlay else frame.pixels
        elif overlay:
            overlay.skip(frame)
    if overlay and last and cut.result_frames and (rows := result.get()):
        yield from repeat(overlay.result(last, rows), cut.result_frames)


@contextmanager
def filming(film: Film, cut: Cut, labels: Sequence[Label], known: Record | None, server: Server) -> Iterator[Finish]:
    """It gives a function that takes the record of the race, whose result then ends the film, unless that is `known`
    already. Without the cars' `labels` there is no overlay."""
    overlay = _overlay_for(server, labels, cut) if labels else None
    result: SimpleQueue[Standings] = SimpleQueue()
    failures: list[Exception] = []

    def write() -> None:
        try:
            film.write(_pictures(server, overlay, result, cut))
        except Exception as error:  # TORCS would wait for ever for its frames to be read
            failures.append(error)
            server.process.stop()

    (thread := threading.Thread(target=write, daemon=True)).start()
    rows: Standings = []
    try:
        yield lambda record: rows.extend(standings(known or record))
    finally:
        result.put(rows)
        server.process.close()
        thread.join()
        if failures:
            raise failures[0]
