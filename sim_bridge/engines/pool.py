"""All the cars of an environment, in however many engines: launched, relaunched and stepped together."""

import logging
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.protocol import PERIOD, Engine, Kind
from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.scr.telemetry import Telemetry

log = logging.getLogger("sim_bridge")
MOST_FAULTS_IN_A_ROW = 4
MOST_AT_ONCE = max(2, os.cpu_count() or 1)
HEALTHY_ROUNDS = 50  # a TORCS that has answered this often has recovered


@dataclass
class Member:
    """An engine, and what the pool knows about it."""

    engine: Engine
    cars: slice
    working: bool = False
    episodes: int = 0  # since its launch
    rounds: int = 0  # since its last fault
    faults: int = 0  # in a row
    owner: int = 0  # the process that launched it
    extra: dict[str, Any] = field(default_factory=dict)  # of its latest telemetry

    @property
    def inherited(self) -> bool:
        """Whether this is a copy made by fork, whose TORCS belongs to the parent."""
        return self.owner not in (0, os.getpid())

    def require_own(self) -> None:
        if self.inherited:
            raise RacerError(
                "This environment was copied by fork, and its TORCS belongs to the parent process. Call reset() "
                "in the worker, which starts a TORCS of its own, or make the environment there."
            )


class EnginePool:
    def __init__(self, engines: Sequence[Engine], relaunch_every: int) -> None:
        self.members: list[Member] = []
        cars = 0
        for engine in engines:
            first, cars = cars, cars + engine.races * engine.cars_per_race
            self.members.append(Member(engine, slice(first, cars)))
        self._relaunch_every = relaunch_every
        self.telemetry = Telemetry.blank(cars)
        self.periods = np.zeros(cars, PERIOD)  # of each car's latest DRIVE
        self.failed = np.zeros(cars, bool)  # their TORCS has died or hung
        self.race_over = np.zeros(cars, bool)  # their server has ended the race
        self.others: Array | None = None  # as in Reply
        self.launches = 0

    def run(self, commands: Array) -> None:
        """The engines work side by side, but no more at once than there are cores: a learner in another process would
        otherwise get only one share in dozens."""
        kinds = commands["kind"]
        waiting = deque(member for member in self.members if member.working and np.count_nonzero(kinds[member.cars]))
        busy: deque[Member] = deque()
        while waiting or busy:
            while waiting and len(busy) < MOST_AT_ONCE:
                busy.append(member := waiting.popleft())
                self._send(member, commands[member.cars])
            member = busy.popleft()
            if member.working and not self._receive(member, kinds[member.cars]):
                busy.append(member)
        for name in self.members[0].extra:
            if all(name in member.extra for member in self.members):
                self.telemetry.extra[name] = [value for member in self.members for value in member.extra[name]]

    def _send(self, member: Member, commands: Array) -> None:
        member.require_own()
        try:
            member.engine.send(commands)
        except TorcsFault as fault:
            self._note_fault(member, fault)

    def _receive(self, member: Member, kinds: Array) -> bool:
        """Returns whether the engine is done with its commands."""
        member.rounds += 1
        try:
            reply = member.engine.receive()
        except TorcsFault as fault:
            self._note_fault(member, fault)
            return True
        if reply is None:
            return False
        # An idle car keeps its readings, to which the environment may have added noise or ghosts.
        commanded = slice(None) if np.count_nonzero(kinds) == len(kinds) else kinds.nonzero()
        self.telemetry.data[member.cars][commanded] = reply.telemetry.data[commanded]
        self.periods[member.cars] = reply.periods
        self.race_over[member.cars] = reply.race_over
        if reply.others is not None:
            if self.others is None:
                self.others = np.zeros((len(self.failed), *reply.others.shape[1:]))
            self.others[member.cars] = reply.others
        member.extra = reply.telemetry.extra
        return True

    def _note_fault(self, member: Member, fault: TorcsFault) -> None:
        member.faults = 1 if member.rounds >= HEALTHY_ROUNDS else member.faults + 1
        member.working, member.rounds = False, 0
        self.failed[member.cars] = True
        if not member.engine.can_recover:
            raise fault
        if member.faults >= MOST_FAULTS_IN_A_ROW:
            member.faults = 0
            raise RacerError(f"Giving up after {MOST_FAULTS_IN_A_ROW} failures in a row. {fault}")
        log.warning("The episode is cut short and TORCS is relaunched. %s", fault)

    def _is_due(self, member: Member) -> bool:
        cars = member.cars.stop - member.cars.start
        return 0 < self._relaunch_every * cars <= member.episodes

    def due_for_relaunch(self) -> list[slice]:
        """The cars of each engine that is. It is relaunched when they all start together."""
        return [member.cars for member in self.members if self._is_due(member)]

    def start(self, commands: Array, relaunch: bool = False) -> None:
        """Starts new episodes, in a new TORCS where the old one has failed or is due for a relaunch. There a
        REWIND or REJOIN among the commands is changed to GRID."""
        starting = commands["kind"] != Kind.IDLE.value
        for member in self.members:
            if member.inherited:
                self._disown(member)
            if (relaunch or self._is_due(member)) and starting[member.cars].all():
                member.working = False
        self.run(commands)
        for member in self.members:
            if episodes := np.count_nonzero(starting[member.cars]):
                if not member.working:
                    self._launch(member, commands)
                member.episodes += int(episodes)
        self.failed &= ~starting

    def _launch(self, member: Member, commands: Array) -> None:
        self.failed[member.cars] = True  # cars that are not starting have lost their episodes, and end at the next step
        kinds = commands["kind"][member.cars]
        kinds[(kinds == Kind.REWIND) | (kinds == Kind.REJOIN)] = Kind.GRID  # a new TORCS has no past
        own = np.zeros(len(commands), commands.dtype)
        own[member.cars] = commands[member.cars]
        while not member.working:
            member.working, member.episodes, member.owner = True, 0, os.getpid()
            self.launches += 1
            try:
                member.engine.launch()
            except TorcsFault as fault:
                self._note_fault(member, fault)
            self.run(own)

    def _disown(self, member: Member) -> None:
        if member.engine.borrows_server:
            raise RacerError(
                "This environment was copied by fork, and its server is in use by the parent process. Make the "
                "environment in the worker, with a port of its own."
            )
        member.working, member.owner = False, 0
        self.failed[member.cars] = True

    def pictures(self) -> list[Array]:
        for member in self.members:
            member.require_own()
            if not member.working:
                raise RacerError("There is nothing to render, because a car's TORCS is not running. Call reset().")
        return [picture for member in self.members for picture in member.engine.pictures()]

    def close(self) -> None:
        for member in self.members:
            if not (member.inherited and member.engine.borrows_server):  # leaving a server restarts its race
                member.engine.close()
            member.working = False
