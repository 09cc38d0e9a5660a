"""Reads the arguments of a vector environment's reset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.starts import per_car
from sim_bridge.errors import require

Seeds = int | None | Sequence[int | None]
PER_CAR_OPTIONS = {"race_laps": np.inf, "variation": 1, "flying": 1}  # with the largest value of each
CHANGEABLE = ("track", "car", "torcs")  # fields of the Simulation
OPTIONS = (*CHANGEABLE, "start", "relaunch", *PER_CAR_OPTIONS, "reset_mask")


@dataclass
class Reset:
    """Which cars start new episodes, and how. Arrays have an entry per car."""

    cars: Array
    race_laps: Array  # 0 is an ordinary episode
    variation: Array  # above 0 varies the start; a race without any gets no late replies either
    flying: Array  # whether a varied start is shortly before the line, at speed
    start: Mapping[str, Any] | None = None
    relaunch: bool = False
    changes: dict[str, Any] = field(default_factory=dict)  # to the Simulation

    @classmethod
    def ordinary(cls, cars: Array) -> "Reset":
        return cls(cars, np.zeros(len(cars)), np.zeros(len(cars)), np.zeros(len(cars)))

    @classmethod
    def from_options(cls, options: Mapping[str, Any], count: int) -> "Reset":
        require(set(options) <= set(OPTIONS), "A reset option", list(options), f"among {', '.join(OPTIONS)}")
        cars = np.array(options.get("reset_mask", [True] * count), bool)
        require(cars.shape == (count,), "The shape of reset_mask", cars.shape, f"({count},)")
        reset = cls.ordinary(cars)
        for name, most in PER_CAR_OPTIONS.items():
            if name in options:
                setattr(reset, name, per_car(name, options[name], count, 0, most))
        reset.start, reset.relaunch = options.get("start"), bool(options.get("relaunch"))
        reset.changes = {name: options[name] for name in CHANGEABLE if name in options}
        return reset


def seed_per_car(seed: Any, count: int) -> list[int | None]:
    """As in Gymnasium, one number n stands for n, n + 1 and so on."""
    seeds = [seed] * count if np.ndim(seed) == 0 else list(seed)
    require(len(seeds) == count, "The number of seeds", len(seeds), f"{count}, one per car")
    whole = all(own is None or (isinstance(own, Integral) and int(own) >= 0) for own in seeds)
    require(whole, "seed", seed, "whole numbers from 0, or None")
    if isinstance(seed, Integral):
        return [int(seed) + car for car in range(count)]
    return [None if own is None else int(own) for own in seeds]


def shared_seed(seed: Any) -> int:
    """For what the cars share: the sensors' noise and the late replies. It follows from all their seeds."""
    if isinstance(seed, Integral):
        return int(seed)
    return int(np.random.SeedSequence([int(own) for own in seed if own is not None]).generate_state(1)[0])
