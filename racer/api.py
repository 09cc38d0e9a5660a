"""The Python API. The command line does the same things."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from racer.config.layers import build_config
from racer.consent import trusting
from racer.racing.entrants import Entrant, Source
from racer.racing.evaluation import episode_summary, race_summary, robots_beside, solo_events
from sim_bridge.engines.simulation import Simulation
from sim_bridge.settings import merged

if TYPE_CHECKING:
    from racer.training.runs import Run


def train(preset: str = "fast", *, out: str | Path | None = None, **settings: Any) -> "Run":
    """Trains a driver. Settings are those of a config file, with tables as dicts; those of [sim], such as
    track and car, may be given directly."""
    from racer.training.runs import start

    direct = {field.name: settings.pop(field.name) for field in fields(Simulation) if field.name in settings}
    return start(build_config(preset, merged(settings, {"sim": direct})), None if out is None else Path(out))


def resume(folder: str | Path, *, trust: bool = False, **changes: Any) -> "Run":
    """Uses up a run's budget or, given minutes or steps, trains that much more."""
    from racer.training import runs

    with trusting(trust):
        return runs.resume(Path(folder), changes)


def evaluate(
    driver: Source,
    *,
    track: str | Sequence[str] = (),
    car: str = "",
    laps: int = 5,
    episodes: int = 10,
    seed: int = 0,
    noisy: bool = False,
    connect: str = "",
    launch: str = "",
    robots: bool = True,
    late_replies: float = 0,
    trust: bool = False,
) -> list[dict[str, Any]]:
    """One dict per track, as `racer evaluate --json` prints them."""
    entrant = Entrant.named(driver)
    if entrant.driver and entrant.driver.env:
        with trusting(trust):
            return [episode_summary(entrant.driver, episodes, seed)]
    tracks = [track] if isinstance(track, str) else track
    chance = {"noise_seed": abs(seed) if noisy else None, "late_replies": late_replies, "late_seed": abs(seed)}
    summaries = []
    for event in solo_events(entrant, tracks, laps, car=car, connect=connect, launch=launch, **chance):
        with robots_beside(event, robots) as robot_lap:
            summaries.append(race_summary(event, event.run(), robot_lap()))
    return summaries
