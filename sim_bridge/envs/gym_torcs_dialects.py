"""How the forks of gym_torcs differ: in what the agent sees, what it earns, and when an episode ends."""

import sys
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from dis import opmap
from functools import cache
from types import FrameType
from typing import Any

import numpy as np
from gymnasium import spaces

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.task.terms.step import Step

# The fields of an observation in their order, each with what its sensor is divided by.
Scales = Mapping[str, float]
DDPG_SCALES: Scales = {
    "focus": 200,
    **dict.fromkeys(("speedX", "speedY", "speedZ"), 300),
    "angle": np.pi,
    "damage": 1,
    "opponents": 200,
    "rpm": 10000,
    "track": 200,
    "trackPos": 1,
    "wheelSpinVel": 1,
}
PICTURE_SHAPE = (64, 64, 3)  # as sent, with rows from the bottom up


def _original_scales(top_speed: float) -> Scales:
    speeds = dict.fromkeys(("speedX", "speedY", "speedZ"), top_speed)
    return {"focus": 200, **speeds, "opponents": 200, "rpm": 1, "track": 200, "wheelSpinVel": 1}


def _colour_planes(img: Array) -> Array:
    return img.reshape(PICTURE_SHAPE).transpose(2, 0, 1)


def _pixel_rows(img: Array) -> Array:
    return img.reshape(-1, 3)


def _progress(step: Step) -> Array:
    before, after = step.before, step.after
    punished = (after.damage > before.damage) | (np.abs(after.track_pos) > 1)
    return np.where(punished, -1.0, after.speed_x * np.cos(after.angle))


def _box(*bounds: tuple[float, float, int]) -> spaces.Box:
    """From runs of (low, high, count)."""
    low, high, counts = zip(*bounds, strict=True)
    return spaces.Box(np.repeat(low, counts).astype(np.float32), np.repeat(high, counts).astype(np.float32))


def _bound_per_field(vision: bool) -> spaces.Box:
    """The original describes each field of its tuple by one pair of bounds."""
    share, free = (0, 1, 1), (-np.inf, np.inf, 1)
    return _box(share, free, free, free, share, free, share, free, *[(0, 255, 1)] * vision)


def _sixty_five(vision: bool) -> spaces.Box:
    """Angle, track, trackPos and the three speeds, wheelSpinVel, rpm, opponents."""
    if vision:
        return spaces.Box(0, 255, _pixel_rows(np.zeros(PICTURE_SHAPE)).shape, np.uint8)
    return _box((-np.pi, np.pi, 1), (-1, 1, 19), (-np.inf, np.inf, 4), (-500, 500, 4), (0, np.inf, 1), (-1, 1, 36))


class WrongFieldCount(RacerError, ValueError):
    """A script unpacks the observation of another dialect."""


def _choices(fits: Callable[[tuple[str, ...]], bool]) -> str:
    """The ways of making an environment whose fields fit. Those with a picture are given only if no other does."""
    for vision in (False, True):
        if names := [name for name, dialect in DIALECTS.items() if fits(dialect.fields(vision))]:
            return " or ".join(f'dialect="{name}"' for name in names) + ", with vision=True" * vision
    return ""


def _count_unpacked(frame: FrameType) -> int | None:
    """How many names stand left of the `=`, if this frame is unpacking. Python's own error would not name the cause."""
    operation, count = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return count if operation == opmap["UNPACK_SEQUENCE"] else None


@cache
def observation_type(names: tuple[str, ...]) -> Any:
    class Observation(namedtuple("Observation", names)):  # type: ignore[misc]
        __slots__ = ()

        def __reduce__(self) -> Any:  # so that a replay buffer of them can be pickled
            return observation_of, (self._asdict(),)

        def __iter__(self) -> Iterator[Any]:
            count = _count_unpacked(sys._getframe(1))
            if count and count != len(names) and (choices := _choices(lambda fields: len(fields) == count)):
                raise WrongFieldCount(
                    f"The script unpacks {count} values, but the observation has {len(names)}. The forks of gym_torcs "
                    f"differ, and this script seems written for another: give TorcsEnv {choices}."
                )
            return super().__iter__()

        def __getattr__(self, name: str) -> Any:
            choices = _choices(lambda fields: name in fields)
            advice = f"For {name}, give TorcsEnv {choices}." if choices else f"It has {', '.join(names)}."
            raise AttributeError(f"The observation has no field {name!r}. {advice}")

    return Observation


def observation_of(values: Mapping[str, Array]) -> Any:
    return observation_type(tuple(values))(**values)


@dataclass(frozen=True)
class Dialect:
    scales: Scales = field(default_factory=lambda: DDPG_SCALES)
    vision_scales: Scales = field(default_factory=lambda: DDPG_SCALES)  # `img` follows these
    picture: Callable[[Array], Array] = _colour_planes
    observation_space: Callable[[bool], spaces.Box] | None = None  # None is the 29 numbers of the DDPG forks
    settings: Mapping[str, Any] = field(default_factory=dict)  # of sim_bridge/Torcs-v0
    attributes: Mapping[str, float] = field(default_factory=dict)  # of TorcsEnv, where they differ from the class's
    has_brake: bool = False  # in its action space; any dialect takes one
    first_gear_only: bool = False
    cruising_throttle: float = 0.6  # the most, when the agent has no throttle
    damage_counts: bool = True  # False is TORCS's -nodamage

    def fields(self, vision: bool) -> tuple[str, ...]:
        return (*self.vision_scales, "img") if vision else tuple(self.scales)


_ORIGINAL = Dialect(
    scales=_original_scales(50),
    vision_scales=_original_scales(50),
    picture=_pixel_rows,
    observation_space=_bound_per_field,
    settings={"reward": _progress},
    attributes={"terminal_judge_start": 500},
    first_gear_only=True,
    cruising_throttle=0.2,
    damage_counts=False,
)
DIALECTS = {
    "classic": Dialect(),
    "original": _ORIGINAL,
    "ddpg-keras": Dialect(
        settings={"track_limit": np.inf},
        attributes={"terminal_judge_start": np.inf},
        has_brake=True,
        cruising_throttle=0.2,
        damage_counts=False,
    ),
    "pypi": replace(
        _ORIGINAL,
        scales={**DDPG_SCALES, "wheelSpinVel": 100, "lap": 1},
        vision_scales=_original_scales(300),
        observation_space=_sixty_five,
        settings={"reward": _progress, "damage_limit": 0},
        attributes={
            "terminal_judge_start": 50,
            "termination_limit_progress": 1,
            "default_speed": 300,
            "lap_limiter": 1,
        },
        first_gear_only=False,
        damage_counts=True,
    ),
}
