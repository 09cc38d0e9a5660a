"""The last phase of a run with `specialists`. Each is an ordinary run from the best driver, which then adopts it.

One that voids laps or steers nervously is trained a second time, for longer and more carefully.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from racer.config.racing_recipes import CAREFUL_SPECIALIST, tracks_on
from racer.config.schema import Config
from racer.drivers.driver import DRIVER_FILE, Driver, load
from racer.drivers.entrant import DriverEntrant
from racer.racing.evaluation import evaluated
from racer.racing.runner import RaceSettings
from racer.training.heritage import trains_a_specialist
from racer.training.layers import build_config
from racer.training.ranks import from_first_rank, rank
from racer.training.run_folder import RunFolder, check_plain
from racer.training.signals import stop_signals
from sim_bridge.errors import RacerError
from sim_bridge.settings import merged
from sim_bridge.torcs.catalog import find_track

SHARED_SETTINGS = ("seed", "device", "threads", "ray", "collectors", "callbacks")  # with the whole run
CHECKED_LAPS = 5
MOST_REVERSALS = 2  # of the steering, a second
CAREFUL_STEPS_FACTOR = 2
Train = Callable[[Config, RunFolder, str], bool]  # takes a name for the phase too, and tells whether it has finished


def specialist_config(config: Config, folder: RunFolder, track: str, careful: bool = False) -> Config:
    """As `racer train --start-from RUN --track TRACK`, on each TORCS of the run that has the track."""
    torcs = [own for own in config.sim.torcs if tracks_on([own], [track])] or config.sim.torcs
    values = {"start_from": str(folder.path), "steps": config.specialist_steps, "sim": {"track": track, "torcs": torcs}}
    if careful:
        values = merged(values, CAREFUL_SPECIALIST, {"steps": CAREFUL_STEPS_FACTOR * config.specialist_steps})
    own = build_config(values=values).resolved()
    if not trains_a_specialist(own, load(folder.best)):
        raise RacerError(f"The driver in {folder.path} is saved, but cannot have specialists: it does not go anywhere.")
    return replace(own, **{name: getattr(config, name) for name in SHARED_SETTINGS})


def _is_finished(own: RunFolder) -> bool:
    return (own.best / DRIVER_FILE).exists() and not own.checkpoint.exists()


def _adopt(folder: RunFolder, own: RunFolder, name: str) -> None:
    driver, trained = load(folder.best), load(own.best)
    maps = [track for track in driver.maps if track.name != name]
    maps += [track for track in trained.maps if track.name == name]
    specialists = driver.specialists | {name: trained.specialists[name]}
    replace(driver, specialists=specialists, maps=tuple(maps)).save(folder.best)


def _folders(config: Config, folder: RunFolder) -> Iterator[tuple[str, str, RunFolder]]:
    """With each its track and that track's name."""
    for track in config.specialists:
        own = folder.specialist(name := find_track(track, config.sim.torcs[0]).name)
        check_plain(folder.path, [own.path.parent, own.path, *own.path.rglob("*")])
        yield track, name, own


def _standing(driver: Driver) -> tuple[float, bool]:
    """The share of its trial that it finished, and whether it is more than the network that its run started from."""
    return driver.training.get("eval/finished_share", 0), driver.training["steps"] > 0


def needs_more_care(own: RunFolder, track: str) -> bool:
    """By its trials, and then by a race."""
    driver = load(own.best)
    finished_share, has_learned = _standing(driver)
    if finished_share < 1 or not has_learned:
        return True
    (race,) = evaluated(DriverEntrant(driver), [track], RaceSettings(CHECKED_LAPS), (), 1, robots=False)
    valid_laps = sum(lap["valid"] for lap in race["laps"])
    return valid_laps < CHECKED_LAPS or race["steering_reversals"] > MOST_REVERSALS


def _end_first_try(own: RunFolder, track: str) -> bool:
    """Decides whether there is to be a second, and tells whether it could. After a signal, a resumed run decides."""
    with stop_signals() as interrupted:
        needs_care = needs_more_care(own, track)
    if interrupted():
        return False
    if needs_care:
        own.careful.path.mkdir(exist_ok=True)  # which tells a resumed run too
    own.checkpoint.unlink()  # its replay buffer is large
    return True


def _better_try(own: RunFolder) -> RunFolder:
    """Of equals, the careful one."""
    tries = [own.careful, own] if own.careful.path.exists() else [own]
    return max(tries, key=lambda each: _standing(load(each.best)))


def _train_one(config: Config, folder: RunFolder, track: str, own: RunFolder, phase: str, train: Train) -> bool:
    if not from_first_rank(_is_finished(own)):
        if not train(specialist_config(config, folder, track), own, phase):
            return False
        if not from_first_rank(rank() == 0 and _end_first_try(own, track)):
            return False
    if from_first_rank(own.careful.path.exists() and not _is_finished(own.careful)):
        if not train(specialist_config(config, folder, track, careful=True), own.careful, f"{phase}, more carefully"):
            return False
        if rank() == 0:
            own.careful.checkpoint.unlink()
    return True


def train_specialists(config: Config, folder: RunFolder, train: Train) -> bool:
    """Those that are not finished. It tells whether all are now."""
    for number, (track, name, own) in enumerate(list(_folders(config, folder)), 1):
        phase = f"{name}, specialist {number} of {len(config.specialists)}"
        if not _train_one(config, folder, track, own, phase, train):
            return False
        if rank() == 0:
            _adopt(folder, _better_try(own), name)
    return True
