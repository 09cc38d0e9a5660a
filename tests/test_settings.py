"""Each algorithm's own settings, those that a run would ignore, flags, and what terms declare."""

import inspect
import re
import subprocess
import sys
from dataclasses import fields

import gymnasium
import numpy as np
import pytest

import sim_bridge
from racer.algorithms import LEARNERS, Learner
from racer.cli import main, train
from racer.cli.config_flags import layered, parse_with_settings
from racer.cli.setting_flags import descriptions
from racer.config.file import config_text
from racer.config.learners import ALGORITHMS, OffPolicySettings
from racer.config.presets import PRESETS
from racer.config.words import TABLES
from racer.training.layers import build_config
from sim_bridge import RacerError
from sim_bridge.task.scoring.rewards import REWARD_TERMS


def config_of(command):
    options, flags = parse_with_settings(train.Options, "train", command.split())
    return build_config(*layered(options.preset, options.config, flags))


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_an_algorithm_has_the_settings_that_it_reads(algorithm):
    learner, kind = LEARNERS[algorithm], ALGORITHMS[algorithm]
    own = set(re.findall(r"settings\.(\w+)", inspect.getsource(learner)))
    shared = {setting.name for setting in fields(OffPolicySettings) if not learner.on_policy}
    shared |= {"algorithm", "gamma", "final_rate", "encoder_rate", "gradient_clip", "averaging"}
    if algorithm == "dagger":  # the collector reads the first two, and the last two are warned of
        shared -= {"n_step", "tau", "target_every", "crash_setback"}
        shared |= {"teacher", "teacher_share", "rate", "reward_scale"}
    if "actor_is_due" in inspect.getsource(learner):
        assert "actor_every" in inspect.getsource(Learner.actor_is_due.fget)
        own.add("actor_every")
    assert {setting.name for setting in fields(kind)} == own | shared and kind.on_policy == learner.on_policy


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("td3 --learner.gae-lambda 0.95", "learner.gae_lambda belongs to ppo, and td3 would ignore it"),
        ("sac --learner.huber-delta 1", "learner.huber_delta belongs to td3, and sac would"),
        ("dqn --learner.actor-rate 1e-3", "belongs to td3, sac, ppo, dagger, and dqn would"),
        ("ppo --learner.tau 1 --learner.n-step 3", "learner.n_step belongs to"),
        ("--learner.initial-temperature 1", "belongs to sac"),
        ("sac --learner.options initial_temperature=1", "Set learner.initial_temperature"),
        ("--episode.margin-cost 3", "--episode.margin-cost has been removed. Give the term margin"),
        ("--episode.reward-terms.crahs 1", "--episode.reward-terms.crash"),
        ("--episode.reward-terms crash", "TERM=WEIGHT"),
        ("--episode.reward-terms crash=much", "reward_terms.crash is 'much', but must be a number"),
        ("--gamma 0.9", "Did you mean --learner.gamma"),
        ("--seed 1.5", "seed is 1.5, but must be a whole number"),
        ("--seed", "expected one argument"),
        ("--net.hidden", "net.hidden is (), but must be a list of 1 or more"),
        ("--net.hidden 8 1", "net.hidden is 1, but must be from 2 to 8192"),
        ("--episode.stall-time 0", "episode.stall_time is 0, but must be above 0"),
        ("--episode.margin -1", "episode.margin is -1, but must be 0 or more"),
        ("cem-rl --loop.population 3", "must be a multiple of 2"),
        ("td3 ppo", "'ppo' belongs to no flag"),
    ],
)
def test_refusals_name_the_setting(command, cause):
    with pytest.raises(RacerError, match=re.escape(cause)):
        config_of(command)


@pytest.mark.parametrize("values", [{"seed": True}, {"minutes": "1"}, {"sim": {"noisy": 1}}, {"sim": {"car": 3}}])
def test_a_value_of_another_type_is_not_converted(values):
    with pytest.raises(RacerError, match="but must be"):
        build_config("fast", values)


def test_values_as_a_program_has_them(tmp_path):
    odd_name = tmp_path / "caf\udce9"
    values = {"seed": np.int64(3), "steps": 1e4, "net": {"hidden": np.array([4, 4]), "norm": "Layer"}}
    config = build_config("fast", values | {"sim": {"track": odd_name}, "episode": {"time_limit": np.inf}})
    assert (config.seed, config.steps, config.net.hidden, config.net.norm) == (3, 10_000, (4, 4), "layer")
    assert config.sim.track == (str(odd_name),) and type(config.minutes) is float and type(config.seed) is int


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("--loop.population 8", "The loop plain ignores loop.population."),
        ("dyna --learner.crash-setback 3", "The loop dyna ignores learner.crash_setback."),
        ("polish --start-from g-track-1 --learner.rate 1e-3", "The loop polish ignores learner.rate."),
        ("--noise.kind pink --noise.theta 2 --noise.sigma 1", "The noise pink ignores noise.theta."),
        ("sac --noise.sigma 1", "The noise none ignores noise.sigma."),
        ("ppo --replay.capacity 9999", "The algorithm ppo ignores replay.capacity."),
        ("--replay.importance 0.5", "Replay without priority ignores replay.importance."),
        ("--episode.reward progress --episode.margin 1", "A reward without the term margin ignores episode.margin."),
        ("--episode.margin 0 --episode.reward-terms.margin -1", "reward ignores episode.reward_terms.margin."),
        ("her --episode.reward classic", "has its own reward, ignores episode.reward."),
        ("--env Pendulum-v1 --interface.no-clutch", "The environment Pendulum-v1 ignores interface.clutch."),
    ],
)
def test_an_ignored_setting_is_named(caplog, command, warning):
    config_of(command)
    assert len(caplog.messages) == 1 and caplog.messages[0].endswith(warning)


@pytest.mark.parametrize("preset", sorted(set(PRESETS) - {"polish"}))
def test_a_preset_and_a_copy_of_its_config_give_no_warning_until_a_change_is_in_vain(tmp_path, caplog, preset):
    (file := tmp_path / "copy.toml").write_text(config_text(build_config(preset)))
    config_of(f"--config {file}")
    assert not caplog.messages
    file.write_text(file.read_text().replace("importance = 0.4", "importance = 0.5"))
    config_of(f"--config {file}")
    assert caplog.messages[0].endswith("ignores replay.importance.")


def test_another_algorithm_takes_its_own_part_of_the_tuning():
    learner = config_of("--learner.algorithm SAC").learner
    assert (learner.algorithm, learner.n_step) == ("sac", 4) and not hasattr(learner, "huber_delta")


def speed(step):
    return step.after.speed_x


def test_each_reward_term_has_a_flag_and_own_terms_join_the_presets():
    for term in set(REWARD_TERMS) - {"none"}:
        assert config_of(f"--episode.reward-terms.{term} -1e-3").episode.weights[term] == -1e-3
    weights = config_of("race --episode.reward_terms test_settings:speed=.5 crash=-3").episode.weights
    assert (weights["test_settings:speed"], weights["crash"], weights["damage"], weights["clean_passing"]) == (
        0.5,
        -3,
        -0.05,
        2.9,
    )
    assert build_config("race", {"episode": {"reward_terms": {speed: 2}}}).episode.weights["test_settings:speed"] == 2


def test_a_removed_key_gets_its_upgrade_step(tmp_path, refused):
    (tmp_path / "old.toml").write_text("[episode]\ncrash_cost = 5\n")
    assert "reward_terms = { crash = -10 }" in refused("train", "--config", "old.toml")
    with pytest.raises(RacerError, match="steering_cost has been removed"):
        gymnasium.make("sim_bridge/Torcs-v0", steering_cost=1)


@sim_bridge.term(needs=["camera"])
def glare(step):
    return step.picture.mean((1, 2, 3)) > 200


@pytest.mark.parametrize(
    ("values", "cars"),
    [
        ({"interface": {"observation": ["motion", glare]}}, 64),
        ({"episode": {"reward_terms": {glare: -1}}}, 64),
        ({"episode": {"endings": [glare]}, "sim": {"transport": "udp"}}, 1),
    ],
)
def test_terms_that_read_the_camera_leave_the_choice_of_transport(values, cars):
    assert build_config("fast", values).loop.cars == cars


def test_every_setting_has_its_help(capsys):
    assert all(descriptions(table).keys() == {setting.name for setting in fields(table)} for table in TABLES.values())
    with pytest.raises(SystemExit):
        main(["train", "sac", "--help-all"])
    shown = capsys.readouterr()
    assert "It is then learned. For sac. [0.02]" in " ".join(shown.out.split()) and not shown.err


def test_pydantic_is_not_imported_until_a_setting_is_needed():
    script = "import sys, sim_bridge, racer.cli; racer.cli.main(['--help']); assert 'pydantic' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
