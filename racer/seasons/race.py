"""Runs one of a season's races."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple

from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.record import CarRecord, Record
from racer.seasons.results import DID_NOT_START, QUALIFYING, RETIRED, Fixture, RaceResult, TeamResult
from racer.seasons.season import Season
from racer.seasons.team_pilot import TeamEntrant, TeamPilot
from sim_bridge.errors import TorcsFault
from sim_bridge.field.entrants import Entrant, ScriptedEntrant
from sim_bridge.torcs.catalog import Track


class Raced(NamedTuple):
    result: RaceResult
    record: Record | None  # None if nobody started
    logs: dict[str, str]  # of the teams that have one


def track_of(season: Season, fixture: Fixture) -> Track:
    return season.tracks[fixture.round - 1]


def race_settings(season: Season, fixture: Fixture) -> RaceSettings:
    own = season.settings
    laps = own.qualifying_laps if fixture.stage == QUALIFYING else own.laps
    return RaceSettings(laps, own.car, noisy=own.noisy, seed=own.seed + fixture.round - 1, torcs=(own.torcs,))


def _finishers_first(record: Record) -> Record:
    """TORCS ranks by distance, which can put a retired car ahead of a lapped one. The winner becomes the followed."""
    order = sorted(record.cars, key=lambda car: (not car.finished, car.position))
    cars = tuple(replace(car, position=order.index(car) + 1) for car in record.cars)
    return replace(record, cars=cars, followed_seat=record.cars.index(order[0]))


def _result_of(car: CarRecord, seat: int, pilot: TeamPilot | None) -> TeamResult:
    """A program that fails after its car's race has ended changes nothing."""
    return TeamResult(
        car.name,
        car.outcome,
        position=car.position if car.finished else None,
        grid=seat + 1,
        laps=car.laps,
        time=round(car.race_time, 3) if car.finished else None,
        best_lap=car.best_lap,
        damage=car.damage,
        reason=pilot.reason if pilot and car.outcome == RETIRED else "",
        has_log=bool(pilot and pilot.log.size),
    )


def _entrant_of(built_in: Entrant) -> Entrant:
    if isinstance(entrant := built_in.called(built_in.name, by_user=True), ScriptedEntrant):
        entrant.is_blind = False  # the warning is for someone who can choose another driver
    return entrant


def _attempt(season: Season, fixture: Fixture) -> Raced:
    track, settings = track_of(season, fixture), race_settings(season, fixture)
    entrants: list[Entrant] = []
    pilots: dict[str, TeamPilot] = {}
    absent = []
    with ExitStack() as programs:
        for team in map(season.teams.__getitem__, fixture.grid):
            if team.built_in:
                entrants.append(_entrant_of(team.built_in))
                continue
            pilots[team.name] = pilot = TeamPilot(team)
            programs.enter_context(pilot.prepared(season, track, settings.seed))
            if pilot.reason:
                absent.append(TeamResult(team.name, DID_NOT_START, reason=pilot.reason, has_log=True))
            else:
                entrants.append(TeamEntrant(pilot))
        record = _finishers_first(LocalRunner(entrants, track.reference, settings).run()) if entrants else None
        if record and record.interrupted:
            raise KeyboardInterrupt
    seats = sorted(enumerate(record.cars if record else ()), key=lambda seated: seated[1].position)
    results = [_result_of(car, seat, pilots.get(car.name)) for seat, car in seats]
    logs = {name: pilot.log.text() for name, pilot in pilots.items() if pilot.log.size}
    return Raced(RaceResult(fixture, (*results, *absent)), record, logs)


def run_race(season: Season, fixture: Fixture) -> Raced:
    with suppress(TorcsFault):  # many clients end every TORCS on the machine when they lose patience
        return _attempt(season, fixture)
    return _attempt(season, fixture)
