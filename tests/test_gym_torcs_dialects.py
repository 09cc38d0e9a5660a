"""The drop-in, as scripts written for the forks of gym_torcs use it."""

import pickle
from contextlib import closing

import numpy as np
import pytest
from helpers import DATA, free_port, serving

from sim_bridge.errors import RacerError
from sim_bridge.gym_torcs import TorcsEnv


def until_done(env, action, most=200):
    steps = []
    while len(steps) < most and not (steps and steps[-1][2]):
        steps.append(env.step(action))
    return steps


def test_the_original_dialect():
    with closing(TorcsEnv(throttle=True, dialect="original", port=free_port())) as env:
        env.reset(relaunch=True)
        steps = [env.step([0, 0.6]) for _ in range(20)]
        focus, speed_x, _, _, opponents, rpm, track, wheel_spin = steps[-1][0]
        sensors = env.client.S.d
        assert (speed_x * 50, rpm, track[9] * 200) == pytest.approx(
            (sensors["speedX"], sensors["rpm"], sensors["track"][9])
        )
        assert steps[-1][1] == pytest.approx(sensors["speedX"] * np.cos(sensors["angle"]))
        assert sensors["speedX"] > 55 and (sensors["gear"], sensors["fuel"]) == (1, 94)
        assert (focus.shape, opponents.shape, wheel_spin.shape, env.observation_space.shape) == (
            (5,),
            (36,),
            (4,),
            (8,),
        )
        readings = [ob.focus[2] * 200 for ob, *_ in steps if ob.focus[2] > 0]
        assert len(readings) in (4, 5) and readings[0] == pytest.approx(5, abs=0.1)  # the left edge
        assert until_done(env, [0.3, 0.3])[-1][1:3] == (-1, True) and abs(env.client.S.d["trackPos"]) > 1
    assert pickle.loads(pickle.dumps(steps[-1][0])).rpm == rpm and env.terminal_judge_start == 500


def test_the_original_picture_is_a_row_per_pixel():
    with closing(TorcsEnv(vision=True, dialect="original")) as env:
        *numbers, picture = env.reset()
    assert (len(numbers), picture.shape, picture.dtype, env.observation_space.shape) == (8, (4096, 3), np.uint8, (9,))


def test_the_ddpg_keras_dialect_ends_neither_off_the_track_nor_at_a_standstill():
    with closing(TorcsEnv(throttle=True, dialect="ddpg-keras")) as env:
        env.reset()
        steps = [env.step([0.15, 0.5, 0]) for _ in range(25)] + [env.step([0, 0, 1]) for _ in range(85)]
    assert not any(done for _, _, done, _ in steps) and max(ob.trackPos for ob, *_ in steps) > 1
    assert (env.action_space.shape, env.observation_space.shape) == ((3,), (29,))


def test_the_keywords_of_the_pypi_package_choose_its_dialect():
    race = DATA / "scr/g-track-2_car1-trb1_traffic.race.xml"
    with closing(TorcsEnv(throttle=True, race_config_path=str(race), rendering=False, race_speed=2.0)) as env:
        first = env.reset()
        ob = [env.step([0, 0.5]) for _ in range(5)][-1][0]
        assert ob.wheelSpinVel * 100 == pytest.approx(env.client.S.d["wheelSpinVel"]) and ob.lap == 0
    assert first.opponents.min() < 0.3 and 3000 < env.client.S.d["distFromStart"] < 3186
    parts = (ob.angle, ob.track, ob.trackPos, ob.speedX, ob.speedY, ob.speedZ, ob.wheelSpinVel, ob.rpm, ob.opponents)
    assert env.observation_space.contains(np.hstack(parts))
    for keywords, cause in (({"randomisation": True}, "Leave it out"), ({"dialect": "orignal"}, "original")):
        with pytest.raises(RacerError, match=cause):
            TorcsEnv(**keywords)


def test_port_uses_the_server_that_listens_there():
    with serving("--vtorcs", "--track", "g-track-2") as (_, (port,)), closing(TorcsEnv(port=port)) as env:
        env.reset()
        env.step([0])
    assert env.client.S.d["distFromStart"] > 3000 and env.client.S.d["curLapTime"] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("dialect", "line", "advice"),
    [
        ("classic", "a, b, c, d, e, f, g, h = ob", 'give TorcsEnv dialect="original".'),
        ("classic", "for a, b, c, d, e, f, g, h, img in [ob]: pass", 'dialect="pypi", with vision=True'),
        ("classic", "a, b, c, d, e, f, g, h, i, j, k, lap = ob", 'dialect="pypi".'),
        ("classic", "ob.lap", 'dialect="pypi".'),
        ("classic", "ob.img", "with vision=True"),
        ("original", "a, b, c, d, e, f, g, h, i, j, k = ob", 'dialect="classic" or dialect="ddpg-keras".'),
        ("original", "ob.trackPos", 'dialect="classic"'),
    ],
)
def test_a_script_for_another_fork_is_told_its_dialect(dialect, line, advice):
    with closing(TorcsEnv(dialect=dialect)) as env, pytest.raises((ValueError, AttributeError)) as failure:
        exec(line, {"ob": env.reset()})
    assert advice in str(failure.value)
