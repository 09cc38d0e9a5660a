"""The races of a comparison. For each track and seed, every driver starts once from every seat."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from pydantic import Field

from racer.racing.equal_cars import in_equal_cars
from racer.racing.runner import LocalRunner, RaceSettings
from racer.records.record import Record
from sim_bridge.cache import digest
from sim_bridge.errors import RacerError
from sim_bridge.field.entrants import Entrant
from sim_bridge.field.seats import DEFAULT_CAR, DEFAULT_TRACK
from sim_bridge.torcs.catalog import find_car, find_track
from sim_bridge.torcs.params import new_params, section
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import SESSION_NAME, Race
from sim_bridge.torcs.results import Result

MOST_SEEDS = 200
# Metres, around the usual 25, 20 and 10. TORCS has no chance of its own, and most drivers ignore noisy sensors.
GRID_RANGES = {"distance to start": (15, 45), "distance between columns": (16, 24), "offset within a column": (6, 12)}


@dataclass(frozen=True)
class Terms:
    track: tuple[str, ...] = ()
    car: str = ""
    laps: int = 3
    seeds: Annotated[int, Field(ge=1, le=MOST_SEEDS)] = 8
    seed: Annotated[int, Field(ge=0, le=10**9)] = 0  # the first
    noisy: bool = False
    torcs: str = ""


class Outcome(NamedTuple):
    results: dict[str, Result]  # by driver
    course: str  # a digest of every lap time, all damage and the order


def _shared_tracks(entrants: Sequence[Entrant]) -> tuple[str, ...]:
    """A driver that was trained for some tracks is not sent to another unasked."""
    bound = [entrant.tracks for entrant in entrants if entrant.tracks and not entrant.finds_its_way]
    if not bound:
        return (DEFAULT_TRACK,)
    if not (shared := [track for track in bound[0] if all(track in own for own in bound)]):
        raise RacerError("These drivers were trained on different tracks. Choose one with --track.")
    return (shared[0],)


def _shared_car(entrants: Sequence[Entrant]) -> str:
    if len(own := {entrant.own_car.car for entrant in entrants if entrant.own_car}) > 1:
        raise RacerError(f"These drivers were trained in {' and '.join(sorted(own))}. Choose one with --car.")
    return own.pop() if own else DEFAULT_CAR


def _shared_torcs(entrants: Sequence[Entrant]) -> str:
    trained = [entrant.torcs for entrant in entrants if entrant.own_car] or [entrants[0].torcs]
    if not (shared := [torcs for torcs in trained[0] if all(torcs in own for own in trained)]):
        raise RacerError("These drivers were trained for different versions of TORCS. Choose one with --torcs.")
    return shared[0]


def settled(terms: Terms, entrants: Sequence[Entrant]) -> Terms:
    """With what the user has left open. No driver's wishes count for more than another's."""
    (torcs,) = RaceSettings(terms.laps, torcs=(terms.torcs or _shared_torcs(entrants),)).torcs_for(entrants[0])
    tracks = (find_track(name, torcs).reference for name in terms.track or _shared_tracks(entrants))
    car = find_car(terms.car or _shared_car(entrants), torcs)
    return replace(terms, track=tuple(dict.fromkeys(tracks)), car=car, torcs=torcs)


def _spaced_grid(chance: random.Random) -> str:
    spacing = {name: round(chance.uniform(*ends), 2) for name, ends in GRID_RANGES.items()}
    rules = {"type": "race", "Starting Grid": {"rows": 2, "initial height": 0.2, **spacing}}
    return Race.template_of(section(new_params({SESSION_NAME: rules}), SESSION_NAME))


def rotation(entrants: Sequence[Entrant], track: str, seed: int, terms: Terms) -> list[LocalRunner]:
    """The seed spaces the grid, shuffles the drivers and makes the noise. Then each in turn moves to the back."""
    chance = random.Random(seed)
    template = _spaced_grid(chance)
    order = in_equal_cars(sorted(entrants, key=lambda entrant: entrant.name), terms.car, terms.torcs)
    chance.shuffle(order)
    settings = RaceSettings(terms.laps, terms.car, noisy=terms.noisy, seed=seed, torcs=(terms.torcs,))
    runners = [LocalRunner([*order[first:], *order[:first]], track, settings) for first in range(len(order))]
    for runner in runners:
        runner.race = replace(runner.race, template=template)
    preflight(runners[0].race)
    return runners


def _outcome_of(record: Record) -> Outcome:
    results = {
        car.name: Result(car.laps, car.outcome, car.damage, car.top_speed, car.position, car.penalty)
        for car in record.cars
    }
    return Outcome(results, digest(sorted(results.items())))


def raced(runner: LocalRunner) -> Outcome:
    if (record := runner.run()).interrupted:
        raise KeyboardInterrupt
    return _outcome_of(record)
