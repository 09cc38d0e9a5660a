"""All the cars of an environment, in however many TORCS processes: launched, relaunched and stepped together."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.batch import Batch, Order
from sim_bridge.engines.udp import UdpEngine
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.scr.telemetry import Telemetry

log = logging.getLogger("sim_bridge")
MOST_FAULTS_IN_A_ROW = 4
HEALTHY_TICKS = 50  # a TORCS that has run this long has recovered


@dataclass
class Unit:
    """One TORCS and the cars in it."""

    engine: Batch | UdpEngine
    cars: slice
    working: bool = False
    episodes: int = 0  # since its launch
    ticks: int = 0
    faults: int = 0  # in a row
    owner: int = 0  # the process that launched it

    @property
    def inherited(self) -> bool:
        """Whether this is a copy made by fork, whose TORCS belongs to the parent."""
        return self.owner not in (0, os.getpid())

    @property
    def remote(self) -> bool:
        return isinstance(self.engine, UdpEngine) and self.engine.client is not None and self.engine.server is None


class Fleet:
    def __init__(self, units: list[Unit], relaunch_every: int) -> None:
        self.units, self._relaunch_every = units, relaunch_every
        self.size = units[-1].cars.stop
        self.telemetry = Telemetry.blank(self.size)
        self.lost = np.zeros(self.size, bool)  # their TORCS has failed
        self.dismissed = np.zeros(self.size, bool)  # their server has ended the race
        self.launches = 0

    def _fail(self, unit: Unit, fault: TorcsFault) -> None:
        unit.faults = 1 if unit.ticks >= HEALTHY_TICKS else unit.faults + 1
        unit.working, unit.ticks = False, 0
        self.lost[unit.cars] = True
        if isinstance(unit.engine, UdpEngine) and not unit.engine.can_recover:
            raise fault
        if unit.faults >= MOST_FAULTS_IN_A_ROW:
            unit.faults = 0
            raise RacerError(f"Giving up after {MOST_FAULTS_IN_A_ROW} failures in a row. {fault}")
        log.warning("The episode is cut short and TORCS is relaunched. %s", fault)

    def _attempt(self, unit: Unit, action: Callable[..., object], *arguments: Array) -> None:
        try:
            action(*arguments)
        except TorcsFault as fault:
            self._fail(unit, fault)

    def _collect(self, unit: Unit) -> None:
        self.telemetry.data[unit.cars] = unit.engine.receive()
        self.dismissed[unit.cars] = unit.engine.race_over

    def obey(self, commands: Array) -> None:
        """All engines get their commands before any is waited for, so they work side by side."""
        busy = [unit for unit in self.units if unit.working and commands[unit.cars, 0].any()]
        for unit in busy:
            if unit.inherited:
                raise RacerError(
                    "This environment was copied by fork, and its TORCS belongs to the parent process. Call reset() "
                    "in the worker, which starts a TORCS of its own, or make the environment there."
                )
            self._attempt(unit, unit.engine.send, commands[unit.cars])
        for unit in busy:
            if unit.working:
                unit.ticks += 1
                self._attempt(unit, lambda unit=unit: self._collect(unit))

    def worn(self, unit: Unit) -> bool:
        return 0 < self._relaunch_every * (unit.cars.stop - unit.cars.start) <= unit.episodes

    def _disown(self, unit: Unit) -> None:
        if unit.remote:
            raise RacerError(
                "This environment was copied by fork, and its server is in use by the parent process. Make the "
                "environment in the worker, with a port of its own."
            )
        unit.working, unit.owner, self.lost[unit.cars] = False, 0, True

    def start(self, commands: Array, relaunch: bool = False) -> None:
        """Starts new episodes, in a new TORCS where the old one has failed or is due for a relaunch."""
        for unit in self.units:
            if unit.inherited:
                self._disown(unit)
            own = np.zeros_like(commands)
            own[unit.cars] = commands[unit.cars]
            starting = own[unit.cars, 0] != Order.IDLE
            if not starting.any():
                continue
            if starting.all() and (relaunch or self.worn(unit)):
                unit.working = False
            elif unit.working:
                self.obey(own)
            if not unit.working:  # cars that were not starting have lost their episodes, and end at the next step
                self.lost[unit.cars] = True
                own[own[:, 0] == Order.REWIND, 0] = Order.GRID
            while not unit.working:
                unit.working, unit.episodes, unit.owner = True, 0, os.getpid()
                self.launches += 1
                self._attempt(unit, unit.engine.launch)
                self.obey(own)
            self.lost[unit.cars] &= ~starting
            unit.episodes += int(starting.sum())

    def close(self) -> None:
        for unit in self.units:
            if not (unit.inherited and unit.remote):  # leaving a server restarts its race
                unit.engine.close()
            unit.working = False
