"""Runs a season: every qualifying, then every heat, then every final, each stage on all cores."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import sim_bridge
from racer.outputs.colours import colours_of
from racer.outputs.report.pages import write_chart_library
from racer.outputs.report.race_page import write_race_report
from racer.racing.parallel import side_by_side
from racer.records.record import Record
from racer.records.recording import read_record, save_record
from racer.seasons.folder import CHART_LIBRARY, INDEX, Kept, SeasonFolder, State, log_file, race_file
from racer.seasons.page import write_page
from racer.seasons.race import race_settings, run_race, track_of
from racer.seasons.results import QUALIFYING, Fixture, RaceResult
from racer.seasons.rules import Round
from racer.seasons.season import Season, read_season
from racer.seasons.tables import results_of, write_tables
from racer.seasons.team_files import Revision, contents_of
from racer.storage import write_text
from sim_bridge.cache import digest, fingerprint
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.pilots.client_ports import bind_shared
from sim_bridge.torcs.fingerprint import race_fingerprint
from sim_bridge.torcs.race import Race, ScrCar

Tell = Callable[[Season, RaceResult, bool], None]  # as each race ends; the last says that it was run earlier


@cache
def _our_code() -> str:
    folders = (Path(__file__).parents[1], Path(sim_bridge.__file__).parent)
    return fingerprint(*(file for folder in folders for file in sorted(folder.rglob("*.py"))))


def _check_scr_port(season: Season) -> None:
    """That it is busy is no team's fault."""
    if names := [team.name for team in season.teams.values() if team.has_fixed_port]:
        try:
            bind_shared().close()
        except RacerError as error:
            raise RacerError(f"{error} End it: the client of {names[0]} is told no {{port}}, and needs that.") from None


class SeasonRun:
    def __init__(self, season: Season, folder: SeasonFolder, tell: Tell) -> None:
        self._season, self._folder, self._tell = season, folder, tell
        self.colours = colours_of(list(season.teams))
        self._tracks = [race_fingerprint(Race(track, (ScrCar(season.settings.car),))) for track in season.tracks]
        self.edits: dict[str, str] = {}  # by team, a file that has changed while it was racing
        self._state = self._revised(folder.read_state())
        self._revisions = {name: revision.key for name, revision in self._state.teams.items()}
        folder.write_state(self._state)

    def _revised(self, earlier: State) -> State:
        state = State()
        for name, contents in contents_of(list(self._season.teams.values()), self._season).items():
            revision = earlier.teams.get(name, Revision(contents))
            if changes := revision.changes(contents):
                warn_once(f"The races of {name} are run again, since {revision.cause(contents)}.")
            state.teams[name] = Revision(contents, revision.number + 1) if changes else revision
        return state

    def _note_changes(self, ended: Fixture) -> None:
        for name, contents in contents_of([self._season.teams[team] for team in ended.grid], self._season).items():
            if (revision := self._state.teams[name]).changes(contents):
                if edited := revision.note_outputs(contents):
                    self.edits[name] = min(edited)
                self._folder.write_state(self._state)

    def _key(self, fixture: Fixture) -> str:
        settings, teams = self._season.settings, [self._season.teams[name] for name in fixture.grid]
        drivers = [
            (team.driver, team.absence, team.built_in and team.built_in.source, self._revisions[team.name])
            for team in teams
        ]
        race = (fixture, race_settings(self._season, fixture), self._tracks[fixture.round - 1])
        return digest(race, drivers, settings.start_seconds, settings.reply_seconds, _our_code())

    def _looks(self, fixture: Fixture) -> str:
        paint = [(self._season.teams[name].livery, self.colours[name]) for name in fixture.grid]
        return digest(self._season.settings.title, paint)

    def _publish(self, fixture: Fixture, record: Record) -> None:
        season, folder = self._season, self._folder.path
        liveries = {name: team.livery for name, team in season.teams.items() if team.livery}
        record = record.dressed(liveries, self.colours)
        save_record(record, folder / race_file(fixture, ".rec"))
        title = f"Round {fixture.round}, {track_of(season, fixture).title}: {fixture.title}"
        links = {season.settings.title: folder / INDEX}
        write_race_report(record, folder / race_file(fixture, ".html"), title, folder / CHART_LIBRARY, links)

    def _settle(self, fixture: Fixture) -> tuple[RaceResult, bool]:
        """Its result, and whether it was run earlier."""
        folder, key, looks = self._folder, self._key(fixture), self._looks(fixture)
        if (kept := folder.kept(fixture)) and kept.key == key:
            if kept.looks != looks and kept.result.took_place:
                self._publish(fixture, read_record(folder.path / race_file(fixture, ".rec")))
                folder.keep(replace(kept, looks=looks))
            return kept.result, True
        folder.forget(fixture)
        result, record, logs = run_race(self._season, fixture)
        for team, log in logs.items():
            write_text(folder.path / log_file(fixture, team), log)
        if record:
            self._publish(fixture, record)
        folder.keep(Kept(key, looks, result))
        return result, False

    def _stage(self, fixtures: Sequence[Fixture]) -> list[RaceResult]:
        results = []
        with side_by_side([partial(self._settle, fixture) for fixture in fixtures]) as outcomes:
            for result, is_old in outcomes:
                results.append(result)
                if not is_old:
                    self._note_changes(result.fixture)
                self._tell(self._season, result, is_old)
        return results

    def run(self) -> list[Round]:
        settings, teams = self._season.settings, self._season.teams
        rounds = [Round(number, settings.heat_size, settings.seed) for number in range(1, len(self._tracks) + 1)]
        for result in self._stage([Fixture(own.number, QUALIFYING, (team,)) for own in rounds for team in teams]):
            rounds[result.fixture.round - 1].qualifying.append(result)
        for result in self._stage([fixture for own in rounds for fixture in own.heat_fixtures()]):
            rounds[result.fixture.round - 1].heats.append(result)
        for result in self._stage([fixture for own in rounds for fixture in own.final_fixtures()]):
            rounds[result.fixture.round - 1].finals.append(result)
        return rounds


def default_folder(file: Path) -> Path:
    return Path("runs", file.stem)


def run_season(file: Path, out: Path, tell: Tell = lambda season, result, is_old: None) -> dict[str, Any]:
    """Gives what results.json holds."""
    season, folder = read_season(file), SeasonFolder(out)
    _check_scr_port(season)
    with folder.held():
        run = SeasonRun(season, folder, tell)
        write_chart_library(out / CHART_LIBRARY)
        rounds = run.run()
        if run.edits:  # only once, since a team's program may change its own files in every race
            run = SeasonRun(season, folder, tell)
            rounds = run.run()
        for name, edited in run.edits.items():
            warn_once(f"{edited} keeps changing while {name} races, so that team's results may not repeat.")
        folder.forget_all_but(race.fixture for own in rounds for race in own.races)
        results = results_of(season, rounds)
        write_page(results, run.colours, out / INDEX)
        write_tables(results, out)
    return results
