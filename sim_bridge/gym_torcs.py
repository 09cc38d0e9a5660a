"""A drop-in for the TorcsEnv class of gym_torcs and its forks, on stock TORCS."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from sim_bridge.arrays import Array
from sim_bridge.engines.hosts import LocalHost
from sim_bridge.engines.simulation import Simulation
from sim_bridge.engines.udp import UdpEngine
from sim_bridge.envs.copies import NeverShallow
from sim_bridge.envs.gym_torcs_dialects import DDPG_SCALES, DIALECTS, observation_of, observation_type
from sim_bridge.envs.resets import Reset
from sim_bridge.envs.single import TorcsEnv as GymnasiumEnv
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError, require, unknown
from sim_bridge.notices import warn_once
from sim_bridge.scr.camera import as_img_field
from sim_bridge.scr.telemetry import FIELDS
from sim_bridge.settings import overlay
from sim_bridge.task.driving.interface import NO_AIDS
from sim_bridge.torcs.preflight import preflight
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.race_file import read_race
from sim_bridge.torcs.server import LOOPBACK, bind
from sim_bridge.torcs.view import has_display

Observation = observation_type(tuple(DDPG_SCALES))
VisionObservation = observation_type((*DDPG_SCALES, "img"))

_CLASSIC: dict[str, Any] = {
    "transport": "udp",
    "control_period": 0.2,
    "actions": "throttle-brake",
    **NO_AIDS,
    "reward": "classic",
    "damage_limit": float("inf"),  # damage costs a reward of -1, but does not end the episode
    "end_on_foul": False,
    "time_limit": float("inf"),
    "stall_time": float("inf"),  # the class judges stalls itself, by its own attributes
}
_FIRST_CONTROLS = {"accel": 0.2, "brake": 0, "clutch": 0, "gear": 1, "steer": 0, "meta": 0}  # snakeoil's
_NOT_SCR = ("tick", "laps", "fouls", "lastLapValid")
# Keywords of gym-torcs on PyPI. We need none of the second group, and have nothing like the third.
_PYPI_KEYWORDS = ("race_config_path", "rendering", "damage", "lap_limiter", "hard_reset_interval")
_PYPI_NEEDLESS = ("race_speed", "rank", "profile_reuse_ep", "rec_episode_limit", "rec_timestep_limit", "rec_index")
_PYPI_LACKING = ("recdata", "randomisation")


class _Vector(TorcsVectorEnv):
    """Its races run under the rules of gym_torcs, which are no settings of the environment."""

    rules: dict[str, Any]

    @property
    def udp(self) -> UdpEngine | None:
        """For the focus sensor and the rules, which a batch lacks."""
        engine = self.engines.members[0].engine
        return engine if isinstance(engine, UdpEngine) else None

    def _start(self, reset: Reset, crashed: Array) -> None:
        if self.udp and isinstance(host := self.udp.host, LocalHost):
            host.race = replace(host.race, **self.rules)
        super()._start(reset, crashed)


class _Env(GymnasiumEnv):
    _vector_class = _Vector


def _is_served(port: int) -> bool:
    require(isinstance(port, int | np.integer) and 0 < port < 65536, "port", port, "from 1 to 65535")
    try:
        bind(LOOPBACK, port).close()
    except RacerError:
        return True
    return False


class TorcsEnv(NeverShallow):
    """Further keyword arguments, such as track and connect, are those of sim_bridge/Torcs-v0."""

    terminal_judge_start: float = 100  # steps before a slow car counts as stalled
    termination_limit_progress: float = 5  # km/h along the road
    default_speed: float = 50  # km/h that the car holds when the agent has no throttle
    lap_limiter: float = np.inf  # laps after which an episode ends

    def __init__(
        self,
        vision: bool = False,
        throttle: bool = False,
        gear_change: bool = False,
        *,
        dialect: str = "",
        port: int | None = None,
        **settings: Any,
    ) -> None:
        self.vision, self.throttle, self.gear_change, self.port = vision, throttle, gear_change, port
        pypi = {key: settings.pop(key) for key in (*_PYPI_KEYWORDS, *_PYPI_NEEDLESS, *_PYPI_LACKING) if key in settings}
        dialect = dialect or ("pypi" if pypi else "classic")
        if dialect.lower() not in DIALECTS:
            raise unknown("dialect", dialect, DIALECTS)
        self._dialect = DIALECTS[dialect.lower()]
        for name, number in self._dialect.attributes.items():
            if getattr(type(self), name) == _CLASS_DEFAULTS[name]:  # a subclass's own value stands
                setattr(self, name, number)
        if port is not None and _is_served(port):
            settings.setdefault("connect", f"{LOOPBACK}:{port}")
        self._rules: dict[str, Any] = {"use_fuel": False, "count_damage": self._dialect.damage_counts}
        race = self._take_pypi_keywords(pypi, settings)
        parts = ("classic", "camera") if vision else ("classic",)
        self._env = _Env(**{**_CLASSIC, "observation": parts, **self._dialect.settings, **settings})
        self._vector = cast(_Vector, self._env.vector)
        self._vector.rules = self._rules
        if race:
            ours = self._vector.simulation.scr_car()
            grid = tuple(ours if isinstance(car, ScrCar) else car for car in race.grid)
            self._rules |= {"grid": grid, "template": race.template}
        self.action_space = spaces.Box(-1.0, 1.0, (1 + throttle * (1 + self._dialect.has_brake) + gear_change,))
        own_space = self._dialect.observation_space
        self.observation_space = own_space(vision) if own_space else self._env.observation_space
        # As snakeoil's client has them: the sensors, and the controls, by their SCR names.
        controls = {**_FIRST_CONTROLS, "focus": [-90, -45, 0, 45, 90]}
        self.client = SimpleNamespace(S=SimpleNamespace(d={}), R=SimpleNamespace(d=controls))
        self.observation: Any = None
        self.time_step = 0

    def _take_pypi_keywords(self, keywords: dict[str, Any], settings: dict[str, Any]) -> Race | None:
        """Turns them into settings and rules. Gives the race of a race file."""
        if lacking := [name for name in _PYPI_LACKING if keywords.get(name)]:
            raise RacerError(f"{lacking[0]} needs the TORCS fork of gym-torcs. Leave it out.")
        self.lap_limiter = keywords.get("lap_limiter", self.lap_limiter)
        if "damage" in keywords:
            self._rules["count_damage"] = not keywords["damage"]  # there, damage=True passes -nodamage
        if "hard_reset_interval" in keywords:
            settings.setdefault("relaunch_every", keywords["hard_reset_interval"])
        if keywords.get("rendering") and not settings.get("connect"):
            if has_display():
                settings.setdefault("render_mode", "human")
            else:
                warn_once("rendering=True needs a display, and DISPLAY is not set. The race runs unseen.")
        if not (path := keywords.get("race_config_path")):
            return None
        if clash := [name for name in ("track", "opponents", "connect") if settings.get(name)]:
            raise RacerError(f"race_config_path sets the race, so {clash[0]} cannot go with it.")
        chosen = overlay(Simulation(), {name: settings[name] for name in ("car", "torcs") if name in settings})
        race = read_race(Path(path).expanduser(), chosen.car, chosen.torcs[0])
        clients = sum(isinstance(car, ScrCar) for car in race.grid)
        require(clients == 1, f"In {path}, the number of scr_server drivers", clients, "1")
        preflight(replace(race, use_fuel=False))
        settings["track"] = race.track.reference
        return race

    def _observe(self) -> Any:
        state, udp = self._env.telemetry, self._vector.udp
        if udp:
            state.focus[:] = udp.take_focus()
        sensors = {field.scr_name: state.data[field.columns] for field in FIELDS if field.scr_name not in _NOT_SCR}
        crossed = state.laps > 0 or state.raced > state.from_start  # the grid lies before the line
        sensors = {"lap": state.laps + crossed} | sensors | state.extra
        if "picture" in sensors:
            sensors["img"] = as_img_field(sensors.pop("picture"))
        self.client.S.d.update({name: np.asarray(reading).tolist() for name, reading in sensors.items()})
        scales = self._dialect.vision_scales if self.vision else self._dialect.scales
        values = {name: np.array(sensors[name] / scale, np.float32) for name, scale in scales.items()}
        if self.vision:
            values["img"] = self._dialect.picture(np.asarray(sensors["img"], np.uint8))
        self.observation = observation_of(values)
        return self.observation

    def reset(self, relaunch: bool = False) -> Any:
        self._env.reset(options={"relaunch": relaunch})
        self.client.R.d.update(_FIRST_CONTROLS)
        self.time_step = 0
        return self._observe()

    def _cruising_throttle(self, steer: float) -> float:
        speed, target = float(self._env.telemetry.speed_x), max(self.default_speed * (1 - abs(steer)), 15)
        return float(np.clip(0.2 + (target - speed) / 20, 0, self._dialect.cruising_throttle if speed > 10 else 0.6))

    def step(self, u: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        """Steering; then throttle and, optionally, brake, if `throttle`; then the gear, if `gear_change`."""
        values: Array = np.asarray(u, float).ravel()
        needed = 1 + self.throttle + self.gear_change
        if not needed <= len(values) <= needed + self.throttle:
            raise RacerError(
                f"The action has {len(values)} values, but must have "
                f"{needed}{' or, with a brake, one more' * self.throttle}."
            )
        if self.gear_change:
            self._vector.cockpit.manual_gear, values = np.nan_to_num(values[-1:]).astype(int), values[:-1]
        elif self._dialect.first_gear_only:
            self._vector.cockpit.manual_gear = np.ones(1, int)
        if not self.throttle:
            values = np.append(values, self._cruising_throttle(values[0]))
        if self._vector.udp:
            self._vector.udp.focus = float(np.ravel(self.client.R.d["focus"])[0])  # a server reads only the first
        values = np.pad(values, (0, 3 - len(values)))
        _, reward, terminated, truncated, _ = self._env.step(values)
        state, observation = self._env.telemetry, self._observe()
        stalled = (
            self.time_step > self.terminal_judge_start
            and state.speed_x * np.cos(state.angle) < self.termination_limit_progress
        )
        done = bool(terminated or truncated or stalled or state.laps >= self.lap_limiter)
        self.client.R.d.update(zip(("steer", "accel", "brake"), values.tolist(), strict=True))
        self.client.R.d.update(gear=int(state.gear), meta=done)
        self.time_step += 1
        return observation, reward, done, {}

    def get_obs(self) -> Any:
        return self.observation

    def seed(self, seed_value: int = 42) -> None:
        """As in the forks, it has no effect: the race is deterministic."""

    def reset_torcs(self) -> None:
        self.reset(relaunch=True)

    def end(self) -> None:
        self._env.close()

    close = end


_CLASS_DEFAULTS = dict(vars(TorcsEnv))
