"""The last phase of a run with `specialists`. Each is an ordinary run from the best driver, which then adopts it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from racer.config.racing_recipes import tracks_on
from racer.config.schema import Config
from racer.drivers.driver import DRIVER_FILE, load
from racer.training.heritage import trains_a_specialist
from racer.training.layers import build_config
from racer.training.ranks import from_first_rank, rank
from racer.training.run_folder import RunFolder, check_plain
from sim_bridge.errors import RacerError
from sim_bridge.torcs.catalog import find_track

SHARED_SETTINGS = ("seed", "device", "threads", "ray", "collectors", "callbacks")  # with the whole run
Train = Callable[[Config, RunFolder, str], bool]  # takes a name for the phase too, and tells whether it has finished


def specialist_config(config: Config, folder: RunFolder, track: str) -> Config:
    """As `racer train --start-from RUN --track TRACK`, on each TORCS of the run that has the track."""
    torcs = [own for own in config.sim.torcs if tracks_on([own], [track])] or config.sim.torcs
    values = {"start_from": str(folder.path), "steps": config.specialist_steps, "sim": {"track": track, "torcs": torcs}}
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


def train_specialists(config: Config, folder: RunFolder, train: Train) -> bool:
    """Those that are not finished. It tells whether all are now."""
    for number, (track, name, own) in enumerate(list(_folders(config, folder)), 1):
        if not from_first_rank(_is_finished(own)):
            phase = f"{name}, specialist {number} of {len(config.specialists)}"
            if not train(specialist_config(config, folder, track), own, phase):
                return False
        if rank() == 0:
            own.checkpoint.unlink(missing_ok=True)  # its replay buffer is large
            _adopt(folder, own, name)
    return True
