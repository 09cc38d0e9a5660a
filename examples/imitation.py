"""Clones the built-in robot olethros, races the clone, and lets reinforcement learning go on from it.

python examples/imitation.py [STEPS]

It writes runs/olethros and runs/improved. The cloning alone is: racer imitate olethros --out runs/olethros
"""

import sys

import racer

TRACK = "g-track-1"


def best_lap(driver: racer.Driver) -> float | None:
    return racer.evaluate(driver, laps=2, robots=False)[0]["best_lap"]


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000

    clone = racer.imitate("olethros", track=TRACK)
    clone.save("runs/olethros")
    print(f"The clone's best lap: {best_lap(clone)}")

    # The same races as data, for a learner of your own.
    with clone.make_env() as env:
        observations, actions = racer.demonstrate("olethros", env, laps=1)
    print(f"One lap gives observations of shape {observations.shape} and actions of shape {actions.shape}")

    if steps:
        run = racer.train(start_from="runs/olethros", track=TRACK, fuel=clone.fuel, steps=steps, out="runs/improved")
        print(f"After {run.steps:,} steps of reinforcement learning: {best_lap(racer.load(run.folder))}")
