"""Several collectors on this machine."""

import numpy as np
import pytest
from helpers import TINY, alive, family

import racer
from racer.collect import pools
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder


def collectors():
    return [child for child in family() if alive(child) and "racer.collect.launching" in child.cmdline()]


def test_collectors_take_turns_with_their_own_seeds_and_a_seed_fixes_the_driver(tmp_path):
    def weights(name, count):
        processes, returns = set(), []

        def follow(status):
            processes.update(child.pid for child in collectors())
            returns.append([episode["return"] for episode in status.episodes])

        settings = {"episode": {"time_limit": 0.4}, "noise": {"warm_up": 0}, **TINY}
        run = racer.train(
            out=tmp_path / name, steps=768, collectors=count, callbacks=[follow], track="dirt-5", **settings
        )
        assert run.steps == 768 and len(processes) == count and not collectors()
        every = [value for one_round in returns for value in one_round]
        assert len(set(every)) > 0.8 * len(every) > 100
        first, second, *_ = returns  # both were driven by the first weights
        assert len(first) > 10 and not set(first) & set(second)
        return racer.load(run.folder).policy.weights

    np.testing.assert_equal(weights("first", 2), weights("again", 2))


@pytest.mark.parametrize(
    ("cores", "preset", "count"),
    [(1, "fast", 1), (2, "fast", 1), (16, "fast", 2), (16, "ppo", 1), (16, "classic", 1), (16, "polish", 1)],
)
def test_the_default_suits_the_cores_and_the_preset(monkeypatch, cores, preset, count):
    monkeypatch.setattr(pools, "usable_cores", lambda: cores)
    assert (
        pools.usual_collectors(build_config(preset, {"start_from": "g-track-1"} if preset == "polish" else {})) == count
    )


def test_a_strangers_run_cannot_start_more_collectors_than_there_are_cores(tmp_path):
    (tmp_path / "config.toml").write_text("collectors = 1024\n")
    assert RunFolder(tmp_path).config_to_resume().collectors == pools.usable_cores()


def test_on_a_long_track_a_trial_does_not_wait_for_the_training_cars(tmp_path):
    trials = []
    settings = {"episode": {"stall_time": 0.5}, "loop": {"trial_every": 1024}, "interface": {"crawl_speed": 0}}

    def follow(status):
        trials.extend(status.steps for _ in status.trials)

    racer.train(out=tmp_path / "run", track="spring", steps=2048, callbacks=[follow], collectors=1, **settings)
    assert trials == [1024, 2048]
