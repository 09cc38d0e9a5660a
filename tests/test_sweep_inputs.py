"""What a sweep makes of the numbers, names and text that it is given."""

import csv
import shutil

import optuna
import pytest
from helpers import DATA

from racer.cli import main
from racer.sweeps.plan import Plan, distinct, distribution, remarks_on
from racer.sweeps.summary import write_tables
from sim_bridge import RacerError
from sim_bridge.torcs.catalog import find_track


def runs_of(values=None, vary=(), presets=("fast",), seeds=(0,)):
    return distinct(Plan(presets, seeds, values or {}, vary=vary).runs({}))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("learner.rate=.001,.01", [0.001, 0.01]),
        ("learner.rate=1E-3, +.5, 1.", [0.001, 0.5, 1]),
        ("learner.batch-size=064,1_024,1e2", [64, 1024, 100]),
        ("noise.sigma=[.1, .2], [.3]", [[0.1, 0.2], [0.3]]),
        ("interface.clutch=True,false", [True, False]),
        ("episode.time_limit=inf,5", [float("inf"), 5]),
        ("episode.reward_terms.crash=-.5,-1e1", [-0.5, -10]),
        ("net.norm=none, layer", ["none", "layer"]),
    ],
)
def test_values_are_read_as_people_type_them(text, values):
    assert [value for run in runs_of(vary=(text,)) for value in run.settings.values()] == values


def test_a_search_range_has_the_type_of_its_setting():
    kinds = optuna.distributions
    assert distribution(optuna, "learner.rate=.001:.01:log")[1] == kinds.FloatDistribution(0.001, 0.01, log=True)
    assert distribution(optuna, "learner.smoothness=0:1")[1] == kinds.FloatDistribution(0, 1)
    assert distribution(optuna, "learner.batch_size=1e2:1e3")[1] == kinds.IntDistribution(100, 1000)


def test_tracks_of_one_name_get_runs_of_their_own(tmp_path):
    folders = [shutil.copytree(find_track("dirt-5").file.parent, tmp_path / own / "dirt-5") for own in ("v1", "v2")]
    runs = runs_of({"sim": {"track": [*folders, "forza", "Forza"]}}, seeds=(0, 0))
    assert [run.name for run in runs] == ["v1_dirt-5_fast_0", "v2_dirt-5_fast_0", "forza_fast_0"]
    assert [run.config.sim.track for run in runs[:2]] == [(str(folder),) for folder in folders]
    assert len({run.group for run in runs}) == 3


@pytest.mark.parametrize("values", ["a/b-v0,a_b-v0", "Ab-v0,AB-v0"])
def test_other_runs_of_one_name_are_refused(values):
    with pytest.raises(RacerError, match="would both be named"):
        runs_of(vary=(f"env={values}",))


def test_a_setting_of_one_algorithm_is_refused_only_if_no_run_uses_it():
    values = {"learner": {"huber_delta": 2}}
    runs = runs_of(values, presets=("ppo", "td3"))
    assert (
        remarks_on(runs) == ["The runs of ppo ignore learner.huber_delta."] and runs[1].config.learner.huber_delta == 2
    )
    with pytest.raises(RacerError, match="belongs to td3"):
        remarks_on(runs_of(values, presets=("ppo", "sac")))


def test_text_is_no_formula_and_numbers_stay_numbers(tmp_path):
    row = {"name": "-a", "group": "@b", "error": "=1+1", "mean_return": -3.5, "settings": {"=name": "\t+c"}}
    write_tables(tmp_path, [row])
    (run,), (group,) = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines())) for name in ("runs.csv", "summary.csv")
    )
    assert [run[name] for name in ("name", "error", "'=name", "mean_return")] == ["'-a", "'=1+1", "'\t+c", "-3.5"]
    assert (group["group"], group["mean"]) == ("'@b", "-3.5")


def test_a_stored_sweep_resumes_with_a_weight_for_its_cost_and_without_what_it_ignored(tmp_path, refused, capsys):
    folder = shutil.copytree(DATA / "formats/sweep-1", tmp_path / "sweep")
    file = folder / "sweep.json"
    file.write_text(
        file.read_text().replace('"steps"', '"episode": {"crash_cost": 3}, "learner": {"epochs": 2}, "steps"')
    )
    command = "sweep --env Pendulum-v1 --seeds 0 --steps 32 --net.hidden 4 --replay.capacity 256 --out sweep".split()
    assert "it has episode.reward_terms.crash = -3" in refused(*command)
    main([*command, "--episode.reward-terms.crash", "-3", "--figures"])
    assert "1 of 1" in capsys.readouterr().out
