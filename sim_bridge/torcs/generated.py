"""The tracks generated-0, generated-1 and so on: random road circuits, with hills, banking, kerbs and walls.

Runs name them in their configs, so a number must always give the same track.
"""

import math
import re
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

from sim_bridge.cache import cached_file
from sim_bridge.torcs.layouts import Stretch, random_layout
from sim_bridge.torcs.params import new_params, to_text

GENERATED_NAME = re.compile(r"generated-(0|[1-9][0-9]{0,8})")
LONGEST_SEGMENT = 30.0  # metres
BORDER = 1.0  # metres of kerb or verge beside the road
HILL_LENGTHS = (1500, 600, 270, 120)  # metres from top to top
HILL_SLOPES = (0.07, 0.06, 0.06, 0.05)  # the steepest of each
SIDES = ("Left", "Right")


def _surface(
    texture: str, size: float, friction: float, resistance: float, roughness: float = 0.0, wavelength: float = 1.0
) -> dict[str, Any]:
    ground = {"friction": friction, "rolling resistance": resistance, "roughness": roughness}
    return ground | {"roughness wavelength": wavelength, "texture name": f"tr-{texture}.rgb", "texture size": size}


def _surfaces(random: Random) -> dict[str, Any]:
    """In the range of those of TORCS's own tracks."""
    friction = round(min(1.2, random.uniform(0.93, 1.3)), 2)
    return {
        "road": _surface("asphalt-both_nmm", 50, friction, 0.001),
        "paving": _surface("asphalt_nmm", 15, 0.95 * friction, 0.0015),
        "kerb": _surface("curb-r", 2, random.uniform(0.85, 1.15) * friction, 0.0025, random.uniform(0, 0.05), 0.3),
        "grass": _surface("grass", 20, random.uniform(0.4, 0.7), 0.02, random.uniform(0.01, 0.05), 0.5),
        "sand": _surface("sand", 20, 0.6, 0.1, 0.03, 4),
        "barrier": _surface("barrier", 10, 0.0, 0.001) | {"dammage": 10.0},
    }


class _Hills:
    """A few waves that fit the lap. The line is at the height 0."""

    def __init__(self, random: Random, lap: float) -> None:
        hilliness = min(1.0, 2 * random.random())
        self._waves = [
            (math.tau * max(1, round(lap / length)) / lap, hilliness * slope * random.random(), random.uniform(0, 7))
            for length, slope in zip(HILL_LENGTHS, HILL_SLOPES, strict=True)
        ]

    def height(self, along: float) -> float:
        return sum(
            slope / rate * (math.sin(rate * along + phase) - math.sin(phase)) for rate, slope, phase in self._waves
        )

    def slope(self, along: float) -> float:
        return sum(slope * math.cos(rate * along + phase) for rate, slope, phase in self._waves)


class _Roadside:
    """One side of the road. Its wall comes and goes gradually."""

    def __init__(self, random: Random, side: str, usual_room: float) -> None:
        self._random, self._side, self._usual_room = random, side, usual_room
        self._room = usual_room

    def begin(self, stretch: Stretch, road_width: float, is_home: bool) -> None:
        random = self._random
        self._wanted_room = self._usual_room * (1 if is_home else random.uniform(0.2, 1.5))
        is_inside = stretch.curvature * (1 if self._side == "Left" else -1) > 0
        self._most_room = 1 / abs(stretch.curvature) - road_width / 2 - 2 * BORDER if is_inside else math.inf
        self._ground = ("grass", "grass", "grass", "sand", "paving")[int(5 * random.random())]
        has_kerb = stretch.curvature and random.random() < 0.6
        self._border = {"surface": "kerb", "style": "curb", "height": random.uniform(0.01, 0.07)} if has_kerb else {}

    def strips(self, length: float) -> dict[str, Any]:
        start = min(self._room, self._most_room)
        self._room = min(start + max(-length / 8, min(length / 8, self._wanted_room - start)), self._most_room)
        border = {"width": BORDER, "surface": self._ground, "style": "plan", "height": 0} | self._border
        return {
            f"{self._side} Border": border,
            f"{self._side} Side": {"start width": start, "end width": self._room, "surface": self._ground},
        }


def _shape(length: float, curvature: float) -> dict[str, Any]:
    if not curvature:
        return {"type": "str", "lg": length}
    return {"type": "lft" if curvature > 0 else "rgt", "radius": 1 / abs(curvature), "arc": length * abs(curvature)}


def _segments(random: Random, width: float) -> list[dict[str, Any]]:
    stretches = random_layout(random, tightest_turn=width / 2 + random.uniform(5, 16))
    hills = _Hills(random, sum(stretch.length for stretch in stretches))
    usual_room = 0.3 + 12 * random.random() ** 2
    roadsides = [_Roadside(random, side, usual_room) for side in SIDES]
    steepest_banking = max(0.0, random.uniform(-0.08, 0.14))
    segments, along, banking = [], 0.0, 0.0
    for number, stretch in enumerate(stretches):
        for roadside in roadsides:
            roadside.begin(stretch, width, is_home=number in (0, len(stretches) - 1))
        inwards = -math.copysign(1, stretch.curvature) if stretch.curvature else 0
        wanted_banking = inwards * steepest_banking * random.uniform(-0.3, 1)
        pieces = math.ceil(stretch.length / LONGEST_SEGMENT)
        length = stretch.length / pieces
        for _ in range(pieces):
            profile = {"profil start tangent": hills.slope(along), "profil end tangent": hills.slope(along + length)}
            along += length
            banking += max(-length / 500, min(length / 500, wanted_banking - banking))
            profile |= {"z end": hills.height(along), "banking end": banking}
            strips = roadsides[0].strips(length) | roadsides[1].strips(length)
            segments.append(_shape(length, stretch.curvature) | profile | strips)
    return segments


@lru_cache(maxsize=256)
def _definition(name: str, seed: int) -> str:
    random = Random(seed)
    width = round(random.uniform(9.5, 16), 1)
    barriers = {f"{side} Barrier": {"style": "fence", "height": 1.0, "surface": "barrier"} for side in SIDES}
    segments = {str(number): segment for number, segment in enumerate(_segments(random, width))}
    road = {"width": width, "surface": "road", "profil steps length": 4.0, **barriers, "Track Segments": segments}
    header = {"name": name, "category": "road", "version": 4}
    return to_text(new_params({"Header": header, "Surfaces": _surfaces(random), "Main Track": road}))


def generated_folder(name: str) -> Path:
    """Its track file is checked on every call."""
    text = _definition(name, int(name.rpartition("-")[2]))
    return cached_file(f"tracks/{name}/{name}.xml", text.encode()).parent
