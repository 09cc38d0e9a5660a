"""The loops over the ticks of a race: in the local engine, or on another's server."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.connection import Connection
from sim_bridge.engines.udp import as_img_field, fetch_picture
from sim_bridge.errors import TorcsFault
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.quiet import undisturbed
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.results import FINISHED, STOPPED, Lap, Result
from sim_bridge.torcs.server import LOOPBACK, Server

RUN_OUT = 2.5  # seconds; TORCS's console drives on for up to 2 after the flag
GRID_PATIENCE = 60.0  # seconds for the race's other clients to arrive
LOCAL_PATIENCE, DRAWING_PATIENCE = 30.0, 120.0  # seconds for the local engine, and for it with a 3D view
Observer = Callable[[Telemetry, Array], None]  # called after each reply has gone out; it must be quick


class StopRace(Exception):
    """An observer raises it to end a local race here, as Ctrl-C would."""


def _client_for(server: Server, port: int, pilot: Pilot, patience: float) -> ScrClient:
    return ScrClient(
        (LOOPBACK, port), pilot.angles, patience=patience, lock_step=True, alive=lambda: server.process.running
    )


def _answer(server: Server, client: ScrClient, pilot: Pilot, observers: Sequence[Observer]) -> bool:
    """One tick of one car. Returns whether it is still racing."""
    state = client.receive()
    if state is None:
        return False
    if pilot.wants_picture and not state.counting_down:
        state.extra["img"] = as_img_field(fetch_picture(server, client))
    controls = pilot(state)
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
                if not _answer(server, client, pilots[seat], observers.get(seat, ())):
                    del clients[seat]


def race_locally(server: Server, pilots: Sequence[Pilot], observers: Mapping[int, Sequence[Observer]]) -> None:
    """Ctrl-C ends the race early, and the server then has its results so far."""
    try:
        patience = DRAWING_PATIENCE if server.view else LOCAL_PATIENCE
        drive_seats(server, {seat: pilots[seat] for seat in server.ports}, observers, patience)
        server.process.wait(None)  # robots may still be racing
    except TorcsFault as fault:
        raise server.process.fault(f"failed: {fault}") from None
    except (KeyboardInterrupt, StopRace):
        server.process.stop()


def _run_out(client: ScrClient, pilot: Pilot) -> None:
    """Alone, leaving restarts the server, so it first gets the time to end a race of this length by itself.
    Among other cars we stay to the end: a restart would wipe their race, and a parked car is in their way."""
    while client.racing and (state := client.receive()) is not None and state.lap_time < RUN_OUT:
        client.send(pilot(state))
    if client.racing and client.has_company:
        assert state
        client.send(pilot(state))
        logging.getLogger("racer").warning(
            "Our laps are done, but other cars are in this race. Driving on until it ends; Ctrl-C leaves sooner."
        )
        while (state := client.receive()) is not None:
            client.send(pilot(state))


def race_remotely(connection: Connection, pilot: Pilot, laps: int, observers: Sequence[Observer] = ()) -> Result:
    """Drives until the laps are done or the server ends the race. Times are the server's own lastLapTime."""
    times: list[float] = []
    last, top_speed, outcome = None, 0.0, STOPPED
    with undisturbed(), suppress(KeyboardInterrupt):
        try:
            connection.launch()
            connection.join()
            client = connection.client
            assert client
            while len(times) < laps:
                state = client.receive(0 if last else GRID_PATIENCE)
                if state is None:
                    break
                controls = pilot(state)
                client.send(controls)
                if state.laps > len(times):
                    times.append(round(float(state.last_lap_time), 3))
                last, top_speed = state, max(top_speed, float(state.speed_x))
                pilot.check_server(state)
                for observe in observers:
                    observe(state, controls)
        except TorcsFault as fault:
            raise connection.explain(fault) from None
        # A server that ends the race just after the line has run its distance; elsewhere it has dropped the car.
        at_the_flag = bool(times) and last is not None and last.lap_time < RUN_OUT
        outcome = FINISHED if len(times) >= laps or at_the_flag else "ended by the server"
        with suppress(TorcsFault):  # our own race is run
            _run_out(client, pilot)
    damage = int(last.damage) if last else 0
    position = int(np.nan_to_num(last.position)) if last else 0
    ended_at = sum(times) if outcome == FINISHED else None
    return Result(
        tuple(Lap(time, None) for time in times), outcome, damage, round(top_speed, 1), position, None, ended_at
    )
