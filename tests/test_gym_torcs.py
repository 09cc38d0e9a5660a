import numpy as np
import pytest
import torch
from torch import nn

from sim_bridge.gym_torcs import TorcsEnv  # in a classic script: from gym_torcs import TorcsEnv


def state_of(ob):
    return np.hstack(
        (ob.angle, ob.track, ob.trackPos, ob.speedX, ob.speedY, ob.speedZ, ob.wheelSpinVel / 100.0, ob.rpm)
    )


def test_a_classic_ddpg_loop_runs():
    torch.manual_seed(0)
    random, memory, losses = np.random.default_rng(0), [], []
    actor, critic = nn.Sequential(nn.Linear(29, 3), nn.Tanh()), nn.Linear(32, 1)
    optimisers = [torch.optim.SGD(network.parameters(), 1e-3) for network in (critic, actor)]

    def descend(optimiser, loss):
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss)

    env = TorcsEnv(vision=False, throttle=True, gear_change=False)
    for episode in range(4):
        ob = env.reset(relaunch=True) if np.mod(episode, 3) == 0 else env.reset()
        s_t, noise = state_of(ob), np.zeros(3)
        for _ in range(200):
            noise += 0.6 * (np.array([0, 0.9, -0.9]) - noise) + 0.1 * random.standard_normal(3)
            a_t = actor(torch.tensor(s_t)).detach().numpy() + noise
            ob, r_t, done, info = env.step(a_t)
            memory.append(np.hstack([s_t, a_t, r_t / 100, done, s_t := state_of(ob)]))
            s, a, r, d, s1 = torch.tensor(random.choice(memory, 16), dtype=torch.float32).split([29, 3, 1, 1, 29], 1)
            target = r + 0.9 * (1 - d) * critic(torch.cat([s1, actor(s1)], 1)).detach()
            descend(optimisers[0], (critic(torch.cat([s, a], 1)) - target).square().mean())
            descend(optimisers[1], -critic(torch.cat([s, actor(s)], 1)).mean())
            if done:
                break
        assert done and info == {}
    env.end()
    assert max(row[32] for row in memory) > 0.05 and torch.stack(losses).isfinite().all()


def test_scaling_reward_step_length_and_brake():
    env = TorcsEnv(throttle=True)
    env.reset()
    for _ in range(10):
        ob, reward, _, _ = env.step([0, 1])
    raw = env._env.telemetry
    assert raw.lap_time == pytest.approx(2, abs=0.05)
    assert (ob.speedX * 300, ob.angle * np.pi, ob.rpm * 10000, ob.track[9] * 200) == pytest.approx(
        tuple(map(float, (raw.speed_x, raw.angle, raw.rpm, raw.ranges[9])))
    )
    assert reward == pytest.approx(raw.speed_x * (np.cos(raw.angle) - abs(np.sin(raw.angle)) - abs(raw.track_pos)))
    assert env.step([0, 0, 1])[0].speedX < ob.speedX and env.get_obs().opponents.shape == (36,)
    env.end()


def test_steering_only_manual_gears_and_stalling():
    env = TorcsEnv(track="b-speedway")
    env.reset()
    assert [env.step([0])[0] for _ in range(35)][-1].speedX * 300 == pytest.approx(50, abs=6)
    env.end()
    env = TorcsEnv(throttle=True, gear_change=True)
    env.terminal_judge_start = 5
    env.reset()
    assert [env.step([0, 0, 1, 3])[2] for _ in range(7)] == [False] * 6 + [True] and env._env.telemetry.gear == 3
    env.end()


def test_vision():
    env = TorcsEnv(vision=True, throttle=True)
    first = env.reset().img
    later = [env.step([0, 1])[0].img for _ in range(12)][-1]
    env.end()
    assert first.shape == (3, 64, 64) and first.dtype == np.uint8 and (first != later).mean() > 0.3
    assert first[2, -4:].mean() > first[2, :4].mean() + 30  # the sky is in the last rows
