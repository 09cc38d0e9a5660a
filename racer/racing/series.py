"""The races of one evaluation: on each track, one or several, with the opponents in different orders."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

from racer.racing.entrants import DriverLike, Entrant, opponent_of
from racer.racing.replays import ReplayRunner
from racer.racing.runner import RaceSettings, Runner, runner_of
from sim_bridge.errors import RacerError, require

MOST_RACES = 1000  # per track


def require_place(grid: int, opponents: int) -> None:
    require(1 <= grid <= opponents + 1, "--grid", grid, f"from 1 to {opponents + 1}")


def _possible_orders(opponents: Sequence[Entrant]) -> int:
    copies = Counter(opponent.name for opponent in opponents).values()
    return math.factorial(len(opponents)) // math.prod(map(math.factorial, copies))


def grid_orders(opponents: Sequence[Entrant], most: int, seed: int) -> list[list[Entrant]]:
    """The given order, and then shuffled ones. No two are the same."""
    shuffler, order = random.Random(seed), list(opponents)
    orders: dict[tuple[str, ...], list[Entrant]] = {}
    while len(orders) < min(most, _possible_orders(opponents)):
        orders.setdefault(tuple(opponent.name for opponent in order), order)
        order = shuffler.sample(order, len(order))
    return list(orders.values())


def _own_tracks(entrant: Entrant, settings: RaceSettings) -> tuple[str, ...]:
    if not settings.connect:
        return entrant.tracks
    return ("",) if entrant.finds_its_way else entrant.tracks[:1]  # a server runs one, and does not tell which


def series_of(
    entrant: Entrant, tracks: Sequence[str], settings: RaceSettings, opponents: Sequence[DriverLike], races: int
) -> list[Runner]:
    """By default on the driver's own tracks. It keeps its place on the grid. All are checked before any is raced."""
    if entrant.recording:
        if tracks or opponents or races > 1 or settings != RaceSettings(settings.laps):
            raise RacerError(f"{entrant.name} is a recording, which brings its own race. Leave out the race's options.")
        return [ReplayRunner(entrant.recording, entrant.name)]
    require(1 <= races <= MOST_RACES, "--races", races, f"from 1 to {MOST_RACES}")
    require_place(settings.followed + 1, len(opponents))
    orders = grid_orders([opponent_of(opponent) for opponent in opponents], races, settings.seed)
    if len(orders) < races and not (settings.noisy or settings.late_replies):
        raise RacerError(
            f"--races is {races}, but only {len(orders)} can differ, since the same grid gives the same race. "
            "Add opponents, --noisy or --late-replies."
        )
    place, runners = settings.followed, []
    for track in tracks or _own_tracks(entrant, settings):
        for number, order in enumerate(islice(cycle(orders), races)):
            grid = [*order[:place], entrant, *order[place:]]
            runners.append(runner_of(grid, track, replace(settings, seed=abs(settings.seed) + number)))
    return runners


def first_race(entrant: Entrant, track: str, settings: RaceSettings, opponents: Sequence[DriverLike]) -> Runner:
    tracks = [track] if track else [] if entrant.recording else _own_tracks(entrant, settings)[:1]
    return series_of(entrant, tracks, settings, opponents, races=1)[0]
