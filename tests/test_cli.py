"""The command line, config files and bad input."""

import json
import subprocess
import sys

import pytest
from helpers import run_racer

import racer
import sim_bridge
from racer.cli import COMMANDS, config_flags, main, train
from racer.config.file import config_text, read_values
from racer.config.presets import PRESETS
from racer.config.schema import Config
from racer.training.layers import build_config
from sim_bridge.settings import overlay


def config_of(*arguments):
    options, flags = config_flags.parse_with_settings(train.Options, "train", list(map(str, arguments)))
    return build_config(*config_flags.layered(options.preset, options.config, flags)).resolved()


def test_no_help_imports_torch():
    script = f"""
import contextlib, sys
from racer.cli import main
for words in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit): main([*words, "--help"])
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("usage:") == len(COMMANDS) + 1


def test_the_public_api():
    import inspect

    import gymnasium

    from sim_bridge.gym_torcs import TorcsEnv

    functions = [
        "compare",
        "demonstrate",
        "evaluate",
        "imitate",
        "league",
        "load",
        "report",
        "resume",
        "train",
        "watch",
    ]
    assert racer.__all__ == ["Driver", "ModelEnv", "RacerError", "Status", *functions]
    assert sim_bridge.__all__ == ["Cars", "RacerError", "Step", "Telemetry", "term"]
    signatures = {
        racer.train: "preset out settings",
        racer.resume: "folder trust changes",
        racer.load: "source trust",
        racer.Driver.from_policy: "policy env name",
        racer.Driver.act: "self observation starts",
        racer.Driver.make_env: "self trust settings",
        racer.watch: "driver track car torcs laps opponents grid video size camera speed fps overlay livery follow "
        "from_ to highlights setup fuel trust",
        racer.imitate: "teacher preset laps updates critic_steps trust settings",
        racer.demonstrate: "teacher env laps trust",
        racer.report: "drivers out track against follow car torcs laps lap opponents grid setup fuel trust",
        racer.compare: "drivers track car laps seeds seed noisy torcs trust",
        racer.league: "season out trust",
        racer.evaluate: "driver track car torcs laps episodes seed noisy connect launch robots late_replies "
        "opponents grid races setup fuel trust",
        racer.ModelEnv: "run max_steps",
        TorcsEnv: "vision throttle gear_change dialect port settings",
    }
    assert {call: " ".join(inspect.signature(call).parameters) for call in signatures} == signatures
    assert [name for name in gymnasium.registry if name.startswith("sim_bridge/")] == [
        "sim_bridge/Torcs-v0",
        "sim_bridge/TorcsStop-v0",
    ]


def test_flags_outrank_a_windows_config_file_which_outranks_the_preset(tmp_path):
    text = 'preset = "classic"\nsteps = 1e4\nseed = 7\n[sim]\ntrack = "FORZA"\nnoisy = true\n'
    text += "[learner]\ngamma = 0.5\nbatch-size = 64\n"
    (file := tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    config = config_of("--config", file, "--seed", 0, "--no-noisy", "--learner.gamma=0.9", "--car", "Car1-OW1")
    assert (config.seed, config.steps, config.sim.noisy, config.learner.gamma, config.learner.batch_size) == (
        0,
        10_000,
        False,
        0.9,
        64,
    )
    assert (config.sim.track, config.sim.car) == (("forza",), "car1-ow1")
    assert (
        config.sim.transport,
        config.sim.relaunch_every,
        config.interface.control_period,
        config.learner.critics,
    ) == ("udp", 3, 0.2, 1)
    assert config_of("--config", file, "--minutes", 3).steps == 0


@pytest.mark.parametrize(
    ("preset", "values"),
    [
        (preset, values)
        for preset in PRESETS
        for values in ({}, {"env": "SomeGoal-v0"})
        if preset not in ("polish", "camera")
    ]
    + [("polish", {"start_from": "corkscrew-ow1"}), ("camera", {})],
    ids=str,
)
def test_a_resolved_config_reads_back_the_same(preset, values, tmp_path):
    config = build_config(preset, values)
    (file := tmp_path / "config.toml").write_text(config_text(config))
    assert overlay(Config(), read_values(file)) == config == config_of("--config", file)


@pytest.mark.parametrize("values", [{}, {"env": "CartPole-v1"}], ids=["torcs", "env"])
def test_no_tuning_turns_a2c_into_another_method(values):
    config = build_config("a2c", values)
    assert (config.learner.epochs, config.learner.clip_range) == (1, 0)
    assert config.loop.cars * config.loop.round_steps <= config.learner.batch_size


def test_a_run_that_starts_from_a_driver_normalises_as_that_driver_did():
    assert build_config("dqn", {"env": "CartPole-v1"}).net.input_clip > 0
    assert build_config("dqn", {"env": "CartPole-v1", "start_from": "g-track-1"}).net.input_clip == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("minuts = 1", "'minuts'. Did you mean minutes"),
        ("gamma = 0.9", "learner.gamma"),
        ("[learner]\ngamma = 1.5", "learner.gamma is 1.5"),
        ('seed = "x"', "whole number"),
        ("minutes = nan", "minutes is nan"),
        ("minutes = 1,5", "line 1"),
        ("learner = 3", "[learner]"),
        ("sim = 3", "[sim]"),
        ("format = 9", "Upgrade"),
        ('[noise]\nkind = "purple"', "noise.kind"),
    ],
)
def test_a_bad_config_file_is_explained(refused, tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    assert cause in refused("train", "--config", "c.toml")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("trian", "Did you mean train"),
        ("train --track corkscrw", "Did you mean corkscrew"),
        ("train --car car1-trb", "car1-trb1"),
        ("train fastt", "Did you mean fast"),
        ("train --minutes 0", "minutes is 0"),
        ("train --minutes 1 --steps 5", "Give one"),
        ("train --env Nope-v0", "Cannot make the environment"),
        ("train --env Pendulum-v1 --track forza", "cannot go with it"),
        ("train dqn --env Pendulum-v1", "needs discrete actions"),
        ("train her --env Pendulum-v1", "achieved_goal"),
        ("train --device cuda:99", "cannot be used"),
        ("train --episode.reward nowhere:reward", "PYTHONPATH"),
        ("train ppo --replay.priority 0.5", "no replay buffer"),
        ("train dqn --noise.kind ou", "epsilon"),
        ("train --learner.atoms 51", "belongs to dqn"),
        ("train --replay.hindsight final", "needs goals"),
        ("train dyna --interface.observation topdown", "not pictures"),
        ("train cem-rl --loop.cars 30", "multiple"),
        ("train --resume nowhere", "no run folder"),
        ("evaluate g-trak-1", "Did you mean g-track-1"),
        ("evaluate robot:bernie", "berniw"),
        ("evaluate scripted --laps 0", "laps is 0"),
        ("evaluate scripted --lcd /no/such/port", "Cannot open the LCD"),
        ("evaluate scripted --record .", "is a folder"),
        ("watch scripted", "--video race.mp4"),
        ("watch scripted --video a.avi", ".mp4 or .gif"),
        ("export g-track-1 --out a.txt", ".py or .onnx"),
        ("replay nothing.rec", "no recording"),
        ("serve --cars 11", "from 1 to 10"),
        ("sweep --search learner.rate=fast", "LOW:HIGH"),
        ("sweep --search learner.rat=1:2", "learner.rate"),
    ],
)
def test_bad_input_is_explained(refused, command, cause):
    assert cause in refused(*command.split())


def test_list_shows_everything(capsys):
    main(["list"])
    shown = capsys.readouterr().out
    assert all(name in shown for name in ("CG Speedway number 1", "car1-ow1", "olethros", "classic", "allrounder"))


def test_doctor_passes_here_and_names_the_fix_for_a_missing_torcs(tmp_path, monkeypatch):
    assert "laps g-track-1" in run_racer("doctor").stdout
    monkeypatch.setenv("RACER_TORCS", str(tmp_path))
    done = run_racer("doctor", check=False)
    assert done.returncode == 1 and "FAULT    TORCS: RACER_TORCS" in done.stdout


def test_a_torcs_unpacked_elsewhere_and_one_with_another_layout(tmp_path, monkeypatch):
    import shutil

    from sim_bridge.torcs.install import find_torcs

    torcs, prefix = find_torcs(), tmp_path / "my torcs"
    shutil.copytree(torcs.library, library := prefix / "usr/lib/any/torcs")
    (prefix / "usr/share/games").mkdir(parents=True)
    (prefix / "usr/share/games/torcs").symlink_to(torcs.data)
    monkeypatch.setenv("RACER_TORCS", str(prefix))
    assert racer.evaluate("scripted", laps=1, robots=False)[0]["finished"]
    # The SCR patch makes the physics' car longer. Here, the size that its table is allocated with.
    physics, size = library / "modules/simu/simuv2.so", b"\xbe" + (3472).to_bytes(4, "little")
    assert size in physics.read_bytes()
    physics.write_bytes(physics.read_bytes().replace(size, b"\xbe" + (3600).to_bytes(4, "little")))
    with pytest.raises(racer.RacerError, match=r"not the stock 1\.3\.7 build"):
        racer.evaluate("scripted", laps=1, robots=False)


def test_evaluate_prints_one_object_per_track_and_measures_the_robots_once(capsys, monkeypatch):
    main(["evaluate", "scripted", "--track", "g-track-1", "dirt-1", "--laps", "1", "--json"])
    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(result["track"], result["finished"], result["robot_best_lap"]) for result in results] == [
        ("g-track-1", True, 40.608),
        ("dirt-1", True, 32.454),
    ]
    monkeypatch.setattr("racer.racing.baseline.Server", None)
    main(["evaluate", "robot:berniw"])
    assert "40.992" in (table := capsys.readouterr().out) and "40.608 olethros" in table
