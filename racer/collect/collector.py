"""Drives a vector environment with a policy and noise, and turns its steps into transitions."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from racer.collect.messages import EnvInfo, EpisodeEnd, Request, Rollout, Trial
from racer.collect.trials import TRIAL_EPISODES, RaceTrials, episode_trial
from racer.config.schema import Config
from racer.policies.flat_env import FlatEnv, make_vector
from racer.policies.network import NetworkPolicy
from racer.policies.noise import Explorer
from racer.policies.shapes import Shapes
from racer.replay.hindsight import HindsightAdder
from racer.replay.n_step import NStepAdder
from racer.replay.setback import SetbackAdder
from racer.replay.transitions import joined
from sim_bridge.arrays import Array
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError
from sim_bridge.scr.quiet import undisturbed

NO_VERDICT = (-1.0, 0.0)  # the score of a rival whose TORCS failed


def env_arguments(config: Config) -> dict[str, Any]:
    if not config.in_torcs:
        return {"frame_skip": config.net.frame_skip}
    return (
        asdict(config.sim) | asdict(config.interface) | asdict(config.episode) | {"control_period": config.step_seconds}
    )


def _make_world(config: Config, copies: int) -> FlatEnv:
    return FlatEnv(
        make_vector(config.env or "sim_bridge/Torcs-v0", copies, **env_arguments(config)), config.net.frame_stack
    )


def _steering_input(env: TorcsVectorEnv, shapes: Shapes) -> int:
    """Where the network sees its own previous steering; -1 if nowhere. The numbers end the newest frame."""
    from_the_end = env.cockpit.steering_column()
    return shapes.inputs + from_the_end if from_the_end is not None and shapes.low else -1


class Collector:
    def __init__(self, config: Config, seed: tuple[int, ...], state: dict[str, Any] | None = None) -> None:
        self._config, cars = config, config.loop.cars
        self._random = np.random.default_rng(seed)
        self._world = world = _make_world(config, cars)
        self._explorer = Explorer(config.noise, cars, world.shapes.actions, config.step_seconds, self._random)
        self._adder = self._make_adder()
        self.env_info = EnvInfo(world.shapes)
        self._race_trials: RaceTrials | None = None
        self._trial_world: FlatEnv | None = None
        self._since_trial = 0
        if isinstance(world.env, TorcsVectorEnv):
            shapes = replace(world.shapes, previous_steering=_steering_input(world.env, world.shapes))
            self.env_info = EnvInfo(shapes, world.env.garage.car, tuple(dict.fromkeys(world.env.garage.maps)))
            if config.racing:
                self._race_trials = RaceTrials(world.env, config)
        self._returns, self._lengths = np.zeros(cars), np.zeros(cars, int)
        self._observation = self._first_observation = np.zeros((cars, world.shapes.inputs), np.float32)
        self._first_action = np.zeros((cars, world.shapes.actions), np.float32)
        self._starting, self._seeded = np.ones(cars, bool), False
        if state:
            self._random.bit_generator.state = state["random"]
            self._explorer.restore(state["noise"])

    def _make_adder(self) -> NStepAdder | HindsightAdder:
        config, world = self._config, self._world
        # Dyna's model must see what really follows a step.
        if config.racing and config.learner.crash_setback and config.loop.kind != "dyna":
            setback = max(1, round(config.learner.crash_setback / config.step_seconds))
            return SetbackAdder(world.shapes, world.size, config.learner.n_step, config.learner.gamma, setback)
        if config.replay.hindsight == "none":
            return NStepAdder(world.shapes, world.size, config.learner.n_step, config.learner.gamma)
        reward = world.function("compute_reward")
        if not (world.shapes.goal and reward):
            raise RacerError(
                f"Hindsight needs achieved_goal, desired_goal and compute_reward, and {config.env} lacks them."
            )
        return HindsightAdder(
            world.shapes,
            world.size,
            config.learner.gamma,
            config.replay,
            reward,
            world.function("compute_terminated"),
            self._random,
        )

    def _start_episodes(self, crowded: bool = False) -> None:
        cars = self._starting
        if not cars.any():
            return
        options = self._race_trials.assign(cars, crowded) if self._race_trials else {}
        self._observation = self._world.reset(
            cars, None if self._seeded else int(self._random.integers(1 << 31)), **options
        )
        self._returns[cars] = self._lengths[cars] = 0
        self._starting, self._seeded = np.zeros_like(cars), True

    def _choose(self, request: Request) -> tuple[Array, Array]:
        """The actions to take, and the noise in them."""
        observation = self._observation
        if request.population:  # neighbouring cars are on one track, so each member gets every n-th
            intended = np.zeros_like(self._first_action)
            for index, member in enumerate(request.population):
                intended[index :: len(request.population)] = member.actions(
                    observation[index :: len(request.population)]
                )
        else:
            intended = request.policy.actions(observation, self._random)
        actions = self._explorer.explore(intended, request.progress)
        if request.random:
            actions = self._random.uniform(-1, 1, actions.shape).astype(np.float32)
        return actions, actions - intended

    def _close_episodes(self, actions: Array, info: dict[str, Any], rollout: Rollout) -> None:
        for car in np.flatnonzero(self._starting):
            figures = {"return": float(self._returns[car]), "length": int(self._lengths[car])}
            if self._config.racing:
                figures |= {name: info[name][car] for name in ("distance", "from_start", "ending")}
                figures["track"] = int(self._world.env.garage.track_of_car[car])  # type: ignore[attr-defined]
            observations = np.stack([self._first_observation[car], self._observation[car]])
            rollout.episodes.append(
                EpisodeEnd(figures, observations, np.stack([self._first_action[car], actions[car]]))
            )
        self._explorer.reset(self._starting)

    def _drive(self, request: Request, rollout: Rollout) -> None:
        trials = self._race_trials
        records: list[tuple[Any, ...]] = []
        # Another's server does not wait for us, so there a rollout is one whole episode.
        whole_episode = bool(self._config.sim.connect)
        while not (records and self._starting.any()) if whole_episode else len(records) < request.steps:
            self._start_episodes()
            actions, noise = self._choose(request)
            usable = np.ones(self._world.size, bool)
            if trials:
                trials.drive(self._observation, actions)
                usable[list(trials.running)] = False
            if (fresh := self._lengths == 0).any():
                self._first_observation = np.where(fresh[:, None], self._observation, self._first_observation)
                self._first_action[fresh] = actions[fresh]
            observation, reward, terminated, truncated, info = self._world.step(actions)
            self._starting = ended = terminated | truncated
            self._returns += reward
            self._lengths += 1
            records.append(
                (
                    self._adder.add(self._observation, actions, reward, observation, terminated, ended),
                    reward,
                    ended,
                    usable,
                    noise,
                )
            )
            if ended.any():
                self._close_episodes(actions, info, rollout)
            if trials:
                rollout.trials += trials.follow(ended, info)
            self._observation = observation
        transitions, *columns, noises = zip(*records, strict=True)
        rollout.rewards, rollout.ended, rollout.usable = map(np.array, columns)
        rollout.steps, rollout.transitions = rollout.rewards.size, joined(transitions)
        rollout.noise = np.sqrt(np.square(noises).mean((0, 1)))

    def _step_trials(self, trials: RaceTrials) -> list[Trial]:
        """One step with the other cars parked."""
        env, actions = self._world.env, np.zeros_like(self._first_action)
        assert isinstance(env, TorcsVectorEnv)
        env.parked[:] = True
        env.parked[list(trials.running)] = False
        trials.drive(self._observation, actions)
        self._observation, _, terminated, truncated, info = self._world.step(actions)
        env.parked[:] = False
        self._starting = np.ones(self._world.size, bool)
        return trials.follow(terminated | truncated, info)

    def _finish_race_trials(self, trials: RaceTrials, request: Request, rollout: Rollout) -> None:
        """Gives the final weights a trial, and lets all trials run to their end."""
        trials.offer(request, now=True)
        while trials.waiting or trials.running:
            if trials.waiting:
                self._starting = ~np.isin(np.arange(self._world.size), list(trials.running))
                self._start_episodes(crowded=True)
            rollout.trials += self._step_trials(trials)

    def _race_rivals(self, trials: RaceTrials, request: Request, rollout: Rollout) -> None:
        everyone, seed = np.ones(self._world.size, bool), int(self._random.integers(1 << 31))
        races = trials.enter(request, variation=1 - self._random.random())
        self._observation, seen = self._world.reset(everyone, seed, **races), []
        verdicts: dict[NetworkPolicy, Trial] = {}
        while trials.running:
            seen += [
                self._observation[car].copy() for car, own in trials.running.items() if own.policy is request.rivals[0]
            ]
            rollout.steps += len(trials.running)
            verdicts |= {trial.policy: trial for trial in self._step_trials(trials)}
        rollout.scores = [verdicts[rival].score if rival in verdicts else NO_VERDICT for rival in request.rivals]
        # Where trials are varied, only the first rival has had a whole one.
        tested = request.rivals[:1] if self._config.trial_variants else request.rivals
        whole_trials = [verdicts[rival] for rival in tested if rival in verdicts]
        rollout.trials, rollout.seen = sorted(whole_trials, key=lambda trial: trial.score)[-1:], np.array(seen)

    def collect(self, request: Request) -> Rollout:
        rollout = Rollout(request.version)
        with undisturbed(bool(self._config.sim.connect)):
            if request.steps and request.rivals and self._race_trials:
                self._race_rivals(self._race_trials, request, rollout)
            elif request.steps:
                if self._race_trials and not request.random:
                    self._race_trials.offer(request)
                self._drive(request, rollout)
            elif self._race_trials:
                self._finish_race_trials(self._race_trials, request, rollout)
        self._since_trial += rollout.steps
        if not self._race_trials and (
            not request.steps or self._since_trial >= (self._config.loop.trial_every or 10_000)
        ):
            self._trial_world = self._trial_world or _make_world(self._config, TRIAL_EPISODES)
            rollout.trials.append(episode_trial(self._trial_world, request))
            self._since_trial = 0
        rollout.state = {"random": self._random.bit_generator.state, "noise": self._explorer.state()}
        return rollout

    def close(self) -> None:
        for world in (self._world, self._trial_world):
            if world:
                world.env.close()
