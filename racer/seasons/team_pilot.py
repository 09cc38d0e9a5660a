"""A team's car in one race. Whatever goes wrong with its program, the car retires and the race goes on."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
from filelock import FileLock

from racer.consent import is_trusting
from racer.seasons.season import Season
from racer.seasons.team_log import TeamLog
from racer.seasons.team_process import TeamFault, TeamProcess
from racer.seasons.teams import Team
from sim_bridge.arrays import Array
from sim_bridge.cache import cached_file
from sim_bridge.field.entrants import Entrant
from sim_bridge.pilots.pilot import Mishap, Pilot
from sim_bridge.scr.telemetry import CONTROL_NAMES, META, Telemetry, make_controls
from sim_bridge.torcs.catalog import Track
from sim_bridge.torcs.race import ScrCar

RETIRE = 2  # as meta: see native/module.h
BY_CHANCE = re.compile(
    r", port \d{5}|, and its race is on port \d+| at 0x[0-9a-f]+"
)  # differs between runs, so no result may hold it
LONGEST_REASON = 300  # letters; the log has it all


def _turn_to_greet(team: Team) -> AbstractContextManager[Any]:
    """Any client may greet SCR's own port, so on this machine they start one at a time."""
    return FileLock(cached_file("greeting.lock", b"")) if team.is_client else nullcontext()


def _gist(story: str) -> str:
    """Of a traceback, the exception."""
    lines = story.partition("Traceback (most recent call last):\n")[2].splitlines()
    errors = [line for before, line in pairwise(lines) if before.startswith(" ") and not line.startswith(" ")]
    gist = BY_CHANCE.sub("", f"Its program raised {errors[-1]}" if errors else story)
    gist = "".join(letter if letter.isprintable() else " " for letter in gist[: LONGEST_REASON + 1])
    return gist if len(gist) <= LONGEST_REASON else f"{gist[:-2]}…"


class TeamPilot(Pilot):
    def __init__(self, team: Team) -> None:
        self.team, self.log = team, TeamLog()
        self.reason = ""  # why it is out
        self._mishaps: list[Mishap] = []

    @property
    def mishaps(self) -> Sequence[Mishap]:
        return self._mishaps

    @contextmanager
    def _faults_noted(self) -> Iterator[None]:
        try:
            yield
        except TeamFault as fault:
            self._give_up(str(fault))
        except (ValueError, LookupError, TypeError):
            self._give_up("Its program garbled the connection to the race.")

    def _give_up(self, story: str) -> None:
        self.reason = _gist(story)
        self.log.write(b"\n" * bool(self.log.size) + f"{story}\n".encode(errors="replace"))
        self._held.close()

    @contextmanager
    def prepared(self, season: Season, track: Track, seed: int) -> Iterator[None]:
        """Its program starts before the grid is made, since a team that does not start gets no seat."""
        team, settings = self.team, season.settings
        task = {"name": team.name, "driver": team.driver, "folder": str(team.folder), "trust": is_trusting()}
        task |= {"season_folder": str(season.file.parent), "track": track.reference, "seed": seed}
        with ExitStack() as self._held:
            with self._faults_noted():
                if team.absence:
                    raise TeamFault(team.absence)
                self._process = TeamProcess(self.log)
                self._held.enter_context(self._process.running())
                self._process.allow(settings.start_seconds)
                with _turn_to_greet(team), self._faults_noted():  # a client that fails is ended within its turn
                    angles = self._process.ask(task | {"car": settings.car, "torcs": settings.torcs})["angles"]
                    self.angles = tuple(map(float, angles))
                if self.reason and team.is_client:
                    self.log.write(b"A client starts by sending SCR(init ...) to the {port} of its command, or 3001.\n")
                self._process.allow(settings.reply_seconds)
            yield
            if not self.reason:
                self._process.let_finish()

    def __call__(self, state: Telemetry) -> Array:
        if not self.reason:
            with self._faults_noted():
                answer = self._process.ask(state.data.tolist())
                controls = np.array(answer["controls"], float).reshape(len(CONTROL_NAMES))
                if not np.isfinite(controls).all():
                    raise TeamFault("Its controls are not finite numbers.")
                self._mishaps += [Mishap(Telemetry(np.array(data)), cause) for data, cause in answer["mishaps"]]
                controls[META] = 0
                return controls
        controls = make_controls(brake=1)
        controls[META] = RETIRE
        return controls


class TeamEntrant(Entrant):
    def __init__(self, pilot: TeamPilot) -> None:
        super().__init__(pilot.team.name)
        self.is_named_by_user, self._pilot = True, pilot

    def pilot(self, track: Track, car: ScrCar) -> Pilot:
        return self._pilot
