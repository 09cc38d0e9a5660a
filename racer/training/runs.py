"""Starts and resumes runs."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from racer.collect.messages import Provisions
from racer.collect.pools import open_pool, usual_collectors
from racer.config.conflicts import config_from
from racer.config.file import config_text
from racer.config.schema import Config
from racer.consent import is_trusting, remember, requests_in
from racer.drivers.driver import DRIVER_FILE, load
from racer.storage import Misfit, Tree, load_tree, unpacking, write_text
from racer.training.callbacks import Callback
from racer.training.edits import FIXED_SETTINGS, edits_since, refuse_edits
from racer.training.ranks import from_first_rank, joined_ranks, rank
from racer.training.run_folder import RunFolder
from racer.training.session import Session
from racer.training.signals import stop_signals
from sim_bridge.errors import RacerError, require
from sim_bridge.road.track_map import TrackMap

RESUME_SETTINGS = ("minutes", "steps", "device", "threads", "ray", "collectors", "callbacks")


@dataclass(frozen=True)
class Run:
    folder: Path
    steps: int
    seconds: float
    finished: bool  # False if a signal or a callback stopped it early


@contextmanager
def _torch_set_up(config: Config) -> Iterator[str]:
    """Yields the device."""
    try:
        torch.zeros(1, device=config.device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise RacerError(
            f"The device {config.device} cannot be used ({reason}). Use cpu, or install a CUDA build of torch."
        ) from None
    threads = torch.get_num_threads()
    with threadpool_limits(config.threads), joined_ranks(config.device) as device:
        torch.set_num_threads(config.threads)
        torch.set_flush_denormal(True)  # Adam's moments of idle weights would decay into slow arithmetic
        try:
            yield device
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


def _learned_maps(config: Config, folder: RunFolder, resuming: bool) -> tuple[TrackMap, ...]:
    """A driver races by the maps that it carries, which may be of an older survey. So it goes on learning by them."""
    if resuming:
        return load(folder.best).maps if (folder.best / DRIVER_FILE).exists() else ()
    return load(config.start_from).maps if config.start_from else ()


def _sit(config: Config, folder: RunFolder, device: str, checkpoint: Tree | None, report: Callback | None) -> Run:
    with unpacking(folder.checkpoint, "checkpoint"):
        steps, state = (checkpoint["clock"]["steps"], checkpoint["collector"]) if checkpoint else (0, None)
        edits = edits_since(checkpoint, config) if checkpoint else {}
    refuse_edits(folder, {name: edits[name] for name in edits if name in FIXED_SETTINGS})
    if "noise.kind" in edits or rank() > 0:  # the state is of another kind of noise, or of the first rank's cars
        state = None
    config = replace(config, collectors=config.collectors or usual_collectors(config))
    seed = (config.seed, rank(), steps)
    provisions = Provisions(_learned_maps(config, folder, resuming=bool(checkpoint)), is_trusting())
    with stop_signals() as interrupted, closing(open_pool(config, seed, state, interrupted, provisions)) as pool:
        try:
            session = Session(config, folder, pool, device, checkpoint)
        except Misfit:
            refuse_edits(folder, {name: edits[name] for name in edits if name not in RESUME_SETTINGS})
            raise
        if checkpoint:
            checkpoint.clear()  # its copy of the replay buffer is large
        elif rank() == 0:
            session.save()  # so that every folder with a config can be resumed
        if rank() == 0:
            write_text(folder.config_file, config_text(config))
        finished = session.run(interrupted, report or (lambda status: None))
    return Run(folder.path, session.clock.steps, session.clock.seconds, finished)


def start(config: Config, out: Path | None = None, report: Callback | None = None) -> Run:
    """The config is the user's own, or has their consent, so the run and its driver will not ask again."""
    remember(requests_in(asdict(config)))
    config = config.resolved()
    label = config.env.rpartition("/")[2].rpartition(":")[2] or (
        Path(config.sim.track[0]).name if len(config.sim.track) == 1 else "tracks"
    )
    with _torch_set_up(config) as device, ExitStack() as stack:
        folder = from_first_rank(RunFolder.create(out and out.expanduser(), label) if rank() == 0 else None)
        assert folder
        if rank() == 0:
            stack.callback(_remove_if_unused, folder)
            stack.enter_context(folder.held())
        return _sit(config, folder, device, None, report)


def _remove_if_unused(folder: RunFolder) -> None:
    if not folder.config_file.exists():
        with suppress(OSError):
            folder.lock.unlink(missing_ok=True)
            folder.path.rmdir()


def resume(path: Path, changes: dict[str, Any], report: Callback | None = None) -> Run:
    """Uses up the run's budget or, given minutes or steps, trains that much more."""
    folder = RunFolder(path.expanduser())
    config = folder.config_to_resume()
    if fixed := sorted(set(changes) - set(RESUME_SETTINGS)):
        raise RacerError(
            f"A resumed run keeps its settings, so {', '.join(fixed)} cannot be given; only "
            f"{', '.join(RESUME_SETTINGS)} can. "
            f"To go on with other settings, start a new run with --start-from {path}."
        )
    config = config_from(({"collectors": folder.config().collectors} if changes.get("ray") else {}) | changes, config)
    if "steps" in changes and "minutes" not in changes:
        require(config.steps > 0, "steps", config.steps, "1 or more; leave it out to use up the run's budget")
    remember(requests_in({"callbacks": config.callbacks} if "callbacks" in changes else {}))
    with _torch_set_up(config) as device, ExitStack() as stack:
        if rank() == 0:
            stack.enter_context(folder.held())
        checkpoint = load_tree(folder.checkpoint, "checkpoint")
        with unpacking(folder.checkpoint, "checkpoint"):
            steps, seconds = checkpoint["clock"]["steps"], checkpoint["clock"]["seconds"]
        if changes.get("steps"):
            config = replace(config, steps=steps + config.steps)
        elif "minutes" in changes:
            config = replace(config, steps=0, minutes=seconds / 60 + config.minutes)
        return _sit(config, folder, device, checkpoint, report)
