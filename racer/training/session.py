"""One sitting of a run: the rounds of driving and learning, its budget, its checkpoints and its end."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from racer.algorithms import LEARNERS
from racer.collect.local import Abandoned
from racer.collect.messages import Pool, Rollout
from racer.config.schema import Config
from racer.racing.driver import load
from racer.storage import Tree, save_tree, unpacking
from racer.training.best_driver import BestDriver
from racer.training.edits import settings_of
from racer.training.logger import Logger
from racer.training.loops.base import Clock, Loop
from racer.training.loops.cem_rl import CemRl
from racer.training.loops.dyna import Dyna
from racer.training.loops.off_policy import OffPolicy
from racer.training.loops.on_policy import OnPolicy
from racer.training.loops.polish import Polish
from racer.training.ranks import from_first_rank, rank
from racer.training.run_folder import RunFolder
from sim_bridge.errors import RacerError
from sim_bridge.settings import overlay

log = logging.getLogger("racer")
LOG_PERIOD = 1.0  # seconds


@dataclass(frozen=True)
class Status:
    clock: Clock
    best: dict[str, Any]  # the training notes of the best driver so far
    mean_return: float | None


def _loop_class(config: Config) -> type[Loop]:
    if config.learner.algorithm == "ppo":
        return OnPolicy
    return {"plain": OffPolicy, "cem-rl": CemRl, "dyna": Dyna, "polish": Polish}[config.loop.kind]


class Session:
    def __init__(self, config: Config, folder: RunFolder, pool: Pool, device: str, checkpoint: Tree | None) -> None:
        self.config, self.folder, self.pool, self.clock = config, folder, pool, Clock()
        self.learner = LEARNERS[config.learner.algorithm](
            pool.env_info.shapes, config.learner, config.net, config.seed, device
        )
        if config.start_from and not checkpoint:
            self.learner.start_from(load(config.start_from).policy)
        self.random = np.random.default_rng((config.seed, rank()))
        self.loop = _loop_class(config)(config, self.learner, self.clock, self.random)
        self._collector_state: dict[str, Any] = {}
        self._leading = rank() == 0  # only the first rank writes
        if checkpoint:
            with unpacking(folder.checkpoint, "checkpoint"):
                self._restore(checkpoint)
        self._saved_steps = self.clock.steps

    def _restore(self, checkpoint: Tree) -> None:
        vars(self.clock).update(asdict(overlay(Clock(), checkpoint["clock"])))
        self.learner.restore(checkpoint["learner"])
        self.loop.restore(checkpoint["loop"])
        self._collector_state = checkpoint["collector"]
        self.random.bit_generator.state = checkpoint["random"]
        if not self._leading:  # all ranks read the first one's checkpoint, and must not sample alike
            self.random.bytes(1000 * rank())

    def save(self) -> None:
        parts = {"clock": asdict(self.clock), "learner": self.learner.state(), "loop": self.loop.state()}
        parts |= {"collector": self._collector_state, "random": dict(self.random.bit_generator.state)}
        save_tree(self.folder.checkpoint, "checkpoint", parts | {"settings": settings_of(self.config)})
        self._saved_steps = self.clock.steps

    def _budget_used(self) -> float:
        config, clock = self.config, self.clock
        return min(1.0, clock.steps / config.steps if config.steps else clock.seconds / (60 * config.minutes))

    def _absorb(self, rollout: Rollout) -> None:
        self.clock.seconds = time.monotonic() - self._began
        self.clock.steps += rollout.steps
        self.clock.episodes += len(rollout.episodes)
        self._collector_state = rollout.state
        if self._leading:
            self._logger.note(rollout)
            for trial in rollout.trials:
                self._logger.note_trial(trial, self.clock.steps, self.clock.seconds)
                self._best_driver.consider(trial, self.clock)

    def _log(self, report: Callable[[Status], None]) -> None:
        if self._leading:
            self._logger.figures |= self.loop.figures
            self._logger.write(self.clock.steps, self.clock.seconds, self.clock.episodes)
            report(Status(self.clock, self._best_driver.best, self._logger.mean_return))

    def run(self, interrupted: Callable[[], bool], report: Callable[[Status], None]) -> bool:
        """Returns whether the budget was used up."""
        if not self._leading:
            return self._rounds(interrupted, report)
        self._best_driver = BestDriver(self.config, self.pool.env_info, self.folder, self.learner.policy())
        self._logger = Logger(self.folder, self.learner, self.clock.steps, self.config.racing)
        try:
            finished = self._rounds(interrupted, report)
            self.save()
            if finished:
                self.pool.finish(self.loop.request(0))
                with suppress(Abandoned):
                    while self.pool.pending and not interrupted():
                        self._absorb(self.pool.rollout())
            self._keep_a_driver()
            self._log(report)
            return finished and not interrupted()
        except BaseException:
            self._rescue()
            raise
        finally:
            self._logger.close()

    def _keep_a_driver(self) -> None:
        learner = self.learner
        self._best_driver.keep_something(learner.candidate(learner.policy()), learner.updates, self.clock)

    def _rescue(self) -> None:
        """Saves on the way out of any failure, unless the weights themselves have failed."""
        with suppress(Exception):  # the first failure is the one to report
            if not self.learner.is_finite():
                return
            if self.clock.steps > self._saved_steps:
                self.save()
            if self.clock.steps:
                self._keep_a_driver()
                self._log(lambda status: None)
                log.warning("%s is saved at %s steps, and can be resumed.", self.folder.path, f"{self.clock.steps:,}")

    def _rounds(self, interrupted: Callable[[], bool], report: Callable[[Status], None]) -> bool:
        config, clock, pool, loop = self.config, self.clock, self.pool, self.loop
        self._began = time.monotonic() - clock.seconds
        logged = saved = clock.seconds
        ordered = clock.steps
        while True:
            clock.seconds = time.monotonic() - self._began
            clock.progress, stop = from_first_rank((self._budget_used(), interrupted()))
            if stop or (clock.progress >= 1 and not pool.pending):
                return not stop
            # No more than this many requests are ever under way, which holds the update-to-data ratio.
            while clock.progress < 1 and pool.pending < (pool.depth if loop.overlaps else 1):
                left = (
                    -((max(ordered, clock.steps) - config.steps) // config.loop.cars)
                    if config.steps
                    else config.loop.round_steps
                )
                if left <= 0:
                    break
                pool.submit(request := loop.request(min(left, config.loop.round_steps)))
                ordered += request.steps * config.loop.cars
            try:
                self._absorb(rollout := pool.rollout())
            except Abandoned:
                return False
            if not pool.pending:  # whole episodes and races are not as long as was ordered
                ordered = clock.steps
            self.learner.rate_share = 1 + (config.learner.final_rate - 1) * clock.progress
            loop.learn(rollout)
            if not self.learner.is_finite():
                raise RacerError(
                    f"A loss became NaN or infinite after {clock.steps:,} steps. The best driver and the last "
                    "checkpoint are intact. Check the rewards and observations, or lower learner.rate or "
                    "learner.reward_scale."
                )
            if clock.seconds - logged >= LOG_PERIOD:
                logged = clock.seconds
                self._log(report)
            if self._leading and clock.seconds - saved >= config.loop.checkpoint_every:
                self.save()
                saved = time.monotonic() - self._began
