"""Another library's policy, or a plain function, as one of ours. It sees its environment's own observations."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from gymnasium import spaces

from racer.policies.flat_env import shapes_of
from racer.policies.shapes import Shapes
from racer.policies.wrappers import UNKNOWN_LAYER, look_inside
from sim_bridge.arrays import Array
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, unexpected
from sim_bridge.task.driving.cockpit import Observation


def twin_of(env: Any) -> TorcsVectorEnv:
    """A racing environment with the settings and maps of the user's, and one car alone on each track."""
    found = look_inside(env)
    settings = {name: value for group in found.settings for name, value in asdict(group).items()}
    settings = {name: value for name, value in settings.items() if name not in ("opponents", "grid", "cars_per_race")}
    twin = TorcsVectorEnv(
        len(settings["track"]) * len(settings["torcs"]), maps=tuple(dict.fromkeys(found.maps)), **settings
    )
    observed = spaces.flatdim(getattr(env, "single_observation_space", env.observation_space))
    raced = spaces.flatdim(twin.single_observation_space)
    if observed != raced:
        raise RacerError(
            f"The environment observes {observed} numbers, and a race with its settings gives {raced}. Give "
            "sim_bridge/Torcs-v0 without wrappers that stack or change observations, and a function that does so."
        )
    if found.unknown:
        raise RacerError(UNKNOWN_LAYER.format(found.unknown[0]))
    return twin


def unflatten(rows: Array, shapes: Shapes) -> Observation:
    """The racing environment's observations, from what `flatten` made of them."""
    if not shapes.image:
        return rows
    pictures, numbers = rows[:, : shapes.pixels], rows[:, shapes.pixels :]
    observation = {"image": np.round(pictures * 255).astype(np.uint8).reshape(len(rows), *shapes.image)}
    return observation | {"state": numbers} if numbers.size else observation


def from_env(actions: Array, shapes: Shapes) -> Array:
    """The inverse of Shapes.to_env."""
    if not shapes.low:
        return np.eye(shapes.actions)[actions]
    low, high = np.array(shapes.low), np.array(shapes.high)
    return 2 * (actions - low) / (high - low) - 1


class _FunctionPredictor:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def predict(self, observations: Any, **unused: Any) -> tuple[list[Any], None]:
        if isinstance(observations, dict):
            cars = zip(*observations.values(), strict=True)
            observations = [dict(zip(observations, parts, strict=True)) for parts in cars]
        return [self._function(observation) for observation in observations], None


class ForeignPolicy:
    def __init__(
        self,
        policy: Any,
        observations: spaces.Space[Any],
        actions: spaces.Space[Any],
        normalise: Callable[[Any], Any] | None = None,  # see `observation_change`
    ) -> None:
        if not (hasattr(policy, "predict") or callable(policy)):
            raise RacerError(
                f"The policy is {policy!r}, but must have Stable-Baselines3's predict, or be a function from "
                "observation to action."
            )
        trained = getattr(policy, "action_space", actions)
        if isinstance(trained, spaces.Space) and trained != actions:
            raise RacerError(
                f"The policy was trained with the actions {trained}, and a race with this environment's settings takes "
                f"{actions}. Give the environment that it was trained in, or a function that converts its actions."
            )
        self.name: str = getattr(policy, "__name__", type(policy).__name__)
        self.shapes: Shapes = shapes_of(observations, actions)
        self._predictor = policy if hasattr(policy, "predict") else _FunctionPredictor(policy)
        self._normalise = normalise

    def act(
        self,
        observations: Array,
        state: Any = None,
        starts: Array | None = None,
        random: np.random.Generator | None = None,
    ) -> tuple[Array, Any]:
        """The state is the library's own, such as an LSTM's pair of arrays."""
        given = unflatten(observations, self.shapes)
        try:
            if self._normalise:
                given = self._normalise(given)
            actions, state = self._predictor.predict(
                given, state=state, episode_start=starts, deterministic=random is None
            )
        except Exception as error:  # in the user's own code
            raise RacerError(f"The policy {self.name} failed. {unexpected(error)}") from error
        return from_env(self._checked(actions, len(observations)), self.shapes), state

    def _checked(self, given: Any, rows: int) -> Array:
        count = self.shapes.actions
        try:
            actions = np.array(given, float).reshape(rows, -1)
        except (TypeError, ValueError, RuntimeError):  # such as text, or a tensor with a gradient
            actions = np.zeros((rows, 0))
        if self.shapes.low:
            fits, expectation = actions.shape[1] == count and np.isfinite(actions).all(), f"{count} finite numbers"
        else:
            fits = actions.shape[1] == 1 and np.isin(actions, range(count)).all()
            expectation = f"a whole number from 0 to {count - 1}"
        if not fits:
            raise RacerError(f"The policy {self.name} gave {given!r}, but each action must be {expectation}.")
        return actions if self.shapes.low else actions[:, 0].astype(int)

    def to_tree(self) -> dict[str, Any]:
        raise RacerError(
            f"{self.name} is a function or another library's policy, and a driver file holds no code. Save it in its "
            "own way and call racer.Driver.from_policy again, or let racer.imitate clone it into a network of ours."
        )
