"""The default recipe, on top of the presets' tuning for TORCS. docs/algorithms.md gives the reasons."""

from sim_bridge.settings import Values

RECIPE: Values = {
    "interface": {"observation": ["motion", "lookahead", "terrain", "limits"], "steering_fade": 80},
    "episode": {"margin": 0.5, "late_replies": 0.02},
    "net": {"norm": "layer"},
    "learner": {
        "n_step": 4,
        "rate": 4e-3,
        "actor_rate": 1.3e-3,
        "huber_delta": 0.15,
        "smoothness": 0.07,
        "crash_setback": 2.5,
    },
    "replay": {"recent": 0.5},
    "noise": {"sigma": [0.2, 0.5]},
    "loop": {"cars": 64, "trial_laps": 2, "trial_variants": 5},
}
