"""The loop over the ticks of a race on another's server."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from racer.racing.ticks import Observer
from sim_bridge.engines.connection import Connection
from sim_bridge.errors import TorcsFault
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.client import ScrClient
from sim_bridge.scr.quiet import undisturbed
from sim_bridge.torcs.results import FINISHED, STOPPED, Lap, Result

RUN_OUT = 2.5  # seconds; TORCS's console drives on for up to 2 after the flag
GRID_PATIENCE = 60.0  # seconds for the race's other clients to arrive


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
