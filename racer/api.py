"""The Python API. The command line does the same things."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from racer import imitation
from racer.collect.pools import head_start
from racer.consent import trusting
from racer.drivers.driver import Driver
from racer.imitation.demonstrations import demonstrations_by, teachers_of
from racer.imitation.pairs import all_pairs
from racer.outputs.destination import writing
from racer.policies.flat_env import shapes_of
from racer.policies.foreign import twin_of, unflatten
from racer.racing.entrants import DriverLike, entrant_of, env_driver_of
from racer.racing.evaluation import episode_summary, evaluated
from racer.racing.runner import RaceSettings
from racer.training.layers import build_config
from sim_bridge.arrays import Array
from sim_bridge.engines.simulation import Simulation
from sim_bridge.plugins import refresh_parts
from sim_bridge.settings import merged, overlay
from sim_bridge.torcs.view import Camera

if TYPE_CHECKING:
    from racer.training.runs import Run


Opponents = DriverLike | Sequence[DriverLike] | Mapping[str, DriverLike]  # the last gives each a name


@contextmanager
def _user_call(trust: bool = False) -> Iterator[None]:
    """A call starts with today's version of the user's own parts."""
    refresh_parts()
    with trusting(trust):
        yield


def _as_tables(settings: dict[str, Any]) -> dict[str, Any]:
    """Those of [sim] may be given directly."""
    direct = {field.name: settings.pop(field.name) for field in fields(Simulation) if field.name in settings}
    return merged(settings, {"sim": direct})


def _several(torcs: str | Path | Sequence[str | Path]) -> tuple[str, ...]:
    return tuple(str(own) for own in ([torcs] if isinstance(torcs, str | Path) else torcs) if own)


def train(preset: str = "fast", *, out: str | Path | None = None, **settings: Any) -> "Run":
    """Trains a driver. Settings are those of a config file, with tables as dicts; those of [sim], such as
    track and car, may be given directly."""
    with _user_call(), head_start(config := build_config(preset, _as_tables(settings))):
        from racer.training.runs import start

        return start(config, None if out is None else Path(out))


def imitate(
    teacher: DriverLike | Sequence[DriverLike],
    preset: str = "fast",
    *,
    laps: int = imitation.LAPS,
    updates: int = imitation.UPDATES,
    critic_steps: int = imitation.CRITIC_STEPS,
    trust: bool = False,
    **settings: Any,
) -> Driver:
    """Clones robots, drivers, pilots or recordings into a driver. Settings are those of `train`."""
    from racer.imitation.clone import clone

    with _user_call(trust):
        teachers = teachers_of(teacher)
    return clone(teachers, preset, _as_tables(settings), laps, updates, critic_steps)


def demonstrate(
    teacher: DriverLike | Sequence[DriverLike], env: Any, *, laps: int = imitation.LAPS, trust: bool = False
) -> tuple[Any, Array]:
    """The teacher's races as a batch of this environment's observations, and one of its actions."""
    with _user_call(trust):
        teachers = teachers_of(teacher)
    random = np.random.default_rng(0)
    with closing(twin_of(env)) as student:
        shapes = shapes_of(student.single_observation_space, student.single_action_space)
        demonstrations = demonstrations_by(teachers, student, laps, random)
    inputs, actions = all_pairs(demonstrations, student.interface, shapes, random)
    return unflatten(inputs, shapes), actions.astype(student.single_action_space.dtype)


def resume(folder: str | Path, *, trust: bool = False, **changes: Any) -> "Run":
    """Uses up a run's budget or, given minutes or steps, trains that much more."""
    from racer.training import runs

    with _user_call(trust):
        return runs.resume(Path(folder), changes)


def evaluate(
    driver: DriverLike,
    *,
    track: str | Sequence[str] = (),
    car: str = "",
    torcs: str | Path | Sequence[str | Path] = (),
    laps: int = 5,
    episodes: int = 10,
    seed: int = 0,
    noisy: bool = False,
    connect: str = "",
    launch: str = "",
    robots: bool = True,
    late_replies: float = 0,
    opponents: Opponents = (),
    grid: int = 1,
    races: int = 1,
    setup: str | Path = "",
    fuel: float = 0,
    trust: bool = False,
) -> list[dict[str, Any]]:
    """One dict per race, as `racer evaluate --json` prints them."""
    tracks = [track] if isinstance(track, str) else track
    with _user_call(trust):
        entrant = entrant_of(driver)
        if learned := env_driver_of(entrant):
            return [episode_summary(learned, episodes, seed)]
        settings = RaceSettings(
            laps, car, str(setup), fuel, grid, connect, launch, noisy, late_replies, seed, torcs=_several(torcs)
        )
        return list(evaluated(entrant, tracks, settings, opponents, races, robots))


def watch(
    driver: DriverLike,
    *,
    track: str = "",
    car: str = "",
    torcs: str | Path = "",
    laps: int = 3,
    opponents: Opponents = (),
    grid: int = 1,
    video: str | Path | None = None,
    size: str = "800x600",
    camera: Camera = "behind",
    speed: float = 1,
    fps: float = 0,
    overlay: bool = True,
    livery: str | Path | Mapping[str, str | Path] | None = None,
    follow: str = "",
    from_: float = 0,
    to: float | None = None,
    highlights: float | None = None,
    setup: str | Path = "",
    fuel: float = 0,
    trust: bool = False,
) -> dict[str, Any]:
    """Shows a race in TORCS's window, or films it. Gives the dict that `evaluate` would."""
    from racer.outputs.video import show_episode
    from racer.outputs.watching import Viewing, WatchedRace, require_display

    film = Path(video).expanduser() if video else None
    with _user_call(trust), writing([film], driver, track, opponents, livery, setup, torcs):
        viewing = Viewing(size, camera, speed, film, fps, overlay, livery, follow, from_, to, highlights)
        entrant = entrant_of(driver)
        learned = env_driver_of(entrant)
        settings = RaceSettings(laps, car, str(setup), fuel, grid, torcs=_several(torcs))
        race = None if learned else WatchedRace(entrant, opponents, track, settings, viewing)
        if not video:
            require_display(entrant, instead='video="race.mp4"')
        if learned:
            viewing.check_for_environment()
            episode_return = show_episode(learned, film, seed=0)
            return {"driver": entrant.name, "env": learned.env, "episodes": 1, "mean_return": episode_return}
        assert race
        return race.summary(race.run())


def report(
    *drivers: DriverLike,
    out: str | Path = "report.html",
    track: str = "",
    against: DriverLike = "",
    follow: str = "",
    car: str = "",
    torcs: str | Path = "",
    laps: int = 5,
    lap: int = 0,
    opponents: Opponents = (),
    grid: int = 1,
    setup: str | Path = "",
    fuel: float = 0,
    trust: bool = False,
) -> Path:
    """Writes one HTML page about runs or drivers, and gives its path."""
    from racer.outputs.report.page import Choices, write_report

    page = Path(out).expanduser()
    with _user_call(trust):
        write_report(
            drivers, page, Choices(track, against, car, laps, lap, opponents, grid, setup, fuel, str(torcs), follow)
        )
    return page


def compare(
    *drivers: Opponents,
    track: str | Sequence[str] = (),
    car: str = "",
    laps: int = 3,
    seeds: int = 8,
    seed: int = 0,
    noisy: bool = False,
    torcs: str | Path = "",
    trust: bool = False,
) -> dict[str, Any]:
    """Races the drivers against each other in equal cars. Gives the dict that `racer compare --json` prints."""
    from racer.comparison.comparing import compared
    from racer.comparison.races import Terms

    terms = {"track": track, "car": car, "laps": laps, "seeds": seeds, "seed": seed, "noisy": noisy, "torcs": torcs}
    with _user_call(trust):
        return compared(drivers, overlay(Terms(), terms))


def league(season: str | Path, out: str | Path | None = None, *, trust: bool = False) -> dict[str, Any]:
    """Runs or resumes the season of this file, by default in runs/NAME. Gives the content of its results.json."""
    from racer.seasons.running import default_folder, run_season

    file = Path(season).expanduser()
    with _user_call(trust):
        return run_season(file, Path(out).expanduser() if out else default_folder(file))
