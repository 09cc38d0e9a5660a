import csv
import shutil
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from helpers import DATA
from report_pages import Page

from racer.cli import main
from racer.sweeps.curves import LAP, group_curve
from racer.sweeps.estimates import estimate, interquartile_mean
from racer.sweeps.plan import Plan
from racer.sweeps.summary import summaries
from sim_bridge.errors import RacerError


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert interquartile_mean(np.array([[100, 1, 2, 3, 4, 6, 7, -50], [1, 1, 1, 1, 1, 1, 1, 9]])).tolist() == [3.75, 1]


def test_the_interval_of_three_runs_is_the_one_found_by_counting():
    """Of the 27 resamples, one is all lowest and one all highest, and 1/27 is more than 2.5%."""
    assert tuple(estimate(np.array([1.0, 2, 6]))) == (3, 1, 6)


def test_the_interval_of_many_normal_runs_has_the_textbook_width_and_coverage():
    """The 25% trimmed mean of n standard normal numbers has the variance 1.195 / n."""
    _, low, high = estimate(np.random.default_rng(1).standard_normal((300, 100)), resamples=400)
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * np.sqrt(1.195 / 100), rel=0.04)
    assert 0.91 < np.mean((low < 0) & (high > 0)) < 0.98


def test_a_run_without_a_lap_counts_as_the_worst():
    rows = [{"group": "a", "best_lap": lap} for lap in (40, 41, 45, None)] + [{"group": "b", "best_lap": None}]
    first, second = summaries(rows)
    assert (first.with_result, first.iqm, first.high, first.mean, second.iqm) == (3, 43, None, 42, None)


def test_a_curve_holds_each_runs_best_lap_so_far():
    laps = [{20: 50, 60: 44, 100: 47}, {40: 52, 100: 40}]
    histories = [[{"steps": steps, LAP.tag: lap} for steps, lap in own.items()] for own in laps]
    places, (iqm, low, high) = group_curve(histories, "steps", LAP)
    np.testing.assert_array_equal(iqm[np.isin(places, (30, 40, 60, 100))], [np.nan, 51, 48, 42])
    assert (low[-1], high[-1]) == (40, 44)


def test_a_grid_has_every_combination_of_any_settings():
    plan = Plan(("fast",), (0, 1), {}, vary=("net.hidden=[8],[8,8]", "sim.noisy=true,false", "noise.kind=pink"))
    runs = list(plan.runs({}))
    assert len({run.name for run in runs}) == 8 and len({run.group for run in runs}) == 4
    assert {(run.config.net.hidden, run.config.sim.noisy, run.config.noise.kind) for run in runs} == {
        (hidden, noisy, "pink") for hidden in ((8,), (8, 8)) for noisy in (True, False)
    }


@pytest.mark.parametrize("text", ["learner.gamma", "learner.gamma=0.9,,1", "learner.gama=1", "seed=1,2", "fuel=5,5"])
def test_a_grid_that_cannot_be_read_is_refused(text):
    with pytest.raises(RacerError):
        list(Plan(("fast",), (0,), {}, vary=(text,)).runs({}))


def test_sweep_2_gives_its_tables_and_figures_without_training_again(tmp_path, capsys):
    folder = shutil.copytree(DATA / "formats/sweep-2", tmp_path / "sweep")
    arguments = "--env Pendulum-v1 --seeds 0 1 --steps 256 --net.hidden 4 --replay.capacity 256 --jobs 1".split()
    main(["sweep", *arguments, "--vary", "noise.warm-up=0,100", "--curves-by", "seconds", "--out", str(folder)])
    output = capsys.readouterr()
    runs, groups, curves = (
        list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines()))
        for name in ("runs", "summary", "curves")
    )
    returns = sorted(float(run["mean_return"]) for run in runs if run["noise.warm_up"] == "100")
    assert [float(groups[1][name]) for name in ("low", "iqm", "high")] == [returns[0], np.mean(returns), returns[1]]
    assert f"{returns[0]:.3f} to {returns[1]:.3f}" in output.out and not output.err
    assert {row["group"] for row in curves} == {group["group"] for group in groups} and "seconds" in curves[0]
    assert (folder / "curves.pdf").read_bytes().startswith(b"%PDF") and "warm_up=100" in (
        folder / "curves.svg"
    ).read_text()
    page = Page(folder / "report.html")
    assert page.column("sweep", "IQM return") == [f"{float(group['iqm']):.3f}" for group in groups]
    names = {f"warm_up={steps}, seed {seed}" for steps in (0, 100) for seed in (0, 1)}
    assert set(page.column("training", "Driver")) == names


def test_a_sweep_plots_any_logged_figure(tmp_path, refused):
    folder = shutil.copytree(DATA / "formats/sweep-2", tmp_path / "sweep")
    arguments = "--env Pendulum-v1 --seeds 0 1 --steps 256 --net.hidden 4 --replay.capacity 256 --jobs 1".split()
    sweep = ["sweep", *arguments, "--vary", "noise.warm-up=0,100", "--out", str(folder), "--figures", "svg", "--plot"]
    assert "Did you mean distance" in refused(*sweep, "distnace") and not (folder / "runs.csv").exists()
    assert "time/episodes" in refused(*sweep, "time/episode")
    main([*sweep, "time/episodes", "train/n_updates", "trial_return"])
    curves = list(csv.DictReader((folder / "curves.csv").read_text().splitlines()))
    assert {row["measure"] for row in curves} == {"time/episodes", "train/n_updates", "eval/mean_reward"}


def test_an_episode_tells_its_own_damage():
    with closing(gymnasium.make("sim_bridge/Torcs-v0", track_limit=100.0, end_on_foul=False)) as env:
        env.reset(options={"start": {"from_start": 50, "speed": 150}})
        action, ended = np.ones(env.action_space.shape, np.float32), False
        action[0] = 0.2
        while not ended:
            _, _, terminated, truncated, info = env.step(action)
            ended = terminated or truncated
        assert info["damage"] > 0 and env.reset()[1]["damage"] == 0
