"""Exploration noise for many cars at once. Each process has unit variance until sigma scales it."""

from typing import Any

import numpy as np

from racer.config.schema import Exploration
from sim_bridge.arrays import Array

COLOURED_STEPS = 256  # coloured noise is made in pieces this long
EXPONENTS = {"pink": 1, "red": 2}


def remaining_share(settings: Exploration, progress: float) -> float:
    decayed = min(1.0, progress / settings.decay_share)
    if settings.decay == "exponential":
        return max(settings.final, 1e-6) ** decayed
    return 1 + (settings.final - 1) * decayed


def coloured(
    random: np.random.Generator, exponent: float, shape: tuple[int, ...], length: int = COLOURED_STEPS
) -> Array:
    """Gaussian sequences along the last axis, whose power falls as 1 / f^exponent."""
    amplitudes = np.maximum(np.abs(np.fft.fftfreq(length)), 1 / length) ** (-exponent / 2)
    amplitudes /= np.sqrt(np.mean(amplitudes**2))
    return np.fft.ifft(np.fft.fft(random.standard_normal((*shape, length))) * amplitudes).real


class Explorer:
    def __init__(
        self, settings: Exploration, cars: int, actions: int, step_seconds: float, random: np.random.Generator
    ) -> None:
        def per_action(values: tuple[float, ...]) -> Array:
            return np.array([values[min(index, len(values) - 1)] for index in range(actions)])

        self._settings, self._random = settings, random
        self._sigma, self._mean = per_action(settings.sigma), per_action(settings.mean) * (settings.kind == "ou")
        self._hold = max(1, round(settings.hold / step_seconds))
        # The exact solution of the OU equation over one draw, so its statistics do not depend on the step.
        self._memory = np.exp(-per_action(settings.theta) * step_seconds * self._hold) * (settings.kind == "ou")
        self._values = np.zeros((cars, actions))
        self._steps = np.zeros(cars, int)
        self._luck = np.zeros(cars)  # compared with epsilon
        self._scales = 1 + settings.spread * (np.linspace(-1, 1, cars) if cars > 1 else np.zeros(1))
        self._sequences = np.zeros((cars, actions, COLOURED_STEPS if settings.kind in EXPONENTS else 0))

    def reset(self, cars: Array) -> None:
        self._values[cars] = self._steps[cars] = 0
        if self._settings.spread_by == "episode":
            self._scales[cars] = 1 + self._settings.spread * self._random.uniform(-1, 1, int(cars.sum()))

    def _draw(self) -> Array:
        kind, shape = self._settings.kind, self._values.shape
        if kind == "epsilon":
            return self._random.uniform(-1, 1, shape)
        if kind not in EXPONENTS:
            return self._memory * self._values + np.sqrt(1 - self._memory**2) * self._random.standard_normal(shape)
        used_up = self._steps % (self._hold * COLOURED_STEPS) == 0
        if used_up.any():
            self._sequences[used_up] = coloured(self._random, EXPONENTS[kind], (int(used_up.sum()), shape[1]))
        return self._sequences[np.arange(shape[0]), :, self._steps // self._hold % COLOURED_STEPS]

    def explore(self, actions: Array, progress: float) -> Array:
        settings = self._settings
        if settings.kind == "none":
            return actions
        due = self._steps % self._hold == 0
        self._values[due] = self._draw()[due]
        self._steps += 1
        strength = self._scales * remaining_share(settings, progress)
        if settings.kind == "epsilon":
            self._luck[due] = self._random.random(int(due.sum()))
            return np.where((self._luck < settings.epsilon * strength)[:, None], self._values, actions).astype(
                np.float32
            )
        return np.clip(actions + strength[:, None] * (self._mean + self._sigma * self._values), -1, 1).astype(
            np.float32
        )

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, f"_{name}").copy() for name in ("values", "steps", "luck", "scales", "sequences")}

    def restore(self, state: dict[str, Any]) -> None:
        for name, saved in state.items():
            getattr(self, f"_{name}")[:] = saved
