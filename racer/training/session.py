"""One sitting of a run: the rounds of driving and learning, its budget, its checkpoints and its end."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from enum import Enum, auto
from typing import Any

import numpy as np

from racer.algorithms import make_learner
from racer.collect.local import Abandoned
from racer.collect.messages import Pool, Rollout, Trial
from racer.config.schema import Config
from racer.drivers.driver import Driver
from racer.storage import Tree, save_tree, unpacking
from racer.training.best_driver import BestDriver
from racer.training.callbacks import Callback, Callbacks, Status
from racer.training.edits import settings_of
from racer.training.heritage import Heritage
from racer.training.logger import Logger
from racer.training.loops import make_loop
from racer.training.loops.base import Clock
from racer.training.ranks import from_first_rank, rank
from racer.training.run_folder import RunFolder
from sim_bridge.errors import RacerError
from sim_bridge.settings import overlay

log = logging.getLogger("racer")
LOG_PERIOD = 1.0  # seconds
FIRST_TRIAL_ATTEMPTS = 3  # a trial gives no score if TORCS fails in it


class Ending(Enum):
    BUDGET = auto()
    CALLBACK = auto()
    SIGNAL = auto()


class Session:
    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        pool: Pool,
        device: str,
        checkpoint: Tree | None,
        ancestor: Driver | None = None,
        phase: str = "",
    ) -> None:
        """`ancestor` is the driver that the run builds on, and `phase` is for its `Status`."""
        self._phase = phase
        self.config, self.folder, self.pool, self.clock = config, folder, pool, Clock()
        self.learner = make_learner(config, pool.env_info.shapes, device)
        self._heritage = Heritage(config, ancestor, pool.env_info.maps) if ancestor else None
        if self._heritage and not checkpoint:
            self.learner.start_from(self._heritage.starting_policy(self.learner.policy()))
        self.random = np.random.default_rng((config.seed, rank()))
        self.loop = make_loop(config, self.learner, self.clock, self.random)
        self._collector_state: dict[str, Any] = {}
        self._leading = rank() == 0  # only the first rank writes
        if checkpoint:
            with unpacking(folder.checkpoint, "checkpoint"):
                self._restore(checkpoint)
        self._saved_steps = self._requested = self.clock.steps
        self._callbacks = Callbacks(config.callbacks)

    def _restore(self, checkpoint: Tree) -> None:
        vars(self.clock).update(asdict(overlay(Clock(), checkpoint["clock"])))
        self.learner.restore(checkpoint["learner"])
        if self._heritage and self.config.racecraft:  # the first phase may have gone on since
            self.learner.take_solo(self._heritage.solo)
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
            self._judge(rollout.trials)

    def _status(self, rollout: Rollout) -> Status:
        clock = self.clock
        episodes = [episode.figures for episode in rollout.episodes]
        trials = [trial.figures for trial in rollout.trials]
        best = {tag: figure for tag, figure in self._best_driver.best.items() if "/" in tag}
        return Status(
            clock.steps, clock.seconds, self._budget_used(), episodes, trials, best, self.learner, self._phase
        )

    def _log(self, report: Callback) -> None:
        self._logger.figures |= self.loop.figures
        self._logger.write(self.clock.steps, self.clock.seconds, self.clock.episodes)
        report(self._status(Rollout(self.learner.updates)))

    def run(self, interrupted: Callable[[], bool], report: Callback) -> bool:
        """Returns whether the budget was used up."""
        if not self._leading:
            return self._rounds(interrupted, report) is Ending.BUDGET
        self._best_driver = BestDriver(
            self.config, self.pool.env_info, self.folder, self.learner.policy(), self._heritage
        )
        self._logger = Logger(self.folder, self.learner, self.clock.steps, self.config.racing)
        try:
            if self.config.start_from and not self.clock.steps:
                self._try_the_starting_driver(interrupted)
            ending = self._rounds(interrupted, report)
            self.save()
            self._logger.draw_network()
            if ending is not Ending.SIGNAL:
                self.pool.finish(self.loop.final_trials())
                with suppress(Abandoned):
                    while self.pool.pending and not interrupted():
                        self._absorb(self.pool.receive())
            self._keep_a_driver()
            self._log(report)
            return ending is Ending.BUDGET and not interrupted()
        except BaseException:
            self._rescue()
            raise
        finally:
            self._logger.close()

    def _try_the_starting_driver(self, interrupted: Callable[[], bool]) -> None:
        """Before any learning, so that only a better driver replaces it. Like the last trials, it is outside the
        budget."""
        self._keep_a_driver()
        for _ in range(FIRST_TRIAL_ATTEMPTS):
            if self._best_driver.is_tested or interrupted():
                return
            self.pool.submit(self.loop.final_trials())
            try:
                self._judge(self.pool.receive().trials)
            except Abandoned:
                return
        if not (self._best_driver.is_tested or interrupted()):
            raise RacerError("TORCS failed in every trial of the starting driver. Run `racer doctor`, then resume.")

    def _judge(self, trials: list[Trial]) -> None:
        for trial in trials:
            self._logger.note_trial(trial, self.clock.steps, self.clock.seconds)
            self._best_driver.consider(trial, self.clock)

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

    def _keep_requesting(self) -> None:
        """Only so many requests are ever under way, which holds the update-to-data ratio."""
        config, pool = self.config, self.pool
        if not pool.pending:  # whole episodes and races are not as long as was requested
            self._requested = self.clock.steps
        while self.clock.progress < 1 and pool.pending < (pool.depth if self.loop.overlaps else 1):
            steps = config.loop.round_steps
            if config.steps:
                steps_left = config.steps - max(self._requested, self.clock.steps)
                steps = min(steps, math.ceil(steps_left / config.loop.cars))
            if steps <= 0:
                break
            pool.submit(self.loop.request(steps))
            self._requested += steps * config.loop.cars

    def _learn(self, rollout: Rollout) -> None:
        self.learner.rate_share = 1 + (self.config.learner.final_rate - 1) * self.clock.progress
        self.loop.learn(rollout)
        if not self.learner.is_finite():
            raise RacerError(
                f"A loss became NaN or infinite after {self.clock.steps:,} steps. The best driver and the last "
                "checkpoint are intact. Check the rewards and observations, or lower learner.rate or "
                "learner.reward_scale."
            )

    def _call_back(self, rollout: Rollout) -> bool:
        """Returns whether a callback wants the run to end."""
        status = self._status(rollout)
        self._callbacks(status)
        self._logger.figures |= status.logged
        return status.stopped

    def _rounds(self, interrupted: Callable[[], bool], report: Callback) -> Ending:
        clock = self.clock
        self._began = time.monotonic() - clock.seconds
        logged = saved = clock.seconds
        called_off = False
        while True:
            clock.seconds = time.monotonic() - self._began
            clock.progress, signalled, called_off = from_first_rank((self._budget_used(), interrupted(), called_off))
            if signalled:
                return Ending.SIGNAL
            if called_off:
                return Ending.CALLBACK
            if clock.progress >= 1 and not self.pool.pending:
                return Ending.BUDGET
            self._keep_requesting()
            try:
                rollout = self.pool.receive()
            except Abandoned:
                return Ending.SIGNAL
            self._absorb(rollout)
            self._learn(rollout)
            if not self._leading:
                continue
            called_off = self._call_back(rollout)
            if clock.seconds - logged >= LOG_PERIOD:
                logged = clock.seconds
                self._log(report)
            if clock.seconds - saved >= self.config.loop.checkpoint_every:
                self.save()
                self._logger.draw_network()
                saved = time.monotonic() - self._began
