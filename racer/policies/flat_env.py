"""Any Gymnasium environment as the product sees it: rows of numbers in, actions on the scale -1 to 1 out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import create_empty_array

from racer.policies.protocol import Policy
from racer.policies.shapes import FrameStack, Shapes, flatten, is_picture
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require, unexpected

LONGEST_EPISODE = 100_000  # steps, for environments without a limit of their own


class ActionRepeat(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], times: int) -> None:
        super().__init__(env)
        self._times = times

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._times):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


@contextmanager
def _making(env_id: str) -> Iterator[None]:
    module, colon, name = env_id.rpartition(":")
    well_formed = name and (not colon or all(word.isidentifier() for word in module.split(".")))
    require(bool(well_formed), "env", env_id, "a Gymnasium id, such as Pendulum-v1, or MODULE:ID")
    try:
        yield
    except (gymnasium.error.Error, ImportError) as error:
        raise RacerError(f"Cannot make the environment {env_id}: {error}") from None
    except RacerError:
        raise
    except Exception as error:  # in the user's own module
        raise RacerError(f"Cannot make the environment {env_id}: {unexpected(error)}") from error


def make_single(env_id: str, frame_skip: int = 1, **arguments: Any) -> gymnasium.Env[Any, Any]:
    with _making(env_id):
        env = gymnasium.make(env_id, **arguments)
    if env_id.startswith("sim_bridge/"):
        return env
    space = env.observation_space
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    if not all(isinstance(part, spaces.Box | spaces.MultiBinary) for part in parts):
        env = gymnasium.wrappers.FlattenObservation(env)
    return gymnasium.wrappers.TimeLimit(ActionRepeat(env, frame_skip) if frame_skip > 1 else env, LONGEST_EPISODE)


def make_vector(env_id: str, copies: int, frame_skip: int = 1, **arguments: Any) -> VectorEnv[Any, Any, Any]:
    """With resets left to the caller."""
    with _making(env_id):
        if env_id.startswith("sim_bridge/"):
            return gymnasium.make_vec(env_id, copies, autoreset_mode=AutoresetMode.DISABLED, **arguments)
        makers = [lambda: make_single(env_id, frame_skip, **arguments)] * copies
        return SyncVectorEnv(makers, autoreset_mode=AutoresetMode.DISABLED)


def shapes_of(observations: spaces.Space[Any], actions: spaces.Space[Any], stack: int = 1) -> Shapes:
    sample: Any = create_empty_array(observations, 1)
    parts = sample if isinstance(sample, dict) else {"": sample}
    pictures = [(*part.shape[1:], 1)[:3] for part in parts.values() if is_picture(part)]
    goal = parts["desired_goal"].size if "desired_goal" in parts else 0
    if len(pictures) + bool(goal) > 1:
        raise RacerError("An observation may hold one picture or goals, but not both, and not two pictures.")
    shapes = Shapes(flatten(sample).shape[1], 0, image=pictures[0] if pictures else (), goal=goal, stack=stack)
    if isinstance(actions, spaces.Discrete):
        return replace(shapes, actions=int(actions.n))
    if isinstance(actions, spaces.Box) and actions.is_bounded():
        return replace(
            shapes,
            actions=actions.low.size,
            low=tuple(actions.low.ravel().tolist()),
            high=tuple(actions.high.ravel().tolist()),
        )
    raise RacerError(
        f"The action space {actions} is not supported. Wrap it as Discrete, or as a Box with finite bounds."
    )


class FlatEnv:
    def __init__(self, env: VectorEnv[Any, Any, Any], stack: int = 1) -> None:
        self.env, self.size = env, env.num_envs
        self.shapes = shapes_of(env.single_observation_space, env.single_action_space, stack)
        self._stack = FrameStack(self.shapes, self.size)

    def reset(self, cars: Array, seed: int | None = None, **options: Any) -> Array:
        observation, _ = self.env.reset(seed=seed, options={"reset_mask": cars, **options})
        return self._stack.restart(cars, flatten(observation))

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if not np.isfinite(actions).all():
            raise RacerError(
                "The policy chose a NaN action: training has diverged, or an observation was NaN. Lower learner.rate."
            )
        space = self.env.single_action_space
        chosen = self.shapes.to_env(actions).reshape(self.size, *(space.shape or ())) + getattr(space, "start", 0)
        observation, reward, terminated, truncated, info = self.env.step(chosen.astype(space.dtype))
        return self._stack.push(flatten(observation)), reward, terminated, truncated, info

    def function(self, name: str) -> Callable[..., Array] | None:
        """A method of the environment itself, such as compute_reward."""
        return getattr(self.env.envs[0].unwrapped if isinstance(self.env, SyncVectorEnv) else self.env, name, None)


def play(
    flat_env: FlatEnv, policy: Policy, seed: int, watch: Callable[[Array, Array], None] | None = None
) -> tuple[Array, Array | None]:
    """One episode in each copy, without noise. Gives the returns and, if the environment tells, the successes."""
    running = np.ones(flat_env.size, bool)
    observation = flat_env.reset(running.copy(), seed)
    returns, successes = np.zeros(flat_env.size), None
    starts, state = running.copy(), None
    while running.any():
        actions, state = policy.act(observation, state, starts)
        if watch and running[0]:
            watch(observation[0], actions[0])
        observation, reward, terminated, truncated, info = flat_env.step(actions)
        returns += reward * running
        if "is_success" in info:
            successes = np.where(running, info["is_success"], False if successes is None else successes)
        starts = terminated | truncated
        running &= ~starts
        if starts.any() and running.any():
            observation = flat_env.reset(starts)
    return returns, successes
