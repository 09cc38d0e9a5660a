"""How the cars of TORCS 1.3.4 differ from those of 1.3.7: each value that the physics reads, and each limit."""

import math
from typing import NamedTuple

ABSENT = ("car1-stock2",)
UNLIMITED = 1e9


class Setting(NamedTuple):
    """What is None stays as it is in 1.3.7."""

    sections: tuple[str, ...]
    name: str
    unit: str = ""
    stock: float | str | None = None
    limits: tuple[float, float] | tuple[str, ...] | None = None


def fixed(sections: tuple[str, ...], name: str, unit: str, stock: float) -> Setting:
    return Setting(sections, name, unit, stock, (stock, stock))


def free(sections: tuple[str, ...], name: str, unit: str, stock: float) -> Setting:
    return Setting(sections, name, unit, stock, (-UNLIMITED, UNLIMITED))


def limits(sections: tuple[str, ...], name: str, unit: str, low: float, high: float) -> Setting:
    return Setting(sections, name, unit, None, (low, high))


FRONT_WHEELS, REAR_WHEELS = ("Front Right Wheel", "Front Left Wheel"), ("Rear Right Wheel", "Rear Left Wheel")
FRONT_SPRINGS = ("Front Right Suspension", "Front Left Suspension")
REAR_SPRINGS = ("Rear Right Suspension", "Rear Left Suspension")
WHEELS, SPRINGS = FRONT_WHEELS + REAR_WHEELS, FRONT_SPRINGS + REAR_SPRINGS
FRONT_AXLE, REAR_AXLE = ("Front Axle",), ("Rear Axle",)
FRONT_WING, REAR_WING = ("Front Wing",), ("Rear Wing",)
FRONT_DIFF, REAR_DIFF, CENTRAL_DIFF = ("Front Differential",), ("Rear Differential",), ("Central Differential",)
DIFFERENTIALS = FRONT_DIFF + REAR_DIFF + CENTRAL_DIFF
GEARS, REVERSE = tuple(f"Gearbox/gears/{gear}" for gear in range(1, 8)), ("Gearbox/gears/r",)
STEER, BRAKES, BODY = ("Steer",), ("Brake System",), ("Aerodynamics",)
DAMPER = "lbs/in/s"
USUAL_TYPES = ("SPOOL", "FREE", "LIMITED SLIP")

# What 1.3.4's code takes where a car's files are silent.
DEFAULTS = (
    free(DIFFERENTIALS, "max slip bias", "", 0.2),
    free(DIFFERENTIALS, "locking input torque", "N.m", 300),
    free(SPRINGS, "fast bump", DAMPER, 0),
    free(SPRINGS, "fast rebound", DAMPER, 0),
)
# What it takes whatever they say.
BUILT_IN = (
    fixed(DIFFERENTIALS, "locking brake input torque", "N.m", UNLIMITED),  # it never locks on overrun
    fixed(DIFFERENTIALS, "viscosity factor", "", UNLIMITED),  # its coupler is always at its greatest bias
    fixed(SPRINGS, "fast bump threshold", "m/s", 0.5),
    fixed(SPRINGS, "fast rebound threshold", "m/s", 0.5),
    fixed(FRONT_AXLE + REAR_AXLE, "suspension course", "m", 0),  # there is no third spring
)
# Its viscous coupler goes past the greatest bias that the car states, by this factor of the range.
COUPLER_OVERSHOOT = 1 / (1 - math.exp(-2))

# 1.3.7's cars state these, and 1.3.4's leave them to the code.
UNSTATED = ("max slip bias", "locking input torque")

_TRB1 = tuple(f"car{number}-trb1" for number in range(1, 9))
_OFF_ROAD = ("baja-bug", "buggy")
_OLDER = ("155-DTM", "acura-nsx-sz")
_ON_ROAD = (*_OLDER, *_TRB1, "car1-ow1", "car1-stock1", "car1-trb3", "p406")
_ALL = _ON_ROAD + _OFF_ROAD

# By the cars that they concern. A later one outranks an earlier one.
CHANGES: tuple[tuple[tuple[str, ...], tuple[Setting, ...]], ...] = (
    (
        _ALL,
        (
            Setting(REVERSE, "ratio", "", -2, (-3, 0)),
            limits(GEARS, "ratio", "", 0, 5),
            limits(SPRINGS, "spring", "lbs/in", 0, 10_000),
            limits(SPRINGS, "slow bump", DAMPER, 0, 1000),
            limits(SPRINGS, "slow rebound", DAMPER, 0, 1000),
            limits(SPRINGS, "fast bump", DAMPER, 0, 1000),
            limits(SPRINGS, "fast rebound", DAMPER, 0, 1000),
            limits(REAR_DIFF, "ratio", "", 0, 10),
        ),
    ),
    ((*_OLDER, *_OFF_ROAD, "car1-ow1", "car1-stock1"), (limits(BRAKES, "max pressure", "kPa", 100, 150_000),)),
    ((*_OLDER, "car1-ow1", "car1-stock1", "p406"), (limits(WHEELS, "toe", "deg", -5, 5),)),
    ((*_OFF_ROAD, "car1-stock1"), (limits(STEER, "steer lock", "deg", 1, 45),)),
    (_OLDER, (Setting(REVERSE, "ratio", "", -3.4, (-5, 0)), limits(WHEELS, "ride height", "mm", 100, 300))),
    (
        _TRB1,
        (
            limits(FRONT_WHEELS, "toe", "deg", -5, 5),
            fixed(REAR_WHEELS, "toe", "deg", 0),
            limits(SPRINGS, "suspension course", "m", 0, 0.2),
            limits(SPRINGS, "bellcrank", "", 0.1, 5),
            limits(SPRINGS, "packers", "mm", 0, 10),
        ),
    ),
    (("car2-trb1", "car3-trb1", "car6-trb1", "car7-trb1"), (limits(FRONT_SPRINGS, "packers", "mm", 0, 20),)),
    (("car5-trb1", "car8-trb1"), (limits(REAR_WHEELS, "camber", "deg", -10, 0),)),
    (
        ("car1-trb1",),
        (
            limits(FRONT_WHEELS, "ride height", "mm", 90, 120),
            limits(REAR_WHEELS, "ride height", "mm", 100, 120),
            limits(SPRINGS, "packers", "mm", 0, 50),
        ),
    ),
    (("car2-trb1",), (limits(SPRINGS, "suspension course", "m", 0, 0.25),)),
    (
        ("car8-trb1",),
        (
            fixed(FRONT_WING, "xpos", "m", 2.26),
            fixed(REAR_WING, "xpos", "m", -1.97),
            fixed(FRONT_AXLE, "xpos", "m", 1.31),
            fixed(REAR_AXLE, "xpos", "m", -1.33),
            Setting(FRONT_SPRINGS, "slow bump", DAMPER, 300),
            Setting(REAR_SPRINGS, "slow rebound", DAMPER, 300),
            Setting(SPRINGS, "fast bump", DAMPER, 60),
            Setting(SPRINGS, "fast rebound", DAMPER, 60),
            Setting(SPRINGS, "bellcrank", "", 1.2),
        ),
    ),
    (
        ("car1-ow1",),
        (
            Setting(SPRINGS, "suspension course", "m", 0.2, (0, 0.2)),
            fixed(FRONT_WING, "angle", "deg", 13),
            fixed(REAR_WING, "angle", "deg", 10),
            limits(STEER, "steer lock", "deg", 1, 21),
            limits(WHEELS, "ride height", "mm", 50, 300),
            limits(SPRINGS, "packers", "mm", 0, 10),
        ),
    ),
    (
        ("car1-trb3",),
        (Setting(SPRINGS, "suspension course", "m", 0.2, (0, 0.2)), limits(WHEELS, "ride height", "mm", 100, 130)),
    ),
    (
        ("car1-stock1",),
        (
            fixed(FRONT_AXLE, "xpos", "m", 1.4),
            fixed(REAR_AXLE, "xpos", "m", -1.4),
            Setting(REAR_DIFF, "type", "", "FREE", USUAL_TYPES),
        ),
    ),
    (
        ("155-DTM",),
        (
            fixed(BODY, "front Clift", "", 0.8),
            fixed(FRONT_WING, "area", "m2", 0),
            Setting(FRONT_WING, "angle", "deg", 30, (0, 30)),
            Setting(FRONT_WING, "xpos", "m", 2, (1, 2.5)),
            Setting(FRONT_WING, "zpos", "m", 0.1, (0, 0.5)),
            fixed(STEER, "steer lock", "deg", 45),
            fixed(STEER, "max steer speed", "deg/s", 120),
            Setting(FRONT_DIFF, "type", "", "FREE", USUAL_TYPES),
            Setting(REAR_DIFF, "type", "", None, USUAL_TYPES),
            Setting(CENTRAL_DIFF, "type", "", None, (*USUAL_TYPES, "NONE", "VISCOUS COUPLER")),
            limits(FRONT_DIFF + REAR_DIFF, "ratio", "", 0, 15),
            limits(CENTRAL_DIFF, "ratio", "", 0, 10),
            fixed(FRONT_DIFF + REAR_DIFF, "efficiency", "", 1),
            fixed(CENTRAL_DIFF, "min torque bias", "", 0.5),
            fixed(CENTRAL_DIFF, "max torque bias", "", 0.6),
            Setting(SPRINGS, "slow bump", DAMPER, 80),
            Setting(SPRINGS, "slow rebound", DAMPER, 80),
            Setting(SPRINGS, "fast bump", DAMPER, 100),
            Setting(SPRINGS, "fast rebound", DAMPER, 100),
            limits(SPRINGS, "packers", "mm", 0, 10),
            free(REAR_WHEELS, "toe", "deg", 0),
        ),
    ),
    (
        ("acura-nsx-sz",),
        (
            Setting(FRONT_WING, "angle", "deg", 30, (0, 80)),
            Setting(SPRINGS, "suspension course", "m", 0.2, (0, 0.2)),
            limits(STEER, "steer lock", "deg", 1, 23),
            limits(BRAKES, "front-rear brake repartition", "", 0.1, 0.7),
            Setting(REAR_DIFF, "type", "", None, ("SPOOL", "FREE")),
        ),
    ),
    (
        ("p406",),
        (
            Setting(BODY, "Cx", "", 0.48),
            Setting(FRONT_WING + REAR_WING, "angle", "deg", 30, (0, 30)),
            limits(BRAKES, "max pressure", "kPa", 1000, 500_000),
            limits(FRONT_DIFF, "ratio", "", 0, 10),
            limits(WHEELS, "ride height", "mm", 100, 1000),
        ),
    ),
    (
        _OFF_ROAD,
        (
            limits(GEARS, "ratio", "", 0, 8),
            Setting(STEER, "max steer speed", "deg/s", 120),
            limits(WHEELS, "ride height", "mm", 200, 800),
            limits(WHEELS, "dynamic friction", "%", 75, 120),
        ),
    ),
    (
        ("baja-bug",),
        (Setting(SPRINGS, "suspension course", "m", 0.6, (0.1, 0.8)), Setting(SPRINGS, "slow bump", DAMPER, 20)),
    ),
    (
        ("buggy",),
        (
            limits(REAR_DIFF, "ratio", "", 0, 8),
            Setting(REAR_DIFF, "type", "", None, (*USUAL_TYPES, "VISCOUS COUPLER")),
            fixed(REAR_DIFF, "inertia", "kg.m2", 0.04),
            fixed(WHEELS, "inertia", "kg.m2", 1),
        ),
    ),
)
