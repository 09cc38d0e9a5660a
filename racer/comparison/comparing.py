"""Runs a comparison on every core, and gives its figures as plain data."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from racer.comparison.measures import analysis
from racer.comparison.races import Outcome, Terms, raced, rotation, settled
from racer.racing.entrants import RecordedEntrant, entrants_of, env_driver_of
from racer.racing.parallel import side_by_side
from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant
from sim_bridge.field.naming import with_distinct_names
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.race import MOST_SCR_CARS


def _entrants(drivers: Sequence[Any]) -> list[Entrant]:
    entrants = with_distinct_names([entrant for given in drivers for entrant in entrants_of(given)])
    require(2 <= len(entrants) <= MOST_SCR_CARS, "The number of drivers", len(entrants), f"from 2 to {MOST_SCR_CARS}")
    for entrant in entrants:
        if isinstance(entrant, RecordedEntrant) or env_driver_of(entrant):
            raise RacerError(f"{entrant.name} cannot drive a new race in TORCS, so it cannot be compared.")
    return entrants


def compared(
    drivers: Sequence[Any], terms: Terms, tell: Callable[[int, int], None] = lambda done, races: None
) -> dict[str, Any]:
    """The figures are over all the tracks. With several, `by_track` has each one's own."""
    entrants = _entrants(drivers)
    terms, names = settled(terms, entrants), [entrant.name for entrant in entrants]
    seeds = range(terms.seed, terms.seed + terms.seeds)
    races = [
        (own, seed, race) for own in terms.track for seed in seeds for race in rotation(entrants, own, seed, terms)
    ]
    outcomes: dict[tuple[str, int], list[Outcome]] = {}
    jobs = [partial(raced, runner) for _, _, runner in races]
    with side_by_side(jobs, all(entrant.is_portable for entrant in entrants)) as ended:
        for done, ((track, seed, _), outcome) in enumerate(zip(races, ended, strict=True), 1):
            outcomes.setdefault((track, seed), []).append(outcome)
            tell(done, len(races))

    def over(tracks: Sequence[str]) -> dict[str, Any]:
        samples = [[race for track in tracks for race in outcomes[track, seed]] for seed in seeds]
        return {"tracks": [find_track(track, terms.torcs).name for track in tracks], **analysis(names, samples)}

    by_track = [over([track]) for track in terms.track] if len(terms.track) > 1 else []
    conditions = {name: getattr(terms, name) for name in ("car", "torcs", "laps", "seeds", "noisy")}
    return {**conditions, **over(terms.track), "by_track": by_track}
