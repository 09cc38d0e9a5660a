"""What a user may hand to the vector environment: seeds, actions, rewards and sizes."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest

import racer
from sim_bridge import RacerError

ID = "sim_bridge/Torcs-v0"


def test_each_car_follows_its_own_seed():
    with closing(gymnasium.make_vec(ID, 3, random_starts=1.0)) as env:

        def places(seed):
            return env.reset(seed=seed)[1]["from_start"].tolist()

        first = places([5, 6, 7])
        assert len(set(first)) == 3 and places(np.int64(5)) == places(np.array([5, 6, 7])) == first
        assert places([7, 5, 5]) == [first[2], first[0], first[0]]
        partly = places([None, 6, np.uint8(7)])
        assert partly[1:] == first[1:] and partly[0] not in first
        for bad in ([1, 2], [1, 2, -3], 1.5):
            with pytest.raises(RacerError, match="seed"):
                env.reset(seed=bad)


def test_infos_have_masks_so_gymnasiums_wrappers_work():
    with closing(gymnasium.wrappers.vector.DictInfoToList(gymnasium.make_vec(ID, 2))) as env:
        env.reset(seed=0)
        infos = env.step(np.ones((2, 2), np.float32))[-1]
        masks = env.unwrapped.reset()[1]
    assert [info["ending"] for info in infos] == ["", ""] and masks["_distance"].tolist() == [True, True]


def test_a_discrete_action_is_a_whole_number():
    with gymnasium.make(ID, actions="discrete", disable_env_checker=True) as env:
        env.reset()
        env.step(2.0)
        for bad in (1.5, "left"):
            with pytest.raises(RacerError, match="number"):
                env.step(bad)


@pytest.mark.parametrize("reward", ["math:pi", "math:sqrt", ".:x"])
def test_a_reward_that_cannot_be_called_is_named(reward):
    with pytest.raises(RacerError, match=f"reward {reward}"), gymnasium.make(ID, reward=reward) as env:
        env.reset()
        env.step(np.zeros(2, np.float32))


def test_a_reward_that_gives_no_number_is_named():
    with gymnasium.make(ID, reward=lambda step: None) as env:
        env.reset()
        with pytest.raises(RacerError, match="one number per car"):
            env.step(np.zeros(2, np.float32))


@pytest.mark.parametrize("cars", [10**9, -1, 2.5])
def test_an_impossible_number_of_cars_is_refused(cars):
    with pytest.raises(RacerError, match="number of cars"):
        gymnasium.make_vec(ID, cars)


@pytest.mark.parametrize(
    "settings",
    [
        {"net": {"hidden": [8192] * 16}, "learner": {"critics": 64}},
        {"net": {"hidden": [8192] * 2}, "learner": {"batch_size": 10**6, "critics": 64}, "replay": {"capacity": 10**6}},
    ],
)
def test_a_network_too_large_for_memory_is_refused(tmp_path, settings):
    with pytest.raises(RacerError, match=r"GB are free\. Lower net\.hidden"):
        racer.train(env="Pendulum-v1", out=tmp_path / "run", **settings)
