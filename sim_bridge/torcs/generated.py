"""The tracks generated-0, narrow-0 and so on: random circuits, with hills, banking, kerbs and walls.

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
from sim_bridge.torcs.road_kinds import ROAD_KINDS, RoadKind, Span

GENERATED_NAME = re.compile(rf"({'|'.join(ROAD_KINDS)})-(0|[1-9][0-9]{{0,8}})")
LONGEST_SEGMENT = 30.0  # metres
BORDER = 1.0  # metres of kerb or verge beside the road
ROUGH_ROAD_WAVES = 4.0  # metres long, as on TORCS's dirt
JUMP_CURVATURE = (0.004, 0.016)  # 1/m, at the crest; 0.01 lifts a car without wings at 31 m/s
LEVEL_SEGMENTS = 6  # on each side of the line, for the grid
SIDES = ("Left", "Right")


def _surface(
    texture: str, size: float, friction: float, resistance: float, roughness: float = 0.0, wavelength: float = 1.0
) -> dict[str, Any]:
    ground = {"friction": friction, "rolling resistance": resistance, "roughness": roughness}
    return ground | {"roughness wavelength": wavelength, "texture name": f"tr-{texture}.rgb", "texture size": size}


def _surfaces(random: Random, kind: RoadKind) -> dict[str, Any]:
    """In the range of those of TORCS's own tracks."""
    friction = round(min(1.2, random.uniform(*kind.friction)), 2)
    asphalt = _surface("asphalt-both_nmm", 50, friction, 0.001)
    return {
        "road": _surface("dirt", 50, friction, 0.006, kind.roughness, ROUGH_ROAD_WAVES) if kind.roughness else asphalt,
        "paving": _surface("asphalt_nmm", 15, 0.95 * friction, 0.0015),
        "kerb": _surface("curb-r", 2, random.uniform(0.85, 1.15) * friction, 0.0025, random.uniform(0, 0.05), 0.3),
        "grass": _surface("grass", 20, random.uniform(0.4, 0.7), 0.02, random.uniform(0.01, 0.05), 0.5),
        "sand": _surface("sand", 20, 0.6, 0.1, 0.03, 4),
        "barrier": _surface("barrier", 10, 0.0, 0.001) | {"dammage": 10.0},
    }


def _towards(wanted: float, present: float, most_change: float) -> float:
    return present + max(-most_change, min(most_change, wanted - present))


class _Hills:
    """A few waves that fit the lap. The line is at the height 0."""

    def __init__(self, random: Random, lap: float, hills: tuple[Span, ...]) -> None:
        hilliness = min(1.0, 2 * random.random())
        self._waves = [
            (math.tau * max(1, round(lap / length)) / lap, hilliness * slope * random.random(), random.uniform(0, 7))
            for length, slope in hills
        ]

    def height(self, along: float) -> float:
        return sum(
            slope / rate * (math.sin(rate * along + phase) - math.sin(phase)) for rate, slope, phase in self._waves
        )

    def slope(self, along: float) -> float:
        return sum(slope * math.cos(rate * along + phase) for rate, slope, phase in self._waves)


class _Roadside:
    """One side of the road. Its wall comes and goes gradually."""

    def __init__(self, random: Random, side: str, usual_room: float, kind: RoadKind) -> None:
        self._random, self._side, self._usual_room = random, side, usual_room
        self._room, self._kind = usual_room, kind

    def begin(self, stretch: Stretch, road_width: float, is_home: bool) -> None:
        random = self._random
        self._wanted_room = self._usual_room * (1 if is_home else random.uniform(0.2, 1.5))
        is_inside = stretch.curvature * (1 if self._side == "Left" else -1) > 0
        self._most_room = 1 / abs(stretch.curvature) - road_width / 2 - 2 * BORDER if is_inside else math.inf
        self._ground = ("grass", "grass", "grass", "sand", "paving")[int(5 * random.random())]
        has_kerb = stretch.curvature and random.random() < 0.6
        kerb = {"surface": "kerb", "style": "curb"}
        self._border = kerb | {"height": random.uniform(*self._kind.kerb_height)} if has_kerb else {}

    def strips(self, length: float) -> dict[str, Any]:
        start = min(self._room, self._most_room)
        self._room = min(_towards(self._wanted_room, start, length / self._kind.closing_run), self._most_room)
        border = {"width": BORDER, "surface": self._ground, "style": "plan", "height": 0} | self._border
        return {
            f"{self._side} Border": border,
            f"{self._side} Side": {"start width": start, "end width": self._room, "surface": self._ground},
        }


def _shape(length: float, curvature: float) -> dict[str, Any]:
    if not curvature:
        return {"type": "str", "lg": length}
    return {"type": "lft" if curvature > 0 else "rgt", "radius": 1 / abs(curvature), "arc": length * abs(curvature)}


def _add_jumps(random: Random, share: float, segments: list[dict[str, Any]], lengths: list[float]) -> None:
    """A step within one segment is an S, with a crest at its top. The rest of the lap makes up for the steps."""
    steps = [
        random.choice((-1, 1)) * random.uniform(*JUMP_CURVATURE) * length**2 / 6
        if random.random() < share and LEVEL_SEGMENTS <= index < len(segments) - LEVEL_SEGMENTS
        else 0.0
        for index, length in enumerate(lengths)
    ]
    height, slope = 0.0, -sum(steps) / sum(lengths)
    for segment, length, step in zip(segments, lengths, steps, strict=True):
        height += step + slope * length
        segment["z end"] += height


def _segments(random: Random, kind: RoadKind, width: float) -> list[dict[str, Any]]:
    stretches = random_layout(random, tightest_turn=width / 2 + random.uniform(5, 16))
    hills = _Hills(random, sum(stretch.length for stretch in stretches), kind.hills)
    usual_room = 0.3 + kind.most_room * random.random() ** 2
    roadsides = [_Roadside(random, side, usual_room, kind) for side in SIDES]
    steepest_banking = max(0.0, random.uniform(*kind.banking))
    segments, lengths, along, banking = [], [], 0.0, 0.0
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
            banking = _towards(wanted_banking, banking, length / kind.twisting_run)
            profile |= {"z end": hills.height(along), "banking end": banking}
            strips = roadsides[0].strips(length) | roadsides[1].strips(length)
            segments.append(_shape(length, stretch.curvature) | profile | strips)
            lengths.append(length)
    if kind.jumps:
        _add_jumps(random, kind.jumps, segments, lengths)
    return segments


@lru_cache(maxsize=256)
def _definition(name: str) -> str:
    word, _, number = name.partition("-")
    kind, random = ROAD_KINDS[word], Random(int(number) if word == "generated" else name)
    width = round(random.uniform(*kind.width), 1)
    barriers = {f"{side} Barrier": {"style": "fence", "height": 1.0, "surface": "barrier"} for side in SIDES}
    segments = {str(index): segment for index, segment in enumerate(_segments(random, kind, width))}
    road = {"width": width, "surface": "road", "profil steps length": 4.0, **barriers, "Track Segments": segments}
    header = {"name": name, "category": "road", "version": 4}
    return to_text(new_params({"Header": header, "Surfaces": _surfaces(random, kind), "Main Track": road}))


def generated_folder(name: str) -> Path:
    """Its track file is checked on every call."""
    return cached_file(f"tracks/{name}/{name}.xml", _definition(name).encode()).parent
