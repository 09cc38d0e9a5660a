"""Named set-ups, as changes to the defaults of Config."""

from dataclasses import dataclass, field

from racer.config.racing_recipes import ANY_TRACK_TERMS, RACE, RACE_ANY_TRACK, TRAFFIC_TERMS
from racer.config.recipe import RECIPE
from sim_bridge.envs.goal import STOP_DEFAULTS
from sim_bridge.settings import Values, merged
from sim_bridge.task.driving.interface import NO_AIDS


@dataclass(frozen=True)
class Preset:
    summary: str
    method: Values = field(default_factory=dict)  # what makes it this algorithm
    torcs: Values = field(default_factory=dict)  # its tuning for TORCS
    elsewhere: Values = field(default_factory=dict)  # and for other environments
    recipe: Values = field(default_factory=dict)  # under its tuning for TORCS; a saved driver's own settings outrank it
    further_terms: tuple[str, ...] = ()  # observed after those of the recipe, or of a saved driver that lacks them
    picks_robots: bool = False  # as opponents, in the same car
    picks_tracks: bool = False  # and versions of TORCS; it also measures the car, which must suit them all


TORCS: Values = {
    "sim": {"relaunch_every": 0},
    # The learner manages wheel slip as well as the aids do.
    "interface": {"observation": ["motion", "lookahead", "terrain"], "brake_slip": 0, "traction_slip": 0},
    "episode": {
        "reward": "pace",
        "time_limit": 40,
        "track_limit": 1.5,
        "damage_limit": 200,
        "stall_time": 2,
        "random_starts": 0.95,
        "retries": 0.6,
    },
    "learner": {
        "gamma": 0.985,
        "n_step": 2,
        "rate": 6e-3,
        "actor_rate": 2e-3,
        "final_rate": 0.03,
        "tau": 0.05,
        "target_noise": 0.05,
        "reward_scale": 0.05,
        "saturation_cost": 1e-3,
    },
    "noise": {"sigma": [0.35, 0.8], "theta": [5, 3], "spread": 0.8, "final": 0.1},
}
ELSEWHERE: Values = {
    "learner": {
        "gamma": 0.98,
        "n_step": 1,
        "tau": 0.01,
        "actor_rate": 1e-3,
        "target_noise": 0.2,
        "batch_size": 128,
        "final_rate": 0.3,
    },
    "noise": {"theta": [1.5], "sigma": [0.5]},
    "loop": {"cars": 1, "round_steps": 16, "updates_per_step": 1, "trial_every": 2000},
}
# One car in the whole race engine: fewer steps per second, so more is learned from each.
OVER_UDP: Values = {
    "episode": {"random_starts": 0, "retries": 0, "time_limit": 120, "late_replies": 0},
    "sim": {"relaunch_every": 100},
    "loop": {"cars": 1, "round_steps": 32, "updates_per_step": 0.5, "trial_laps": 1, "trial_every": 4000},
}
# Each race with robots is a TORCS of its own, and costs several cars' physics.
WITH_ROBOTS: Values = {"loop": {"cars": 12, "round_steps": 16, "updates_per_step": 0.25, "trial_variants": 5}}
SENSORS_ONLY: Values = {"interface": {"observation": ["motion", "ranges"]}, "episode": {"track_limit": 1.0}}
_WIDE_ANGLES = [1.2, 2.8, 5, 8, 13, 20, 30, 48, 75]
# Without a map, neither a wall nor a blind corner can be foreseen, so crashes count for more.
_ANY_TRACK: Values = {
    "interface": {
        "observation": ["motion", "ranges", "jitter"],
        "angles": [*(-angle for angle in reversed(_WIDE_ANGLES)), 0, *_WIDE_ANGLES],
    },
    "episode": {"track_limit": 1.0, "margin": 1.6, "reward_terms": {"margin": -6.0}, "noisy_share": 0.3},
    "learner": {
        "quantiles": 16,
        "rate": 2.5e-3,
        "actor_rate": 8e-4,
        "crash_setback": 4,
        "smoothness": 1,
        "averaging": 0.02,
    },
    "replay": {"mirror": True, "capacity": 1_000_000, "recent": 1},
    "loop": {"trial_laps": 1, "trial_variants": 0},
}
_DDPG: Values = {"learner": {"critics": 1, "actor_every": 1, "target_every": 1, "target_noise": 0}}
_DQN: Values = {
    "learner": {"algorithm": "dqn"},
    "noise": {"kind": "epsilon", "final": 0.02, "decay_share": 0.2, "spread": 0},
}
_DQN_TORCS: Values = {
    "interface": {"actions": "discrete"},
    "noise": {"epsilon": 0.5, "final": 0.05},
    "learner": {"rate": 2e-3},
}
_DQN_ELSEWHERE: Values = {
    "learner": {"gamma": 0.99, "n_step": 3, "target_every": 1, "tau": 0.02, "final_rate": 0.1, "reward_scale": 0.05},
    "net": {"input_clip": 10},
    "loop": {"cars": 4, "round_steps": 8, "updates_per_step": 0.25},
}
_PPO: Values = {
    "learner": {"algorithm": "ppo", "n_step": 1, "gradient_clip": 0.5, "saturation_cost": 0},
    "noise": {"kind": "none", "warm_up": 0},
}
_PPO_TORCS: Values = {
    "learner": {
        "epochs": 5,
        "batch_size": 512,
        "rate": 2e-3,
        "actor_rate": 1e-3,
        "initial_spread": 0.4,
        "gae_lambda": 0.9,
    },
    "loop": {"cars": 64, "round_steps": 32},
}
_A2C_TORCS: Values = {
    "learner": {
        "epochs": 1,
        "gamma": 0.97,
        "gae_lambda": 0.8,
        "rate": 5e-3,
        "actor_rate": 5e-4,
        "reward_scale": 0.02,
        "initial_spread": 0.5,
        "saturation_cost": 0.02,
    },
    "loop": {"cars": 32, "round_steps": 4},
}
_PPO_ELSEWHERE: Values = {
    "net": {"hidden": [64, 64], "init": "orthogonal", "input_clip": 10},
    "learner": {
        "gamma": 0.95,
        "batch_size": 256,
        "rate": 3e-3,
        "actor_rate": 1e-3,
        "reward_scale": 0.1,
        "gae_lambda": 0.9,
        "initial_spread": 0.6,
    },
    "loop": {"cars": 16, "round_steps": 64, "trial_every": 8000},
}

_CAMERA: Values = {
    "minutes": 15,
    "device": "auto",
    "interface": {
        "observation": ["camera", "instruments"],
        "camera_height": 4,
        "camera_pitch": 22,
        "camera_range": 200,
    },
    "episode": {"time_limit": 20, "late_replies": 0.02},
    "net": {"norm": "layer", "filters": [24, 32, 64], "kernels": [4, 3, 3], "strides": [4, 2, 2], "code_size": 128},
    "learner": {"batch_size": 64, "actor_rate": 2e-3, "encoder_rate": 1e-3, "final_rate": 0.02, "averaging": 0.02},
    "noise": {"sigma": [0.15, 0.3], "final": 0.3, "warm_up": 0},
    "replay": {"capacity": 100_000},
    "loop": {
        "cars": 32,
        "round_steps": 2,
        "updates_per_step": 0.16,
        "trial_laps": 3,
        "trial_variants": 3,
        "checkpoint_every": 300,
    },
}

PRESETS = {
    "fast": Preset("TD3 on a batch of cars with a map of the road ahead, tuned for wall-clock time", recipe=RECIPE),
    "td3": Preset("The same as fast", recipe=RECIPE),
    "ddpg": Preset(
        "fast with one critic, no target smoothing and no delay",
        _DDPG,
        {"learner": {"tau": 0.025}},
        {"learner": {"tau": 0.005}},
        RECIPE,
    ),
    "classic": Preset(
        "The textbook set-up: DDPG over UDP on 29 numbers, steering and throttle",
        _DDPG,
        {
            "minutes": 3,
            "sim": {"transport": "udp", "relaunch_every": 3},
            "interface": {
                "observation": ["classic"],
                "actions": "throttle",
                "control_period": 0.2,
                **NO_AIDS,
            },
            "episode": {"reward": "classic", "track_limit": 1, "damage_limit": 0, "stall_time": 5},
            "learner": {
                "gamma": 0.95,
                "n_step": 1,
                "batch_size": 128,
                "rate": 2e-3,
                "actor_rate": 3e-4,
                "tau": 0.01,
                "reward_scale": 0.005,
            },
            "noise": {"sigma": [0.15, 0.3], "theta": [3, 2], "mean": [0, 0.3], "spread": 0, "warm_up": 0, "final": 0.1},
            "loop": {"learning_starts": 200, "updates_per_step": 1, "trial_every": 2000},
        },
    ),
    "sensors": Preset("fast without a map, for any track", torcs=SENSORS_ONLY, recipe=RECIPE),
    "any-track": Preset("sensors, tuned to learn from many tracks and drive others", torcs=_ANY_TRACK, recipe=RECIPE),
    "race": Preset(
        "fast, and then racecraft among robots and its own kind",
        torcs=RACE,
        recipe=RECIPE,
        further_terms=TRAFFIC_TERMS,
        picks_robots=True,
    ),
    "race-any-track": Preset(
        "race for any track and car, on many tracks of its own choice",
        torcs=RACE_ANY_TRACK,
        recipe=RECIPE,
        further_terms=(*ANY_TRACK_TERMS, *TRAFFIC_TERMS),
        picks_robots=True,
        picks_tracks=True,
    ),
    "ensemble": Preset("Three actors propose, and the critics choose (ACE)", {"learner": {"actors": 3}}, recipe=RECIPE),
    "sac": Preset(
        "Soft actor-critic, which explores by its own entropy",
        {"learner": {"algorithm": "sac"}, "noise": {"kind": "none"}},
        {"learner": {"initial_temperature": 0.02}},
        recipe=RECIPE,
    ),
    "dqn": Preset("DQN on 21 pairs of steering and pedal", _DQN, _DQN_TORCS, _DQN_ELSEWHERE),
    "double-dqn": Preset(
        "dqn with double Q-learning", merged(_DQN, {"learner": {"double": True}}), _DQN_TORCS, _DQN_ELSEWHERE
    ),
    "c51": Preset(
        "dqn with a categorical value distribution",
        merged(_DQN, {"learner": {"atoms": 51}}),
        _DQN_TORCS,
        _DQN_ELSEWHERE,
    ),
    "ppo": Preset("PPO with GAE, and a Gaussian or categorical policy", _PPO, _PPO_TORCS, _PPO_ELSEWHERE),
    "a2c": Preset(
        "ppo with one unclipped step per short roll-out",
        merged(_PPO, {"learner": {"epochs": 1, "clip_range": 0}}),
        merged(_PPO_TORCS, _A2C_TORCS),
        merged(_PPO_ELSEWHERE, {"loop": {"round_steps": 8}, "learner": {"gamma": 0.98}}),
    ),
    "pixels": Preset(
        "TD3 with a top-down picture of the road, through a CNN, in place of the map's numbers",
        torcs={
            "interface": {"observation": ["topdown", "motion"]},
            "replay": {"capacity": 60_000},
            "learner": {"batch_size": 128, "encoder_rate": 1e-3},
        },
    ),
    "camera": Preset(
        "DAgger: a student drives by the 3D view and the car's instruments, and a driver with a map corrects it",
        {"learner": {"algorithm": "dagger"}},
        _CAMERA,
    ),
    "her": Preset(
        "Hindsight relabelling for goal environments; in TORCS, stopping at a given spot",
        {
            "replay": {"hindsight": "future"},
            "net": {"input_clip": 5},
            "learner": {"n_step": 1, "reward_scale": 1, "gamma": 0.95},
        },
        {
            "env": "sim_bridge/TorcsStop-v0",
            "interface": {name: STOP_DEFAULTS[name] for name in ("observation", "control_period", "crawl_speed")},
            "episode": {
                "stall_time": STOP_DEFAULTS["stall_time"],
                "time_limit": STOP_DEFAULTS["time_limit"],
                "random_starts": 0,
                "retries": 0,
            },
            "noise": {"sigma": [0.1, 0.4]},
            "learner": {"rate": 1e-3, "actor_rate": 1e-3},
            "loop": {"cars": 16, "updates_per_step": 0.2, "trial_every": 4000},
        },
    ),
    "cem-rl": Preset(
        "A population of actors evolved by the cross-entropy method, half of them also by TD3",
        {"loop": {"kind": "cem-rl"}, "learner": {"averaging": 0}, "noise": {"warm_up": 0}},
        {"loop": {"round_steps": 64}},
        {"loop": {"cars": 4, "population": 4, "round_steps": 200}},
    ),
    "dyna": Preset(
        "TD3 with short roll-outs of a learned model in every batch",
        {"loop": {"kind": "dyna"}, "learner": {"n_step": 1}},
    ),
    "polish": Preset(
        "Evolves the driver of --start-from on its lap time, for the last tenths of a second",
        {"loop": {"kind": "polish", "cars": 64}, "learner": {"averaging": 0}},
        recipe=RECIPE,
    ),
}
