"""Trains and races a driver with an observation, a reward and an ending of your own.

Run `python own_terms.py [STEPS]`. It writes runs/own-terms. To name these functions in a config, keep this file in the
current folder and write "own_terms:grip_needed".
"""

import sys

import numpy as np

import racer
import sim_bridge
from sim_bridge import Cars, Step


@sim_bridge.term(needs=["map"])
def grip_needed(cars: Cars) -> np.ndarray:
    """How hard each car would have to corner, in units of 2 g, if it kept its speed for one and for two seconds."""
    speed = cars.telemetry.speed_x / 3.6
    bends = np.column_stack([cars.road("curvature", ahead=seconds * speed) for seconds in (1, 2)])
    return np.tanh(bends * speed[:, None] ** 2 / 20)


def sliding(step: Step) -> np.ndarray:
    """Metres moved sideways in this step."""
    return np.abs(step.after.speed_y) / 3.6 * step.seconds


@sim_bridge.term(memory=1)
def too_long_on_the_verge(step: Step, seconds_off: np.ndarray) -> np.ndarray:
    seconds_off += step.seconds
    seconds_off *= np.abs(step.after.track_pos) > 1
    return seconds_off > 1


if __name__ == "__main__":
    run = racer.train(
        out="runs/own-terms",
        steps=int(sys.argv[1]) if len(sys.argv) > 1 else 60_000,
        interface={"observation": ["motion", "lookahead", grip_needed]},
        episode={"reward_terms": {sliding: -0.5}, "endings": [too_long_on_the_verge]},
        loop={"trial_laps": 1, "trial_variants": 1},
    )
    result = racer.evaluate(run.folder, laps=1, robots=False)[0]
    print(f"{result['outcome']}; best lap: {result['best_lap']}")
