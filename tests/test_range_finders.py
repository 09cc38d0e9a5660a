"""What lets one driver cope with any track by its range finders: mirror images, and noise that it can tell."""

from contextlib import closing

import numpy as np
import pytest

import racer
from racer.policies.shapes import Shapes
from racer.replay.mirror import MirrorAdder
from racer.replay.n_step import NStepAdder
from racer.training.layers import build_config
from sim_bridge.envs.vector import TorcsVectorEnv

TERMS = ("motion", "ranges", "jitter")


def test_a_mirrored_transition_is_what_the_car_on_the_other_side_of_a_straight_lives_through():
    with closing(TorcsVectorEnv(2, track="e-track-4", observation=TERMS)) as env:
        starts = {"from_start": [100, 100], "track_pos": [0.4, -0.4], "speed": [90, 90], "angle": [0.1, -0.1]}
        before, _ = env.reset(options={"start": starts})
        adder = MirrorAdder(NStepAdder(Shapes(before.shape[1], 2), 2, 1, 0.9), TERMS)
        actions = np.array([[0.6, 0.8], [-0.6, 0.8]], np.float32)
        for _ in range(3):
            after, rewards, terminated, _, _ = env.step(actions)
            stored, before = adder.add(before, actions, rewards, after, terminated, terminated), after
    left, right, mirrored_left, _ = (stored.rows(row) for row in range(4))
    assert np.abs(left.next_observation - right.next_observation).max() > 1
    for mirrored, real in zip(mirrored_left, right, strict=True):
        np.testing.assert_allclose(mirrored, real, atol=0.02)


def test_jitter_tells_the_noisy_episodes_from_the_others_and_races_stay_clean():
    def jitters(**options):
        with closing(TorcsVectorEnv(32, observation=TERMS, noisy_share=0.25)) as env:
            env.reset(seed=0, options=options)
            return np.mean([env.step(np.zeros((32, 2)))[0][:, -1] for _ in range(6)][1:], 0)

    seen = jitters()
    assert 4 <= (seen > 0.8).sum() == (seen > 0.2).sum() <= 12
    assert jitters(race_laps=np.ones(32)).max() < 0.2


def test_what_cannot_be_mirrored_is_refused():
    with pytest.raises(racer.RacerError, match="mirror"):
        build_config("pixels", {"replay": {"mirror": True}})
