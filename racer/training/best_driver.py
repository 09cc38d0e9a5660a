"""Keeps a run's best driver, which a worse one never replaces."""

from dataclasses import replace

from racer.collect.messages import EnvInfo, Trial
from racer.collect.problems import problem_of
from racer.config.schema import Config
from racer.drivers.driver import DRIVER_FILE, load
from racer.policies.protocol import Policy
from racer.training.heritage import Heritage
from racer.training.loops.base import Clock
from racer.training.run_folder import RunFolder

UNTESTED = (-1e300,)


class BestDriver:
    def __init__(
        self, config: Config, env_info: EnvInfo, folder: RunFolder, policy: Policy, heritage: Heritage | None
    ) -> None:
        self._config, self._folder, self._heritage = config, folder, heritage
        self._template = problem_of(config).driver(policy, env_info)
        saved = load(folder.best) if (folder.best / DRIVER_FILE).exists() else None
        is_outdated = saved and heritage and config.racecraft and not heritage.is_within(saved)
        self.best = saved.training if saved and not is_outdated else {}

    @property
    def is_tested(self) -> bool:
        return bool(self.best) and tuple(self.best["score"]) != UNTESTED

    def consider(self, trial: Trial, clock: Clock) -> None:
        if self.best and trial.score < tuple(self.best["score"]):  # of equals, the later has learned more
            return
        config = self._config
        best = {"preset": config.preset, "seed": config.seed, "steps": clock.steps, "seconds": round(clock.seconds, 1)}
        self.best = best | {
            "updates": trial.version,
            "reward_scale": config.learner.reward_scale,
            "score": trial.score,
            **trial.figures,
        }
        driver = replace(self._template, policy=trial.policy, training=self.best)
        (self._heritage.handed_on(driver) if self._heritage else driver).save(self._folder.best)

    def keep_something(self, policy: Policy, updates: int, clock: Clock) -> None:
        """For a run that stops before its first trial."""
        self.consider(Trial(policy, updates, UNTESTED, {}), clock)
