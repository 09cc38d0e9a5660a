"""The loop over the ticks of a race in the local engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial

from sim_bridge.arrays import Array
from sim_bridge.errors import TorcsFault
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.camera import PictureOnDemand
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.frames import fetch_picture
from sim_bridge.torcs.server import LOOPBACK, Server

LOCAL_PATIENCE, DRAWING_PATIENCE = 30.0, 120.0  # seconds for the local engine, and for it with a 3D view
Observer = Callable[[Telemetry, Array], None]  # called after each reply has gone out; it must be quick


class StopRace(Exception):
    """An observer raises it to end a local race here, as Ctrl-C would."""


def _client_for(server: Server, port: int, pilot: Pilot, patience: float) -> ScrClient:
    return ScrClient(
        (LOOPBACK, port), pilot.angles, patience=patience, lock_step=True, alive=lambda: server.process.running
    )


def _answer(server: Server, seat: int, client: ScrClient, pilot: Pilot, observers: Sequence[Observer]) -> bool:
    """One tick of one car. Returns whether it is still racing."""
    state = client.receive()
    if state is None:
        return False
    if pilot.camera:
        state.extra["picture"] = PictureOnDemand(partial(fetch_picture, server, client, seat))
    controls = pilot(state)
    state.extra.pop("picture", None)  # once the controls have gone, it is too late to draw
    client.send(controls)
    for observe in observers:
        observe(state, controls)
    return True


def drive_seats(
    server: Server, pilots: Mapping[int, Pilot], observers: Mapping[int, Sequence[Observer]], patience: float
) -> None:
    """Until the server has dismissed them all. Pilots and observers are by seat."""
    with ExitStack() as stack:
        clients = {
            seat: stack.enter_context(closing(_client_for(server, server.ports[seat], pilot, patience)))
            for seat, pilot in pilots.items()
        }
        for client in clients.values():
            client.connect(patience)
        while clients:
            for seat, client in list(clients.items()):
                if not _answer(server, seat, client, pilots[seat], observers.get(seat, ())):
                    del clients[seat]


def race_locally(server: Server, pilots: Sequence[Pilot], observers: Mapping[int, Sequence[Observer]]) -> None:
    """Ctrl-C ends the race early, and the server then has its results so far."""
    try:
        patience = DRAWING_PATIENCE if server.view else LOCAL_PATIENCE
        if server.view and server.view.with_person:  # who may take any time to start
            patience = math.inf
        drive_seats(server, {seat: pilots[seat] for seat in server.ports}, observers, patience)
        server.process.wait(None)  # robots may still be racing
    except TorcsFault as fault:
        raise server.process.fault(f"failed: {fault}") from None
    except (KeyboardInterrupt, StopRace):
        server.process.stop()
