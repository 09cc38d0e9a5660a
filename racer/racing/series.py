"""The races of one evaluation: on each track and TORCS, one or several, with the opponents in different orders."""

import math
import random
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from racer.racing.entrants import RecordedEntrant, entrants_of
from racer.racing.replays import ReplayRunner
from racer.racing.runner import RaceSettings, Runner, runner_of
from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant
from sim_bridge.field.naming import with_distinct_names
from sim_bridge.field.seats import DEFAULT_TRACK

MOST_RACES = 1000  # per track


def _possible_orders(opponents: Sequence[Entrant]) -> int:
    copies = Counter(opponent.source for opponent in opponents).values()
    return math.factorial(len(opponents)) // math.prod(map(math.factorial, copies))


def grid_orders(opponents: Sequence[Entrant], most: int, seed: int) -> list[list[Entrant]]:
    """The given order, and then shuffled ones. No two are the same."""
    shuffler, order = random.Random(seed), list(opponents)
    orders: dict[tuple[Hashable, ...], list[Entrant]] = {}
    while len(orders) < min(most, _possible_orders(opponents)):
        orders.setdefault(tuple(opponent.source for opponent in order), order)
        order = shuffler.sample(order, len(order))
    return list(orders.values())


def own_tracks(entrant: Entrant, settings: RaceSettings) -> tuple[str, ...]:
    tracks = entrant.tracks or (DEFAULT_TRACK,)
    if not settings.connect:
        return tracks
    return ("",) if entrant.finds_its_way else tracks[:1]  # a server runs one, and does not tell which


def require_own_race(recorded: RecordedEntrant, tracks: Sequence[str], settings: RaceSettings, *more: Any) -> None:
    """`more` is true if the user has asked for anything else of the race."""
    if tracks or any(more) or settings != RaceSettings(settings.laps):
        raise RacerError(f"{recorded.name} is a recording, which brings its own race. Leave out the race's options.")


def series_of(
    entrant: Entrant, tracks: Sequence[str], settings: RaceSettings, opponents: Any, races: int
) -> list[Runner]:
    """By default on the driver's own tracks and first TORCS. It keeps its seat. All are checked before any is run."""
    if isinstance(entrant, RecordedEntrant):
        require_own_race(entrant, tracks, settings, opponents, races > 1)
        return [ReplayRunner(entrant.record)]
    require(1 <= races <= MOST_RACES, "--races", races, f"from 1 to {MOST_RACES}")
    entrant, *others = with_distinct_names([entrant, *entrants_of(opponents)])  # the same in every order
    orders = grid_orders(others, races, settings.seed)
    if len(orders) < races and not (settings.noisy or settings.late_replies):
        raise RacerError(
            f"--races is {races}, but only {len(orders)} can differ, since the same grid gives the same race. "
            "Add opponents, --noisy or --late-replies."
        )
    versions = [settings.torcs] if settings.connect else [(torcs,) for torcs in settings.torcs_for(entrant)]
    return [
        runner_of([entrant, *order], track, replace(settings, torcs=torcs, seed=abs(settings.seed) + number))
        for track in tracks or own_tracks(entrant, settings)
        for torcs in versions
        for number, order in enumerate(islice(cycle(orders), races))
    ]


def first_race(entrant: Entrant, track: str, settings: RaceSettings, opponents: Any) -> Runner:
    require(len(settings.torcs) <= 1, "--torcs", " ".join(settings.torcs), "one version or folder, for one race")
    tracks = [track] if track else [] if isinstance(entrant, RecordedEntrant) else own_tracks(entrant, settings)[:1]
    return series_of(entrant, tracks, settings, opponents, races=1)[0]
