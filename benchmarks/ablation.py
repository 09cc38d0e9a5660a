"""The default recipe with one thing changed at a time, at equal steps: g-track-2 from rest, three seeds.

python -m benchmarks.ablation [WORD OF A CHANGE ...]
"""

import sys
from typing import Any

import racer
from benchmarks.common import print_row, print_table, scratch
from sim_bridge.settings import merged

STEPS, SEEDS = 50_000, (0, 1, 2)
CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "no map, range finders": {"interface": {"observation": ["motion", "ranges"]}, "episode": {"track_limit": 1}},
    "no terrain": {"interface": {"observation": ["motion", "lookahead"]}},
    "no clutch": {"interface": {"clutch": False}},
    "ABS and traction control": {"interface": {"brake_slip": 0.3, "traction_slip": 0.3}},
    "no retries": {"episode": {"retries": 0}},
    "edge at trackPos 1": {"episode": {"track_limit": 1}},
    "6-step returns": {"learner": {"n_step": 6}},
    "a sixth of the step size": {"learner": {"rate": 1e-3, "actor_rate": 3e-4}},
    "a third of the noise": {"noise": {"sigma": [0.1, 0.25]}},
    "no steering cost": {"episode": {"steering_cost": 0}},
    "weight decay 0.05": {"learner": {"weight_decay": 0.05}},
    "layer norm": {"net": {"norm": "layer"}},
    "prioritised replay": {"replay": {"priority": 0.5}},
}

if __name__ == "__main__":
    print_table(["Change", *(f"Seed {seed}" for seed in SEEDS)])
    for name, change in CHANGES.items():
        if sys.argv[1:] and not set(sys.argv[1:]) & set(name.split()):
            continue
        laps = []
        for seed in SEEDS:
            with scratch() as folder:
                settings = merged({"loop": {"trial_laps": 1}}, change)
                racer.train(track="g-track-2", steps=STEPS, seed=seed, out=folder, **settings)
                laps.append(racer.evaluate(folder, laps=1, robots=False)[0]["best_lap"])
        print_row(name, *laps)
