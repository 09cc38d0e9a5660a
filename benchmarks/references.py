"""The learners against outside references, on three seeds. A score is the mean of 100 fresh episodes.

python -m benchmarks.references [ENVIRONMENT OR PRESET ...]
"""

import sys
from typing import Any

import benchmarks.bit_flipping  # noqa: F401
import racer
from benchmarks.common import scratch
from benchmarks.report import Report

BITS = {"net": {"hidden": [128]}, "learner": {"n_step": 1, "gamma": 0.9}}
# Preset, environment, steps, settings, and the bounds on the worst seed.
CASES: list[tuple[str, str, int, dict[str, Any], dict[str, float]]] = [
    ("ddpg", "Pendulum-v1", 20_000, {}, {"least": -200}),
    ("td3", "Pendulum-v1", 20_000, {}, {"least": -200}),
    ("sac", "Pendulum-v1", 20_000, {}, {"least": -200}),
    ("ppo", "Pendulum-v1", 100_000, {}, {"least": -250}),
    *((preset, "CartPole-v1", 40_000, {}, {"least": 475}) for preset in ("dqn", "double-dqn", "c51")),
    ("ppo", "CartPole-v1", 100_000, {"learner": {"gamma": 0.98}}, {"least": 475}),
    (
        "td3",
        "MountainCarContinuous-v0",
        100_000,
        {
            "noise": {"sigma": [1.0], "theta": [0.5]},
            "learner": {"gamma": 0.99, "n_step": 5},
            "loop": {"cars": 8, "updates_per_step": 0.1},
        },
        {"least": 90},
    ),
    ("dqn", "BitFlipping-v0", 10_000, BITS | {"replay": {"hindsight": "future"}}, {"least": 0.9}),
    ("dqn", "BitFlipping-v0", 10_000, BITS, {"most": 0.3}),
]

if __name__ == "__main__":
    report = Report()
    table = report.table("scores", ["Environment", "Preset", "Steps", "Return, or share of successes"])
    for preset, env, steps, settings, bound in CASES:
        if sys.argv[1:] and not {env, preset} & set(sys.argv):
            continue
        scores = []
        for seed in range(3):
            with scratch() as folder:
                result = racer.evaluate(
                    racer.train(preset, env=env, steps=steps, seed=seed, out=folder, **settings).folder, episodes=100
                )[0]
            scores.append(round(result.get("success_rate", result["mean_return"]), 2))
        learner = f"`{preset}`{' with hindsight' * ('replay' in settings)}"
        table.row(env, learner, f"{steps:,}", ", ".join(f"{score:.3g}" for score in scores))
        report.check(f"{learner} on {env}", min(scores) if "least" in bound else max(scores), **bound)
    report.finish()
