"""Keeps a run's best driver, which a worse one never replaces."""

from dataclasses import replace

from racer.collect.collector import env_arguments
from racer.collect.messages import EnvInfo, Trial
from racer.config.schema import Config
from racer.policies.network import NetworkPolicy
from racer.racing.driver import DRIVER_FILE, Driver, load
from racer.training.loops.base import Clock
from racer.training.run_folder import RunFolder
from sim_bridge.torcs.install import has_engine

UNTESTED = (-1e300,)


class BestDriver:
    def __init__(self, config: Config, env_info: EnvInfo, folder: RunFolder, policy: NetworkPolicy) -> None:
        self._config, self._folder = config, folder
        self._template = Driver(
            policy,
            replace(config.interface, control_period=config.step_seconds) if config.in_torcs else config.interface,
            tracks=config.sim.track,
            maps=env_info.maps if config.interface.needs_map else (),
            car=config.sim.car,
            car_spec=env_info.car,
            fuel=config.sim.fuel,
            setup=config.sim.scr_car().setup if config.sim.setup and has_engine() else "",
            track_limit=config.episode.track_limit,
            env=config.env,
            env_arguments=env_arguments(config) if config.env else {},
        )
        self.best = load(folder.best).training if (folder.best / DRIVER_FILE).exists() else {}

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
        replace(self._template, policy=trial.policy, training=self.best).save(self._folder.best)

    def keep_something(self, policy: NetworkPolicy, updates: int, clock: Clock) -> None:
        """For a run that stops before its first trial."""
        self.consider(Trial(policy, updates, UNTESTED, {}), clock)
