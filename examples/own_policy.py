"""Races two drivers that are written by hand: a policy on an environment's observations, and a pilot on telemetry.

python examples/own_policy.py [LAPS]

Any object with Stable-Baselines3's `predict` can take the place of the policy.
"""

import sys

import gymnasium
import numpy as np

import racer
import sim_bridge


def policy(observation: np.ndarray) -> list[float]:
    """Decides ten times a second. The environment's gearbox and aids do the rest, in a race as in training."""
    angle, ranges, track_pos, speed = observation[0] * np.pi, observation[1:20] * 200, observation[20], observation[21]
    safe_speed = 14 * np.sqrt(max(ranges.max(), 5))  # km/h
    return [4 * angle - 0.6 * track_pos, np.clip((safe_speed - 300 * speed) / 20, -1, 1)]


def pilot(state: sim_bridge.Telemetry) -> dict[str, float]:
    """Works the car's own controls, on every tick."""
    return {
        "steer": 3 * state.angle - 0.5 * state.track_pos,
        "accel": 0.6 if state.speed_x < 90 else 0,
        "gear": 1 if state.speed_x < 60 else 2,
    }


if __name__ == "__main__":
    laps = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    with gymnasium.make("sim_bridge/Torcs-v0", track="g-track-1", observation="classic") as env:
        driver = racer.Driver.from_policy(policy, env)

    for entrant in (driver, pilot):  # racer.watch and racer.report take both too
        result = racer.evaluate(entrant, laps=laps, robots=False)[0]
        print(f"{result['driver']}: best lap {result['best_lap']}")
