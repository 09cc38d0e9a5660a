"""The vector environment: one task over any engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim_bridge.arrays import Array
from sim_bridge.engines.factory import EngineFactory
from sim_bridge.engines.protocol import COMMAND, Kind
from sim_bridge.engines.simulation import Simulation
from sim_bridge.engines.starts import Starts
from sim_bridge.envs.copies import Remade
from sim_bridge.envs.disturbances import Disturbances
from sim_bridge.envs.infos import Info, final_entries, with_masks
from sim_bridge.envs.keywords import check_keywords
from sim_bridge.envs.race_clocks import RaceClocks
from sim_bridge.envs.resets import CHANGEABLE, Reset, Seeds, seed_per_car, shared_seed
from sim_bridge.envs.spaces import action_space_of, observation_space_of
from sim_bridge.envs.start_plan import StartPlan
from sim_bridge.errors import RacerError, require
from sim_bridge.field.naming import entrants_of
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.native_atlas import quickest_atlas
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.settings import overlay, share_out
from sim_bridge.task.driving.cockpit import observation_terms
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.native.cockpit import quickest_cockpit
from sim_bridge.task.native.scorer import quickest_solo_scorer
from sim_bridge.task.scoring.episode import Episode
from sim_bridge.task.scoring.scorer import Drive, Scorer
from sim_bridge.task.terms.declared import needs_of
from sim_bridge.traffic.company import Company
from sim_bridge.traffic.ghosts import Ghosts
from sim_bridge.traffic.robot_laps import robot_laps

AUTORESET_MODES = [mode.value for mode in AutoresetMode]


class TorcsVectorEnv(Remade, VectorEnv[Any, Array, Array]):
    """Keyword arguments are the fields of Simulation, Interface and Episode. TORCS starts at the first reset.

    Another task overrides `_make_scorer`, and may extend `_start`, `_observe` and `_info`: see goal.py.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "human"]}  # noqa: RUF012 (Gymnasium's way)

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        maps: Sequence[TrackMap] = (),  # a driver's own, in place of the surveyed ones of the same tracks
        **settings: Any,
    ) -> None:
        check_keywords(type(self), settings, Simulation, Interface, Episode)
        require(render_mode in (None, "rgb_array", "human"), "render_mode", render_mode, "rgb_array or human")
        known_mode = autoreset_mode in (*AutoresetMode, *AUTORESET_MODES)
        require(known_mode, "autoreset_mode", autoreset_mode, f"one of {', '.join(AUTORESET_MODES)}")
        self._opponents, self._learned_maps = entrants_of(settings.get("opponents", ())), tuple(maps)
        settings["opponents"] = [opponent.name for opponent in self._opponents]
        simulation, self.interface, self.episode = share_out(settings, Simulation(), Interface(), Episode())
        self.num_envs, self.render_mode, self.autoreset_mode = num_envs, render_mode, AutoresetMode(autoreset_mode)
        self.metadata = {
            **self.metadata,
            "autoreset_mode": self.autoreset_mode,
            "render_fps": 1 / self.interface.control_period,
        }
        self._needs = needs_of(observation_terms(self.interface, 1)) | self._make_scorer(1).needs
        self._build(simulation)  # it checks the number of cars, before anything of that size is made

        self.car_randoms = [np.random.default_rng() for _ in range(num_envs)]  # for each car's starts
        self.parked = np.zeros(num_envs, bool)  # cars that steps leave alone
        self._all_cars = np.ones(num_envs, bool)
        self._commands = np.zeros(num_envs, COMMAND)  # for DRIVE and SENSE
        self._commands["period"] = self.interface.control_period

        self.steering_column = self.cockpit.steering_column()
        self.single_observation_space = observation_space_of(self.cockpit.sample_observation())
        self.single_action_space = action_space_of(self.interface.actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        # A copy makes these anew, and draws random numbers of its own, or all copies would drive the same episodes.
        self._not_copied = {*vars(self), "_not_copied", "_np_random", "_np_random_seed", "closed"}

    def __getstate__(self) -> tuple[Info, Info]:
        """What a copy needs beside its arguments: the track and car that resets chose, and attributes added since."""
        added = {name: value for name, value in vars(self).items() if name not in self._not_copied}
        return {name: getattr(self.simulation, name) for name in CHANGEABLE}, added

    def __setstate__(self, state: tuple[Info, Info]) -> None:
        changes, added = state
        vars(self).update(added)
        self._change(overlay(self.simulation, changes), self._all_cars)

    def _make_scorer(self, cars: int, solo_atlas: Atlas | None = None) -> Scorer:
        """It gets the atlas only if every car is known to be alone on its track."""
        return quickest_solo_scorer(self.episode, self.interface.control_period, cars, solo_atlas)

    def _build(self, simulation: Simulation) -> None:
        """Makes all that depends on the tracks and the car."""
        factory = EngineFactory(
            simulation,
            self.interface,
            self._needs,
            self.num_envs,
            self.render_mode,
            self._opponents,
            self._learned_maps,
            self.episode.end_on_foul,
        )
        if not factory.can_place_cars and (self.episode.random_starts or self.episode.retries or self.episode.ghosts):
            raise RacerError("random_starts, retries and ghosts need the batch transport. Over UDP, set them to 0.")
        self.simulation, self.car_spec, self.can_place_cars = simulation, factory.car_spec, factory.can_place_cars
        self.maps, self.track_lengths, self.track_of_car = factory.maps, factory.track_lengths, factory.track_of_car
        self._factory = factory
        self._start_plan = StartPlan(Starts(factory.maps, factory.fuel), self.episode, simulation.cars_per_race)
        shares_races = factory.can_place_cars and (simulation.opponents or simulation.cars_per_race > 1)
        race_seconds = self.episode.race_seconds if shares_races else 0
        self._races = RaceClocks(self.num_envs, simulation.cars_per_race, race_seconds)
        self.engines = factory.pool(noise_seed=0)
        atlas = quickest_atlas(self.maps, self.episode.sketch_share > 0) if self.maps else None
        self.cockpit = quickest_cockpit(self.interface, self.car_spec, atlas, self.num_envs)
        self._disturbances = Disturbances(self.episode, self.cockpit.atlas, self.num_envs)
        among_unknown_cars = not self.can_place_cars and bool(simulation.opponents or simulation.connect)
        self._company = Company(self.track_lengths, among_unknown_cars, self._make_ghosts())
        self._in_traffic = bool(self.episode.ghosts or simulation.opponents or simulation.cars_per_race > 1)
        self.scorer = self._make_scorer(self.num_envs, atlas if self.can_place_cars and not self._in_traffic else None)
        self._started = False

    def _make_ghosts(self) -> Ghosts | None:
        if not self.episode.ghosts:
            return None
        assert self.cockpit.atlas
        car, period = self.simulation.scr_car().car, self.interface.control_period
        maps = dict(zip(self.track_of_car.tolist(), self.maps, strict=True))
        laps = [robot_laps(track, car, maps[index]) for index, track in enumerate(self._factory.tracks)]
        return Ghosts(
            self.episode.ghosts,
            [laps[index] for index in self.track_of_car],
            self.cockpit.atlas,
            self.track_lengths,
            period,
        )

    @property
    def telemetry(self) -> Telemetry:
        """The latest sensors of every car. The next step overwrites them."""
        return self.engines.telemetry

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        reset = Reset.from_options(options or {}, self.num_envs)
        seeded = np.zeros(self.num_envs, bool) if seed is None else self._seed(seed, reset.cars)
        if reset.changes:
            self._change(overlay(self.simulation, reset.changes), reset.cars)
        # TORCS takes the seed of its noise at launch, and robots remember earlier episodes.
        has_a_past = self.simulation.noisy or (self._factory.has_robots and self.can_place_cars)
        if has_a_past and reset.cars.all() and (seeded.any() or not self._started):
            self.engines.close()
            self.engines = self._factory.pool(noise_seed=int(self.np_random.integers(1 << 30)))
        self._started = True
        afresh = "reset_mask" not in (options or {}) or reset.relaunch or reset.start is not None
        self._races.stop(reset.cars & (seeded | afresh | (reset.race_laps > 0)))
        self._start(reset, self.scorer.worth_retrying & ~seeded)
        return self._observe(reset.cars), self._shown(self._info())

    def _seed(self, seed: Seeds, cars: Array) -> Array:
        """Returns which cars got a seed."""
        seeds = seed_per_car(seed, self.num_envs)
        seeded = cars & np.array([own is not None for own in seeds])
        for car in np.flatnonzero(seeded):
            self.car_randoms[car] = np.random.default_rng(seeds[car])
        if seeded.any():
            super().reset(seed=shared_seed(seed))
        return seeded

    def _change(self, simulation: Simulation, cars: Array) -> None:
        if simulation == self.simulation:
            return
        if simulation.connect:
            raise RacerError(
                "A remote server keeps its own track and car. Change them there, and make a new environment."
            )
        require(bool(cars.all()), "reset_mask", cars.tolist(), "all true to change the track or car")
        old_engines = self.engines
        self._build(simulation)
        old_engines.close()

    def _start(self, reset: Reset, crashed: Array) -> None:
        """Starts new episodes. Cars that have `crashed` may get a retry."""
        if not self.can_place_cars and (reset.start is not None or (reset.variation * reset.cars).any()):
            raise RacerError("Only the batch transport can start a car away from the grid, or vary its start.")
        rejoining = self._races.rejoining(reset.cars)
        commands = self._start_plan.commands(reset, crashed, self.car_randoms, rejoining, self.engines.others)
        self.engines.start(commands, reset.relaunch)
        self._races.start(reset.cars & ~rejoining)
        may_be_disturbed = (reset.race_laps == 0) | (reset.variation > 0)
        self._commands["late_share"][reset.cars] = self.episode.late_replies * may_be_disturbed[reset.cars]
        self._disturbances.start(reset.cars, may_be_disturbed, self.np_random)
        self._company.start(self.engines, commands["kind"], self.car_randoms)
        self.cockpit.reset(reset.cars, self.telemetry)
        self.scorer.reset(reset.cars, reset.race_laps, self.track_lengths)

    def _restart(self, cars: Array) -> None:
        self._start(Reset.ordinary(cars), self.scorer.worth_retrying)

    def _observe(self, moved: Array) -> Any:
        if "ranges" in self._needs or "camera" in self._needs:
            self._commands["kind"] = Kind.SENSE.value * moved
            self.engines.run(self._commands)
            self._disturbances.blur_ranges(self.telemetry, moved, self.np_random)
        if self._in_traffic:
            self._company.show_ghosts(self.telemetry, moved, self.np_random if self.simulation.noisy else None)
            self._disturbances.blur_opponents(self.telemetry, moved, self.np_random)
        return self.cockpit.observe(self.telemetry, moved)

    def _info(self) -> Info:
        return {
            "distance": self.scorer.distance.copy(),
            "damage": self.scorer.damage.copy(),
            "seconds": self.scorer.seconds.copy(),
            "from_start": self.telemetry.from_start.copy(),
            "lap_time": np.zeros(self.num_envs),
            "ending": self.scorer.ending_names,
        }

    def _shown(self, info: Info) -> Info:
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            del info["ending"]  # only final_info ever has one, and TorchRL makes a tensor of every other entry
        return with_masks(info, self._all_cars)

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, Info]:
        if not self._started:
            raise RacerError("Call reset() before step().")
        actions, shape = np.asarray(actions), self.action_space.shape
        if actions.shape != shape:
            raise RacerError(f"The shape of the actions is {actions.shape}, but must be {shape}.")
        scorer, after = self.scorer, self.telemetry
        restarting = scorer.ended & (self.autoreset_mode == AutoresetMode.NEXT_STEP)
        driving = ~(restarting | self.parked)

        before, previous_steering = after.copy(), self.cockpit.wished[:, 0]
        self.cockpit.command(actions)
        steering_change = self.cockpit.wished[:, 0] - previous_steering
        seconds = self._drive(driving)
        self._races.advance(seconds)
        others = self._company.advance(self.engines, before, seconds, self.car_randoms)
        if np.count_nonzero(restarting):
            self._restart(restarting)
            before.data[restarting] = after.data[restarting]
        observation = self._observe(driving | restarting)

        drive = Drive(driving, before, after, actions, steering_change, seconds, others)
        scorer.judge(drive, self.cockpit)
        self._end_for_engines(driving)
        rewards = scorer.reward(drive)
        terminated, truncated = scorer.terminated, scorer.truncated
        info = self._info() | {"lap_time": after.last_lap_time * (after.laps > before.laps)}

        if self.autoreset_mode == AutoresetMode.SAME_STEP and (ended := scorer.ended).any():
            observation, info = self._restart_at_once(ended, observation, info)
            return observation, rewards, terminated, truncated, info
        return observation, rewards, terminated, truncated, self._shown(info)

    def _drive(self, cars: Array) -> Array:
        """Holds the actions for one control period, and returns the simulated seconds that passed."""
        engines, cockpit, commands = self.engines, self.cockpit, self._commands
        cars = cars & ~(engines.failed | engines.race_over)
        commands["kind"] = Kind.DRIVE.value * cars
        for column, name in enumerate(("steering", "throttle", "brake")):
            commands[name] = cockpit.wished[:, column]
        commands["gear"] = np.nan if cockpit.manual_gear is None else cockpit.manual_gear
        commands["late_seed"] = self.np_random.random(self.num_envs)
        engines.run(commands)
        cars &= ~engines.failed
        cockpit.advance_period(cars, engines.periods["angle_rate"])
        return engines.periods["seconds"] * cars

    def _end_for_engines(self, driving: Array) -> None:
        engines, scorer = self.engines, self.scorer
        if np.count_nonzero(engines.race_over):  # a race of ours has no last lap, so there the car has been taken out
            scorer.end(engines.race_over & driving, "finished" if self.simulation.connect else "eliminated")
        if np.count_nonzero(engines.periods["blown_up"]):
            scorer.end((engines.periods["blown_up"] > 0) & driving, "eliminated")
        if self.episode.race_seconds:
            self._races.stop(engines.failed | (engines.periods["blown_up"] > 0))
        if self.simulation.cars_per_race > 1:
            self._end_whole_races(driving)
        self._end_for_relaunches(driving)
        if np.count_nonzero(engines.failed):
            scorer.end(engines.failed & driving, "fault")

    def _end_whole_races(self, driving: Array) -> None:
        """A race starts as one, so the episode that ends it cuts the others short."""
        ended = self.scorer.ended
        self.scorer.end(self._races.over(ended) & driving & ~ended, "race_restart")

    def _end_for_relaunches(self, driving: Array) -> None:
        for cars in self.engines.due_for_relaunch():
            if self.scorer.ended[cars].any():  # the others join it, so that all can start in a new TORCS
                others = np.zeros_like(driving)
                others[cars] = (driving & ~self.scorer.ended)[cars]
                self.scorer.end(others, "relaunch")
                self._races.stop(others | self.scorer.ended)

    def _restart_at_once(self, ended: Array, last_observation: Any, last_info: Info) -> tuple[Any, Info]:
        self._restart(ended)
        observation = self._observe(ended)
        info = self._info() | {"lap_time": last_info["lap_time"] * ~ended}
        return observation, self._shown(info) | final_entries(last_observation, last_info, ended)

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode != "rgb_array":
            return None
        if not self._started:
            raise RacerError("Call reset() before render().")
        return tuple(self.engines.pictures())

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "engines"):
            self.engines.close()
        self._started = False
