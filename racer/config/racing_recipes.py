"""The presets `race` and `race-any-track`, and the tuning of a specialist. docs/traffic.md gives the reasons."""

from collections.abc import Sequence

from sim_bridge.field.seats import DEFAULT_TRACK
from sim_bridge.settings import Values, merged
from sim_bridge.torcs.catalog import cars, find_car, find_track, robots, tracks
from sim_bridge.torcs.generated import GENERATED_NAME
from sim_bridge.torcs.install import STOCK, VERSIONS, find_torcs
from sim_bridge.torcs.performance import performance_of
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

TRAFFIC_TERMS = ("traffic", "threat", "tailgating", "attention")
ANY_TRACK_TERMS = ("motion", "lookahead", "limits", "course", "conditions", "surface", "plan", "planned_speed")

RACE: Values = {
    "racecraft": 0.6,
    "sim": {"transport": "batch", "cars_per_race": 5},
    "episode": {
        "reward_terms": {"clean_passing": 2.9, "threat": -8.0, "tailgating": -4.0, "closeness": -3.0, "contact": -60.0},
        "race_seconds": 30,
        "noisy_share": 0.3,
    },
    "learner": {"quantiles": 16, "averaging": 0.02},
    "replay": {"recent": 1},  # so that rare accidents are remembered
    "loop": {"cars": 65, "careless_cars": 1, "learning_starts": 5000},
}
RACE_ANY_TRACK: Values = merged(
    RACE,
    {
        "racecraft": 0.3,
        "minutes": 30,
        "interface": {"observation": ANY_TRACK_TERMS, "brake_slip": 0.25, "traction_slip": 0.25},
        "episode": {
            "reward": "relative_pace",
            "reward_terms": {"skid": -25.0, "margin": -3.0},
            "margin": 1.6,
            "track_limit": 1.3,
            "sketch_share": 0.1,
        },
        "learner": {
            "gamma": 0.96,
            "rate": 2e-3,
            "actor_rate": 6.5e-4,
            "weight_decay": 0.003,
            "smoothness": 0.1,
            "crash_setback": 3.5,
        },
        "noise": {"final": 0.35},
        "replay": {"mirror": True, "capacity": 1_500_000},
        "loop": {"cars": 385, "round_steps": 4, "learning_starts": 10_000, "checkpoint_every": 300},
    },
)
SPECIALIST: Values = {
    "episode": {"reward": "relative_pace"},
    "learner": {"n_step": 6, "rate": 2.5e-3, "actor_rate": 8e-4, "smoothness": 0.05, "averaging": 0.02},
    "noise": {"sigma": [0.15, 0.4]},
    "replay": {"recent": 1},  # it drives well from its first step
    "loop": {"learning_starts": 10_000},
}
CAREFUL_SPECIALIST: Values = {"learner": {"smoothness": 0.5, "huber_delta": 1, "crash_setback": 5}}

# No general network learns from these, or is chosen on them, so that they can tell how good it is.
UNSEEN_TRACKS = ("g-track-3", "e-track-3", "wheel-2", "street-1", "alpine-2", "ruudskogen")
_ROADS = "g-track-1 aalborg alpine-1 corkscrew e-track-1 e-track-4 e-track-6 eroad forza ole-road-1 spring".split()
_DIRT_AND_OVALS = "dirt-1 dirt-2 dirt-3 dirt-6 mixed-1 mixed-2 a-speedway g-speedway michigan".split()
_GENERATED = {"generated": 8, "narrow": 5, "bumpy": 5, "walled": 7, "gravel": 2, "twisted": 17}
TRAINING_TRACKS = (
    *_ROADS,
    *_DIRT_AND_OVALS,
    *(f"{kind}-{number}" for kind, count in _GENERATED.items() for number in range(count)),
)
TRIAL_TRACKS = (
    "g-track-2",
    "brondehach",
    "wheel-1",
    "e-track-2",
    "walled-100",
    "twisted-111",
    "bumpy-100",
    "narrow-100",
)

ROBOTS = ("inferno", "olethros", "bt", "berniw", "lliaw", "tita", "damned", "sparkle")  # the first that have the car
MOST_ROBOTS = 4
USABLE_FRICTION, USABLE_POWER = 0.94, 0.9  # shares of what the car's definition states
NIMBLE_POWER = 600.0  # W/kg
# Such a car spins its wheels in the low gears, and its steering oscillates if it decides less often. It corrects its
# line sooner, and needs less margin. The costs are per step, so they shrink with it. It only follows other cars unless
# a pass pays more.
NIMBLE_CAR: Values = {
    "interface": {"control_period": 0.06, "shift_slip": 0.23, "steering_fade": 100},
    "episode": {
        "margin": 1.4,
        "reward_terms": {"skid": -15.0, "margin": -2.0}
        | {"clean_passing": 3.5, "threat": -4.8, "tailgating": -2.4, "closeness": -1.8, "contact": -45.0},
    },
    "learner": {"gamma": 0.975, "n_step": 5, "smoothness": 0.2},
}


def robots_in(car: str, torcs: str) -> list[str]:
    drivers = {robot.module for robot in robots(torcs) if robot.car == find_car(car, torcs)}
    return [name for name in ROBOTS if name in drivers][:MOST_ROBOTS]


def tuning_for(car: str, torcs: str) -> Values:
    friction, downforce, power = performance_of(find_torcs(torcs), find_car(car, torcs))
    planned = {"grip": USABLE_FRICTION * friction, "downforce": downforce, "power": USABLE_POWER * power}
    interface = {f"planned_{name}": float(f"{value:.3g}") for name, value in planned.items()}
    return merged({"interface": interface}, NIMBLE_CAR if power > NIMBLE_POWER else {})


def versions_with(car: str) -> tuple[str, ...]:
    """Those in which the car is one and the same to a driver."""
    own = ScrCar(find_car(car))
    having = [version for version in VERSIONS if own.car in cars(version)]
    specs = {version: survey(find_track(DEFAULT_TRACK, version), own).car for version in having}
    return tuple(version for version in having if specs[version] == specs[STOCK])


def tracks_on(torcs: Sequence[str], names: Sequence[str]) -> list[str]:
    """Those of these that every TORCS has."""
    return [name for name in names if GENERATED_NAME.fullmatch(name) or all(name in tracks(own) for own in torcs)]
