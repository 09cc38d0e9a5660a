"""Named set-ups, as changes to the defaults of Config."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from racer.config import Config
from sim_bridge.errors import unknown
from sim_bridge.settings import overlay

Values = Mapping[str, Any]


def merged(*layers: Values) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for layer in layers:
        for written, value in layer.items():
            name = written.replace("-", "_")
            both_tables = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
            result[name] = merged(result[name], value) if both_tables else value
    return result


@dataclass(frozen=True)
class Preset:
    summary: str
    method: Values = field(default_factory=dict)  # what makes it this algorithm
    torcs: Values = field(default_factory=dict)  # its tuning for TORCS
    elsewhere: Values = field(default_factory=dict)  # and for other environments


_TORCS: Values = {
    "sim": {"relaunch_every": 0},
    "interface": {"observation": ["motion", "lookahead", "terrain"]},
    "episode": {"reward": "pace", "time_limit": 40, "track_limit": 1.5, "damage_limit": 200, "stall_time": 2, "random_starts": 0.95, "retries": 0.5},
    "learner": {"reward_scale": 0.05, "saturation_cost": 1e-4},
    "noise": {"sigma": [0.2, 0.4], "theta": [5, 3], "spread": 0.8},
}
_ELSEWHERE: Values = {
    "learner": {"gamma": 0.98, "n_step": 1, "tau": 0.01, "actor_rate": 1e-3, "target_noise": 0.2, "batch_size": 128, "final_rate": 0.3},
    "noise": {"theta": [1.5], "sigma": [0.5]},
    "loop": {"cars": 1, "round_steps": 16, "updates_per_step": 1, "trial_every": 2000},
}
# One car in the whole race engine: fewer steps per second, so more is learned from each.
_OVER_UDP: Values = {
    "episode": {"random_starts": 0, "retries": 0, "time_limit": 120},
    "sim": {"relaunch_every": 100},
    "loop": {"cars": 1, "round_steps": 32, "updates_per_step": 0.5, "trial_laps": 1, "trial_every": 4000},
}
_SENSORS_ONLY: Values = {"interface": {"observation": ["motion", "ranges"]}, "episode": {"track_limit": 1.0}}
_DDPG: Values = {"learner": {"critics": 1, "actor_every": 1, "target_every": 1, "target_noise": 0}}

PRESETS = {
    "fast": Preset("TD3 on a batch of cars with a map of the road ahead, tuned for wall-clock time"),
    "td3": Preset("The same as fast"),
    "ddpg": Preset("fast with one critic, no target smoothing and no delay", _DDPG, {"learner": {"tau": 0.01}}, {"learner": {"tau": 0.005}}),
    "classic": Preset(
        "The textbook set-up: DDPG over UDP on 29 numbers, steering and throttle",
        _DDPG,
        {
            "minutes": 5,
            "sim": {"transport": "udp", "relaunch_every": 3},
            "interface": {
                "observation": ["classic"], "actions": "throttle", "control_period": 0.2, "gearbox": "speed",
                "clutch": False, "brake_slip": 0, "traction_slip": 0, "steering_fade": 0, "crawl_speed": 0,
            },
            "episode": {"reward": "classic", "track_limit": 1, "damage_limit": 0, "stall_time": 5},
            "learner": {"gamma": 0.95, "n_step": 1, "batch_size": 128, "tau": 0.01, "reward_scale": 0.005, "saturation_cost": 1e-3},
            "noise": {"sigma": [0.15, 0.3], "theta": [3, 2], "mean": [0, 0.3], "spread": 0, "warm_up": 0, "final": 0.1},
            "loop": {"learning_starts": 200, "updates_per_step": 1, "trial_every": 2000},
        },
    ),
    "sensors": Preset("fast without a map, for any track", torcs=_SENSORS_ONLY),
}  # fmt: skip


def build_config(preset: str = "fast", values: Values | None = None) -> Config:
    """The preset, fitted to where it will run, under the user's own values."""
    if preset.lower() not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    chosen, values = PRESETS[preset.lower()], merged(values or {})
    env = values.get("env", chosen.torcs.get("env", ""))
    if env and not str(env).startswith("sim_bridge/"):
        layers = [_ELSEWHERE, chosen.method, chosen.elsewhere]
    else:
        asked = merged(chosen.torcs, values)
        sim, interface = (asked[name] if isinstance(asked.get(name), Mapping) else {} for name in ("sim", "interface"))
        over_udp = sim.get("connect") or sim.get("opponents") or sim.get("transport") == "udp" or "camera" in str(interface.get("observation"))
        layers = [_TORCS, chosen.method, chosen.torcs]
        if over_udp:  # a preset that is itself over UDP keeps its own tuning
            layers.insert(1 if "sim" in chosen.torcs else 3, _OVER_UDP)
        if sim.get("connect"):
            layers.insert(1, _SENSORS_ONLY)
    return overlay(Config(), merged(*layers, values, {"preset": preset.lower()}))
