"""Takes a run from where its folder stands to the end of its budget, through all its phases."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from racer.collect.messages import Provisions
from racer.collect.pools import open_pool, usual_collectors
from racer.collect.problems import problem_of
from racer.config.file import config_text
from racer.config.phases import racecraft_phase, solo_phase
from racer.config.schema import LEAST_MINUTES, Config
from racer.consent import is_trusting
from racer.drivers.driver import DRIVER_FILE, Driver, load
from racer.storage import Misfit, Tree, load_tree, unpacking, write_text
from racer.training.callbacks import Callback, Status
from racer.training.edits import FIXED_SETTINGS, edits_since, refuse_edits
from racer.training.ranks import from_first_rank, rank
from racer.training.run_folder import RunFolder
from racer.training.session import Session
from racer.training.signals import stop_signals
from racer.training.specialists import train_specialists
from sim_bridge.torcs.install import has_engine

BUDGET_SETTINGS = ("minutes", "steps", "specialists", "specialist_steps")
RESUME_SETTINGS = (*BUDGET_SETTINGS, "device", "threads", "ray", "collectors", "callbacks")


@dataclass(frozen=True)
class Run:
    folder: Path
    steps: int
    seconds: float
    finished: bool  # False if a signal or a callback stopped it early


def _checkpoint_in(folder: RunFolder) -> Tree | None:
    return load_tree(folder.checkpoint, "checkpoint") if folder.checkpoint.exists() else None


def _used_by(folder: RunFolder) -> tuple[int, float]:
    """Steps and seconds."""
    if not (checkpoint := _checkpoint_in(folder)):
        return 0, 0.0
    with unpacking(folder.checkpoint, "checkpoint"):
        return checkpoint["clock"]["steps"], checkpoint["clock"]["seconds"]


def budget_used(folder: RunFolder) -> tuple[int, float]:
    """The steps and seconds of all phases so far."""
    (solo_steps, solo_seconds), (steps, seconds) = _used_by(folder.solo), _used_by(folder)
    return solo_steps + steps, solo_seconds + seconds


def _ancestor(config: Config, folder: RunFolder, resuming: bool) -> Driver | None:
    """The driver whose maps and other networks the run keeps. A resumed run's best driver has them all."""
    if config.racecraft:
        return load(folder.solo.best)
    if resuming:
        return load(folder.best) if (folder.best / DRIVER_FILE).exists() else None
    return load(config.start_from) if config.start_from else None


def _sit(
    config: Config, folder: RunFolder, device: str, report: Callback, on_ready: Callable[[], None], phase: str = ""
) -> Run:
    """One phase. `on_ready` is called as soon as it can be resumed."""
    checkpoint = _checkpoint_in(folder)
    with unpacking(folder.checkpoint, "checkpoint"):
        steps, state = (checkpoint["clock"]["steps"], checkpoint["collector"]) if checkpoint else (0, None)
        edits = edits_since(checkpoint, config) if checkpoint else {}
    refuse_edits(folder, {name: edits[name] for name in edits if name in FIXED_SETTINGS})
    if "noise.kind" in edits or rank() > 0:  # the state is of another kind of noise, or of the first rank's cars
        state = None
    seed, ancestor = (config.seed, rank(), steps), _ancestor(config, folder, resuming=bool(checkpoint))
    # A driver races by the maps that it carries, which may be of an older survey. So it goes on learning by them.
    provisions = Provisions(ancestor.maps if ancestor else (), is_trusting())
    with stop_signals() as interrupted, closing(open_pool(config, seed, state, interrupted, provisions)) as pool:
        try:
            session = Session(config, folder, pool, device, checkpoint, ancestor if config.start_from else None, phase)
        except Misfit:
            refuse_edits(folder, {name: edits[name] for name in edits if name not in RESUME_SETTINGS})
            raise
        if checkpoint:
            checkpoint.clear()  # its copy of the replay buffer is large
        elif rank() == 0:
            session.save()  # so that every folder with a config can be resumed
        if rank() == 0:
            on_ready()
        finished = session.run(interrupted, report)
    return Run(folder.path, session.clock.steps, session.clock.seconds, finished)


def _as_part(report: Callback, done: float, share: float, steps: int = 0, seconds: float = 0.0) -> Callback:
    """Reports a phase's status as that of the whole run, of which so much was done before it."""

    def report_whole(status: Status) -> None:
        progress = done + share * status.progress
        report(replace(status, progress=progress, steps=steps + status.steps, seconds=seconds + status.seconds))

    return report_whole


def _learn_alone(config: Config, folder: RunFolder, device: str, report: Callback, on_ready: Callable[[], None]) -> Run:
    """The first phase, if any of its budget is left."""
    own, (steps, seconds) = solo_phase(config), _used_by(folder)
    has_a_driver = (folder.best / DRIVER_FILE).exists()
    if config.racecraft == 1 and not has_a_driver and rank() == 0:
        load(config.start_from).save(folder.best)
    if config.racecraft == 1 or (has_a_driver and (steps >= own.steps if own.steps else seconds >= 60 * own.minutes)):
        return Run(folder.path, steps, seconds, finished=True)

    def write_configs() -> None:
        write_text(folder.config_file, config_text(own))
        on_ready()

    return _sit(own, folder, device, _as_part(report, 0, 1 - config.racecraft), write_configs)


def _check_the_races(config: Config) -> None:
    """Makes one of them, so that a wrong opponent does not show only after the whole first phase."""
    if has_engine():
        one_race = replace(config, sim=replace(config.sim, track=config.sim.track[:1], torcs=config.sim.torcs[:1]))
        problem_of(one_race, Provisions(trust=is_trusting())).make_env(config.sim.cars_per_race).env.close()


def _learn_everywhere(config: Config, folder: RunFolder, device: str, report: Callback, phase: str = "") -> Run:
    """All but the specialists, or one of those."""

    def write_config() -> None:
        write_text(folder.config_file, config_text(config))

    if not config.racecraft:
        return _sit(config, folder, device, report, write_config, phase)
    among_others = racecraft_phase(config)
    _check_the_races(among_others)
    solo = from_first_rank(_learn_alone(config, folder.solo, device, report, write_config))
    if not solo.finished:
        return replace(solo, folder=folder.path)
    rest = replace(
        among_others,
        start_from=str(folder.solo.path),
        steps=config.steps and max(1, config.steps - solo.steps),
        minutes=max(LEAST_MINUTES, config.minutes - solo.seconds / 60),
    )
    report = _as_part(report, 1 - config.racecraft, config.racecraft, solo.steps, solo.seconds)
    run = _sit(rest, folder, device, report, write_config)
    return replace(run, steps=solo.steps + run.steps, seconds=solo.seconds + run.seconds)


def use_budget(config: Config, folder: RunFolder, device: str, report: Callback | None) -> Run:
    config = replace(config, collectors=config.collectors or usual_collectors(config))
    report = report or (lambda status: None)
    whole = _learn_everywhere(config, folder, device, report)

    def train(own: Config, own_folder: RunFolder, phase: str) -> bool:
        nonlocal whole
        run = _learn_everywhere(own, own_folder, device, _as_part(report, 0, 1, whole.steps, whole.seconds), phase)
        whole = replace(whole, steps=whole.steps + run.steps, seconds=whole.seconds + run.seconds)
        return run.finished

    finished = whole.finished and train_specialists(config, folder, train)
    return replace(whole, finished=finished)
