"""Starts and resumes runs."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from racer.config.conflicts import config_from
from racer.config.schema import Config
from racer.consent import remember, requests_in
from racer.training.callbacks import Callback
from racer.training.ranks import from_first_rank, joined_ranks, rank
from racer.training.run_folder import RunFolder
from racer.training.sittings import RESUME_SETTINGS, Run, budget_used, use_budget
from sim_bridge.errors import RacerError, require

__all__ = ["Run", "resume", "start"]


@contextmanager
def _torch_set_up(config: Config) -> Iterator[str]:
    """Yields the device."""
    wanted = config.device
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=wanted).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise RacerError(
            f"The device {wanted} cannot be used ({reason}). Use cpu, or install a CUDA build of torch."
        ) from None
    threads = torch.get_num_threads()
    with threadpool_limits(config.threads), joined_ranks(wanted) as device:
        torch.set_num_threads(config.threads)
        torch.set_flush_denormal(True)  # Adam's moments of idle weights would decay into slow arithmetic
        try:
            yield device
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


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
        return use_budget(config, folder, device, report)


def _remove_if_unused(folder: RunFolder) -> None:
    if not folder.config_file.exists():
        with suppress(OSError):
            folder.lock.unlink(missing_ok=True)
            shutil.rmtree(folder.solo.path, ignore_errors=True)  # this run has made it, and nothing is learned yet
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
    config = config.resolved() if "specialists" in changes else config
    if "steps" in changes and "minutes" not in changes:
        require(config.steps > 0, "steps", config.steps, "1 or more; leave it out to use up the run's budget")
    remember(requests_in({"callbacks": config.callbacks} if "callbacks" in changes else {}))
    with _torch_set_up(config) as device, ExitStack() as stack:
        if rank() == 0:
            stack.enter_context(folder.held())
        if not (folder.checkpoint.exists() or (config.racecraft and folder.solo.checkpoint.exists())):
            raise RacerError(f"There is no checkpoint at {folder.checkpoint}.")
        if changes.get("steps"):
            steps, _ = budget_used(folder)
            config = replace(config, steps=steps + config.steps)
        elif "minutes" in changes:
            _, seconds = budget_used(folder)
            config = replace(config, steps=0, minutes=seconds / 60 + config.minutes)
        return use_budget(config, folder, device, report)
