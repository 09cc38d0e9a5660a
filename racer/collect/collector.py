"""One environment with its sampler and evaluator, serving the learner's requests."""

from typing import Any

import numpy as np

from racer.collect.messages import NO_PROVISIONS, Explore, FinalTrials, Provisions, RacePopulation, Request, Rollout
from racer.collect.problems import problem_of
from racer.collect.sampler import Sampler
from racer.config.schema import Config


class Collector:
    def __init__(
        self,
        config: Config,
        seed: tuple[int, ...],
        state: dict[str, Any] | None = None,
        provisions: Provisions = NO_PROVISIONS,
    ) -> None:
        self._problem, self._random = problem_of(config, provisions), np.random.default_rng(seed)
        self.flat_env = self._problem.make_env(config.loop.cars)
        self.env_info = self._problem.env_info(self.flat_env)
        self._evaluator = self._problem.evaluator(self.flat_env)
        self._sampler = Sampler(self._problem, self.flat_env, self._evaluator, self._random)
        if state:
            self._random.bit_generator.state = state["random"]
            self._sampler.explorer.restore(state["noise"])

    def _serve(self, request: Request) -> Rollout:
        match request:
            case Explore():
                return self._sampler.roll_out(request)
            case RacePopulation():
                return self._evaluator.race_population(request, self._random)
            case FinalTrials():
                return Rollout(request.version, trials=self._evaluator.final_trials(request.candidate, request.version))

    def collect(self, request: Request) -> Rollout:
        with self._problem.driving():
            rollout = self._serve(request)
        rollout.state = {"random": self._random.bit_generator.state, "noise": self._sampler.explorer.state()}
        return rollout

    def close(self) -> None:
        self._evaluator.close()
        self.flat_env.env.close()
