"""A season's folder of results. Each race is kept with a key of all that decided it, and is reused only under that."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from racer.records.recording import read_record
from racer.seasons.results import QUALIFYING, Fixture, RaceResult
from racer.seasons.team_files import STATE_FILE, Revision
from racer.storage import write_text
from racer.training.run_folder import check_plain
from sim_bridge.cache import digest
from sim_bridge.errors import RacerError
from sim_bridge.torcs.catalog import plain

FORMAT = 1
RACES, LOCK = "races", ".lock"
RESULTS, TABLE, RACE_TABLE, INDEX = "results.json", "standings.csv", "races.csv", "index.html"
CHART_LIBRARY = f"{RACES}/plotly.js"
LONGEST_SLUG = 24  # letters of a team's name in a file's


@dataclass
class State:
    format: int = FORMAT
    teams: dict[str, Revision] = field(default_factory=dict)


@dataclass(frozen=True)
class Kept:
    key: str
    looks: str  # a digest of what only its recording and its page show
    result: RaceResult


_STATE, _KEPT = TypeAdapter(State), TypeAdapter(Kept)


def _slug(team: str) -> str:
    """Safe on any system, and distinct also where names differ only in their case or their signs."""
    words = re.findall("[a-z0-9]+", team.lower())
    return f"{'-'.join(words)[:LONGEST_SLUG] or 'team'}-{digest(team)[:8]}"


def race_file(fixture: Fixture, suffix: str) -> str:
    """Its path within the folder."""
    which = _slug(fixture.grid[0]) if fixture.stage == QUALIFYING else fixture.number
    return f"{RACES}/round-{fixture.round}-{plain(fixture.stage)}{f'-{which}' if which else ''}{suffix}"


def log_file(fixture: Fixture, team: str) -> str:
    return race_file(fixture, ".log.txt" if fixture.stage == QUALIFYING else f"-{_slug(team)}.log.txt")


class SeasonFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _claim(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            names = {child.name for child in self.path.iterdir() if not child.name.startswith(".racer-partial-")}
        except OSError as error:
            raise RacerError(f"Cannot make the folder {self.path}: {error.strerror}. Choose another --out.") from None
        if names - {LOCK} and STATE_FILE not in names:
            raise RacerError(f"{self.path} is not empty, and holds no season's results. Choose another --out.")
        check_plain(self.path, [self.path / name for name in (LOCK, STATE_FILE, RACES)])
        check_plain(self.path, (self.path / RACES).glob("round-*"))

    @contextmanager
    def held(self) -> Iterator[None]:
        self._claim()
        try:
            held = FileLock(self.path / LOCK).acquire(timeout=0)
        except Timeout:
            raise RacerError(f"A season is running in {self.path}. Wait for it, or choose another --out.") from None
        with held:
            yield

    def read_state(self) -> State:
        if not (file := self.path / STATE_FILE).exists():
            return State()
        try:
            state = _STATE.validate_json(file.read_bytes())
        except ValidationError:
            raise RacerError(f"{file} is damaged, or is no season's. Choose another --out.") from None
        if state.format != FORMAT:
            raise RacerError(f"{file} has format {state.format}. Upgrade torcs-racer, or choose another --out.")
        return state

    def write_state(self, state: State) -> None:
        write_text(self.path / STATE_FILE, _STATE.dump_json(state).decode())

    def _kept_in(self, file: Path) -> Kept | None:
        with suppress(OSError, ValidationError):
            kept = _KEPT.validate_json(file.read_bytes())
            if kept.result.fixture.grid and file == self.path / race_file(kept.result.fixture, ".json"):
                return kept
        return None

    def kept(self, fixture: Fixture) -> Kept | None:
        """Only if all its files are there, and its recording is whole."""
        kept = self._kept_in(self.path / race_file(fixture, ".json"))
        if not (kept and all(file.is_file() for file in self._files_of(kept.result))):
            return None
        try:
            if kept.result.took_place:
                read_record(self.path / race_file(fixture, ".rec"))
        except RacerError:
            return None
        return kept

    def keep(self, kept: Kept) -> None:
        """Last of a race's files, so that it vouches for the others."""
        write_text(self.path / race_file(kept.result.fixture, ".json"), _KEPT.dump_json(kept, indent=1).decode())

    def _files_of(self, result: RaceResult) -> list[Path]:
        names = [race_file(result.fixture, suffix) for suffix in (".json", *(".rec", ".html") * result.took_place)]
        names += [log_file(result.fixture, own.team) for own in result.teams if own.has_log]
        return [self.path / name for name in names]

    def _remove(self, file: Path) -> None:
        if kept := self._kept_in(file):
            for own in self._files_of(kept.result):
                own.unlink(missing_ok=True)

    def forget(self, fixture: Fixture) -> None:
        """A race is about to be run anew, so the tables no longer hold either."""
        for name in (RESULTS, TABLE, RACE_TABLE, INDEX):
            (self.path / name).unlink(missing_ok=True)
        self._remove(self.path / race_file(fixture, ".json"))

    def forget_all_but(self, fixtures: Iterable[Fixture]) -> None:
        """Those of an earlier version of the season. Files that we did not write stay."""
        wanted = {self.path / race_file(fixture, ".json") for fixture in fixtures}
        for file in set((self.path / RACES).glob("round-*.json")) - wanted:
            self._remove(file)
