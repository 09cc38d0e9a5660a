"""The vector environment: one task over either transport."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim_bridge.arrays import Array
from sim_bridge.engines.batch import COMMAND_WIDTH, Batch, Order
from sim_bridge.engines.garage import Garage
from sim_bridge.engines.simulation import Simulation
from sim_bridge.engines.udp import UdpEngine
from sim_bridge.errors import RacerError, require
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.settings import overlay, share_out
from sim_bridge.task.actions import ACTION_BOUNDS, DISCRETE_ACTIONS
from sim_bridge.task.cockpit import CAMERA_SIZE, OBSERVATION_LIMIT, Cockpit, Observation
from sim_bridge.task.episode import Ending, Episode, Referee
from sim_bridge.task.interface import Interface
from sim_bridge.task.server_check import ServerCheck

ENDING_NAMES = np.array(["", *(ending.name.lower() for ending in list(Ending)[1:])], dtype=object)
Seed = int | None
Step = tuple[Any, Array, Array, Array, dict[str, Any]]


class Races(NamedTuple):
    """The options of a reset that make episodes races, with an entry per car."""

    race_laps: Array  # 0 is an ordinary episode
    variation: Array  # see Garage.vary; a race without any gets no late replies either
    flying: Array


def _space_of(sample: Observation) -> Space[Any]:
    if isinstance(sample, dict):
        return spaces.Dict({name: _space_of(part) for name, part in sample.items()})
    if sample.dtype == np.uint8:
        return spaces.Box(0, 255, sample.shape[1:], np.uint8)
    return spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, sample.shape[1:], np.float32)


def _action_space(kind: str) -> Space[Any]:
    if kind == "discrete":
        return spaces.Discrete(len(DISCRETE_ACTIONS))
    low, high = np.array(ACTION_BOUNDS[kind], np.float32)
    return spaces.Box(low, high)


class TorcsVectorEnv(VectorEnv[Any, Array, Array]):
    """Keyword arguments are the fields of Simulation, Interface and Episode. TORCS starts at the first reset."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "human"]}  # noqa: RUF012 (Gymnasium's way)

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        require(render_mode in (None, "rgb_array", "human"), "render_mode", render_mode, "rgb_array or human")
        mode = AutoresetMode(autoreset_mode)
        require(mode != AutoresetMode.SAME_STEP, "autoreset_mode", mode.value, "NextStep or Disabled")
        self._reward_function = settings.pop("reward") if callable(settings.get("reward")) else None
        simulation, self.interface, self.episode = share_out(settings, Simulation(), Interface(), Episode())
        self.num_envs, self.render_mode, self._autoreset = num_envs, render_mode, mode == AutoresetMode.NEXT_STEP
        self.metadata = {**self.metadata, "autoreset_mode": mode, "render_fps": 1 / self.interface.control_period}
        self._equip(simulation)  # it checks the number of cars, before anything of that size is made
        self.car_randoms = [np.random.default_rng() for _ in range(num_envs)]  # for each car's starts
        self._commands = np.zeros((num_envs, COMMAND_WIDTH))
        self._controls_in_force = np.zeros((num_envs, COMMAND_WIDTH - 1))
        self._replied = np.zeros(num_envs, bool)
        self._late_shares = np.zeros(num_envs)
        self._endings = np.zeros(num_envs, int)
        self.parked = np.zeros(num_envs, bool)  # cars that steps leave alone
        blank = Telemetry.blank(num_envs)
        blank.extra["img"] = np.zeros((num_envs, CAMERA_SIZE * CAMERA_SIZE * 3))
        self.single_observation_space = _space_of(self.cockpit.observe(blank))
        self.single_action_space = _action_space(self.interface.actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def _equip(self, simulation: Simulation) -> None:
        garage = Garage(simulation, self.interface, self.num_envs, self.render_mode)
        if garage.over_udp and (self.episode.random_starts or self.episode.retries):
            raise RacerError("random_starts and retries need the batch transport. Over UDP, set both to 0.")
        self.garage, self.fleet, self._started = garage, garage.fleet(noise_seed=0), False
        self.simulation, self.car_spec, self.maps = simulation, garage.car, garage.maps
        self.track_of_car, self.track_lengths = garage.track_of_car, garage.lengths
        self.can_place_cars = not garage.over_udp
        self.cockpit = Cockpit(self.interface, garage.car, garage.maps, self.num_envs)
        self.steering_column = self.cockpit.steering_column()
        self._referee = Referee(
            self.episode, self.interface.control_period, self.num_envs, self._reward_function, garage.maps
        )
        self._check = (
            ServerCheck(self.interface, garage.maps[0] if garage.maps else None) if simulation.connect else None
        )

    @property
    def telemetry(self) -> Telemetry:
        """The latest sensors of every car. The next step overwrites them."""
        return self.fleet.telemetry

    def _seed(self, seed: Seed | Sequence[Seed], cars: Array) -> Array:
        """As in Gymnasium, one number n stands for n, n + 1 and so on. Returns which cars got a seed."""
        seeds: list[Any] = [seed] * self.num_envs if np.ndim(cast(Any, seed)) == 0 else list(cast(Any, seed))
        require(len(seeds) == self.num_envs, "The number of seeds", len(seeds), f"{self.num_envs}, one per car")
        whole = all(own is None or (isinstance(own, Integral) and int(own) >= 0) for own in seeds)
        require(whole, "seed", seed, "whole numbers from 0, or None")
        if isinstance(seed, Integral):
            seeds = [int(seed) + car for car in range(self.num_envs)]
        seeded = cars & np.array([own is not None for own in seeds])
        for car in np.flatnonzero(seeded):
            self.car_randoms[car] = np.random.default_rng(seeds[car])
        if seeded.any():  # what the cars share, the sensors' noise and late replies, follows from all their seeds
            shared = np.random.SeedSequence([int(own) for own in seeds if own is not None])
            super().reset(seed=int(seed) if isinstance(seed, Integral) else int(shared.generate_state(1)[0]))
        return seeded

    def reset(
        self, *, seed: Seed | Sequence[Seed] = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options = dict(options or {})
        cars = np.array(options.pop("reset_mask", np.ones(self.num_envs)), bool)
        require(cars.shape == (self.num_envs,), "The shape of reset_mask", cars.shape, f"({self.num_envs},)")
        seeded = np.zeros_like(cars) if seed is None else self._seed(seed, cars)
        races = Races(*(np.broadcast_to(options.pop(name, 0), self.num_envs) for name in Races._fields))
        relaunch, start = bool(options.pop("relaunch", False)), options.pop("start", None)
        require(
            set(options) <= {"track", "car"},
            "A reset option",
            sorted(options),
            "track, car, start, relaunch, race_laps or reset_mask",
        )
        wanted = overlay(self.garage.simulation, options) if options else self.garage.simulation
        if wanted != self.garage.simulation:
            if wanted.connect:
                raise RacerError(
                    "A remote server keeps its own track and car. Change them there, and make a new environment."
                )
            require(bool(cars.all()), "reset_mask", cars.tolist(), "all true to change the track or car")
            old_fleet = self.fleet
            self._equip(wanted)
            old_fleet.close()
        if wanted.noisy and cars.all() and (seeded.any() or not self._started):
            self.fleet.close()
            self.fleet = self.garage.fleet(noise_seed=int(self.np_random.integers(1 << 30)))
        self._endings[seeded] = Ending.NONE
        self._started = True
        self._start(cars, races, relaunch, start)
        return self._observe(cars), self._info()

    def _start(self, cars: Array, races: Races, relaunch: bool = False, start: dict[str, Any] | None = None) -> None:
        commands, free = self._commands, cars & (races.race_laps == 0)
        commands[:] = 0
        commands[:, 0] = Order.GRID * cars
        self.garage.vary(commands, races.variation * cars, races.flying)
        self._late_shares[cars] = self.episode.late_replies * (free | (races.variation > 0))[cars]
        self._replied[cars] = False
        if start is not None:
            self.garage.place(commands, cars, start)
        else:
            # A crash soon after the start may have been unavoidable, and is not worth repeating.
            crashed = (self._endings > Ending.NONE) & (self._endings < Ending.STALLED) & (self._referee.seconds > 1.6)
            for car in np.flatnonzero(free).tolist():
                random = self.car_randoms[car]
                if crashed[car] and random.random() < self.episode.retries:
                    commands[car, 0] = Order.REWIND
                elif random.random() < self.episode.random_starts:
                    self.garage.scatter(commands, car, random)
        self.fleet.start(commands, relaunch)
        self._endings[cars] = Ending.NONE
        self.cockpit.reset(cars, self.telemetry)
        self._referee.reset(cars, races.race_laps, 84.5 + self.garage.lengths / 10)

    def _observe(self, cars: Array) -> Observation:
        parts = self.interface.observation
        if self._reward_function or ":" in self.episode.reward or {"classic", "ranges", "camera"} & set(parts):
            self._commands[:, 0] = Order.SENSE * cars
            self.fleet.obey(self._commands)
        if self.garage.over_udp:
            extras = [unit.engine.telemetry.extra for unit in self.fleet.units if isinstance(unit.engine, UdpEngine)]
            shared = [name for name in extras[0] if all(name in extra for extra in extras)]
            self.telemetry.extra.update({name: [extra[name] for extra in extras] for name in shared})
        return self.cockpit.observe(self.telemetry)

    def _reply(self, cars: Array) -> Array:
        """This tick's controls. A late reply leaves the previous ones in force, once there are any."""
        controls = self.cockpit.controls(self.telemetry)
        if not self.episode.late_replies:
            return controls
        late = self._replied & (self.np_random.random(self.num_envs) < self._late_shares)
        np.copyto(self._controls_in_force, controls, where=(cars & ~late)[:, None])
        self._replied |= cars
        return self._controls_in_force

    def _drive_batch(self, cars: Array) -> Array:
        """Holds the actions for one control period, and returns the simulated seconds that passed."""
        fleet, cockpit, commands = self.fleet, self.cockpit, self._commands
        commands[:, 0], commands[:, 1:4] = Order.HOLD * cars, cockpit.wished
        commands[:, 4] = self.interface.control_period
        commands[:, 5] = np.nan if cockpit.manual_gear is None else cockpit.manual_gear
        commands[:, 6], commands[:, 7] = self._late_shares, self.np_random.random(self.num_envs)
        fleet.obey(commands)
        held, cars = np.zeros((self.num_envs, 2)), cars & ~fleet.lost
        for unit in fleet.units:
            if unit.working and isinstance(unit.engine, Batch):
                held[unit.cars] = unit.engine.held
        cockpit.advanced_elsewhere(cars, held[:, 1])
        return np.where(cars, held[:, 0], 0)

    def _drive_over_udp(self, cars: Array) -> Array:
        """The same, tick by tick."""
        fleet, telemetry, commands = self.fleet, self.telemetry, self._commands
        seconds = np.zeros(self.num_envs)
        while cars.any():
            commands[:, 0] = cars  # Order.DRIVE is 1
            commands[:, 1:] = self._reply(cars)
            fleet.obey(commands)
            cars = cars & ~(fleet.lost | fleet.dismissed)
            seconds += telemetry.tick * cars
            cars = self.cockpit.advance(cars, telemetry)
            if self._check:
                self._check.notice(Telemetry(telemetry.data[0]))
        return seconds

    def step(self, actions: Array) -> Step:
        if not self._started:
            raise RacerError("Call reset() before step().")
        actions = np.asarray(actions)
        require(
            actions.shape == self.action_space.shape,
            "The shape of the actions",
            actions.shape,
            str(self.action_space.shape),
        )
        fleet, after = self.fleet, self.telemetry
        restarting = (self._endings != Ending.NONE) & self._autoreset
        driving = ~(restarting | self.parked)
        before, steering = after.copy(), self.cockpit.wished[:, 0]
        self.cockpit.command(actions)
        swerve = self.cockpit.wished[:, 0] - steering
        drive = self._drive_over_udp if self.garage.over_udp else self._drive_batch
        seconds = drive(driving & ~(fleet.lost | fleet.dismissed))
        if restarting.any():
            self._start(restarting, Races(*np.zeros((3, self.num_envs))))
            before.data[restarting] = after.data[restarting]
        observation = self._observe(~self.parked)

        endings = self._referee.judge(before, after, seconds)
        if fleet.dismissed.any():  # a race of ours has no last lap, so there the car has been taken out
            endings[fleet.dismissed] = Ending.FINISHED if self.garage.simulation.connect else Ending.ELIMINATED
        for unit in fleet.units:
            if fleet.worn(unit) and endings[unit.cars].any():
                endings[unit.cars][endings[unit.cars] == Ending.NONE] = Ending.RELAUNCH
        endings[fleet.lost] = Ending.FAULT
        self._endings = endings = endings * driving
        truncated = endings > Ending.ELIMINATED
        terminated = (endings != Ending.NONE) & ~truncated
        rewards = self._referee.reward(before, actions, after, seconds, swerve, terminated) * driving
        return observation, rewards, terminated, truncated, self._info(after.last_lap_time * (after.laps > before.laps))

    def _info(self, lap_times: Array | None = None) -> dict[str, Any]:
        info = {
            "distance": self._referee.metres.copy(),
            "seconds": self._referee.seconds.copy(),
            "from_start": self.telemetry.from_start.copy(),
            "lap_time": np.zeros(self.num_envs) if lap_times is None else lap_times,
            "ending": ENDING_NAMES[self._endings],
        }
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}  # Gymnasium's masks

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode != "rgb_array":
            return None
        if not self._started:
            raise RacerError("Call reset() before render().")
        return tuple(unit.engine.picture() for unit in self.fleet.units if isinstance(unit.engine, UdpEngine))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "fleet"):
            self.fleet.close()
        self._started = False
