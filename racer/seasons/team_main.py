"""A team's process. It is sent its task and then each state, one JSON line each, and answers every line with one."""

import faulthandler
import json
import logging
import os
import random
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from racer.consent import trusting
from sim_bridge.errors import RacerError, unexpected
from sim_bridge.field.entrants import ClientEntrant, Entrant
from sim_bridge.field.naming import entrant_of
from sim_bridge.pilots.client import SupervisedClientPilot
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import ScrCar

SHOW_STACK = signal.SIGUSR1  # it then writes to its log where it is


def _saved_entrant(given: str) -> Entrant:
    from racer.racing.entrants import saved_entrant  # slow to import, and most teams need none of it

    return saved_entrant(given)


def _pilot_for(task: dict[str, Any]) -> Pilot:
    os.chdir(task["season_folder"])
    entrant = entrant_of(task["driver"], _saved_entrant).called(task["name"])
    if isinstance(entrant, ClientEntrant):
        return SupervisedClientPilot(entrant.words, entrant.name)
    entrant.file = entrant.file and Path(entrant.file).resolve()
    os.chdir(task["folder"])
    random.seed(task["seed"])
    np.random.seed(task["seed"])
    pilot = entrant.pilot(find_track(task["track"], task["torcs"]), ScrCar(task["car"]))
    if pilot.camera:
        raise RacerError("It drives by the camera, and a season's races draw no 3D view.")
    return pilot


def _send(line: socket.socket, **message: Any) -> None:
    line.sendall(json.dumps(message).encode() + b"\n")


def _race(pilot: Pilot, line: socket.socket, states: BinaryIO) -> None:
    _send(line, angles=pilot.angles)
    told = 0
    for state in states:
        controls = pilot(Telemetry(np.array(json.loads(state), float)))
        if getattr(pilot, "has_stopped", False):
            raise RacerError("Its program ended, or asked for a restart.")
        mishaps = [(own.state.data.tolist(), own.cause) for own in pilot.mishaps[told:]]
        told += len(mishaps)
        _send(line, controls=controls.tolist(), mishaps=mishaps)


def main() -> None:
    with suppress(OSError):  # if memory runs out, the system is to end a team's process and none of the race's
        Path("/proc/self/oom_score_adj").write_text("1000")
    faulthandler.enable()
    faulthandler.register(SHOW_STACK)
    logging.getLogger("sim_bridge").propagate = False  # a team's own logging must not repeat our warnings
    line = socket.socket(socket.AF_UNIX)
    line.connect("\0" + sys.argv[1])
    messages = line.makefile("rb")
    task = json.loads(messages.readline())
    try:
        with trusting(task["trust"]), (pilot := _pilot_for(task)).started():
            _race(pilot, line, messages)
    except BaseException as error:  # a team's code may raise anything
        _send(line, error=str(error if isinstance(error, RacerError) else unexpected(error)))
    os._exit(0)  # without waiting for threads that the team has left running
