"""The one place where telemetry becomes observations and actions become controls, in training and in races."""

from functools import partial

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import require
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.speed_limits import Planner
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.actions import wishes
from sim_bridge.task.driving.aids import Aids
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.observations.table import OBSERVATION_TERMS
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import PREVIOUS_STEERING
from sim_bridge.task.terms.declared import OBSERVATION_LIMIT, Term, needs_of
from sim_bridge.task.terms.own import make_observation_term
from sim_bridge.task.terms.tracker import Tracker

Observation = Array | dict[str, Array]


def observation_terms(interface: Interface, cars: int) -> list[Term]:
    """This imports the user's own."""
    terms = [make_observation_term(name, OBSERVATION_TERMS, cars) for name in interface.observation]
    pictures = sum(part.declared.picture for part in terms)
    require(pictures <= 1, "observation", interface.observation, "limited to one picture")
    return terms


class Cockpit:
    """Making one imports the user's own observation terms."""

    def __init__(self, interface: Interface, car: CarSpec, atlas: Atlas | None, cars: int) -> None:
        self.interface, self._car = interface, car
        self._terms = observation_terms(interface, cars)
        self._numbers = [part for part in self._terms if not part.declared.picture]
        self._picture = next((part for part in self._terms if part.declared.picture), None)
        self.needs = needs_of(self._terms)  # those of NEEDS that the observation reads
        self._camera = interface.camera
        self.camera = self._camera if "camera" in self.needs else None
        self.sees_opponents = any(part.sees_opponents for part in self._terms)
        self._aids = Aids(interface, car, cars)
        self._planner = Planner(interface.planned_grip, interface.planned_downforce, interface.planned_power)
        self._tracker = Tracker(cars)
        self.atlas = atlas
        self._all_cars = np.ones(cars, bool)
        self._all_rows = 0 if cars == 1 else slice(None)  # numpy is far quicker with a number than with an array of one
        self.wished = np.zeros((cars, 3))  # steering, throttle and brake, before the aids
        self.manual_gear: Array | None = None  # overrides the gearbox
        self._held = np.zeros(cars)
        self._previous_angle = np.zeros(cars)
        self._angle_rate = np.zeros(cars)

    def reset(self, cars: Array, telemetry: Telemetry) -> None:
        self.wished[cars] = self._angle_rate[cars] = 0
        self._previous_angle[cars] = telemetry.angle[cars]
        self._tracker.reset(cars)
        for part in self._terms:
            part.reset(cars)

    def command(self, actions: Array, cars: Array | None = None) -> None:
        """There is an action for every car. With the mask `cars`, the others ignore theirs and go on as they were."""
        if cars is None or np.count_nonzero(cars) == len(cars):
            self.wished = wishes(self.interface.actions, actions)
            self._held[:] = 0
        else:
            self.wished = self.wished.copy()
            self.wished[cars] = wishes(self.interface.actions, actions[cars])
            self._held[cars] = 0

    def controls(self, telemetry: Telemetry) -> Array:
        return self._aids.controls(telemetry, self.wished, self.manual_gear)

    def advance(self, cars: Array, telemetry: Telemetry) -> Array:
        """Notes a tick of these cars, and returns those that still hold their action. Ticks vary in
        length, so an action ends on the tick nearest to the control period."""
        rows = self._all_rows if np.count_nonzero(cars) == len(cars) else cars
        tick, angle, holding = telemetry.tick[rows], telemetry.angle, cars.copy()
        self._angle_rate[rows] = (angle[rows] - self._previous_angle[rows]) / tick
        self._previous_angle[:] = angle
        self._held[rows] = held = self._held[rows] + tick
        holding[rows] = held + tick / 2 < self.interface.control_period
        return holding

    def advance_period(self, cars: Array, angle_rate: Array) -> None:
        """In place of `advance`, where an engine has driven the whole control period."""
        np.copyto(self._angle_rate, angle_rate, where=cars)

    def cars(self, telemetry: Telemetry) -> Cars:
        """The tracker of other cars takes this telemetry to be that of the latest `observe`."""
        (steering, throttle, brake), ask_tracker = self.wished.T, partial(self._tracker.nearby, telemetry)
        rest = self._car, self._planner, self.atlas, ask_tracker, self._camera
        return Cars(telemetry, steering, throttle, brake, self._angle_rate, *rest)

    def observe(self, telemetry: Telemetry, moved: Array | None = None) -> Observation:
        """A row of numbers per car or, with a picture among the terms, a dict of `image` and `state`. Call it once per
        decision, or mark the cars that have `moved` since the last call: terms may have a memory."""
        moved = self._all_cars if moved is None else moved
        self._tracker.note_move(moved)
        if not self._picture:
            return self._state(telemetry, moved)
        observation = {"image": self._picture(self.cars(telemetry), moved)}
        return observation | {"state": self._state(telemetry, moved)} if self._numbers else observation

    def _state(self, telemetry: Telemetry, moved: Array) -> Array:
        return self._side_by_side(self._numbers, telemetry, moved)

    def _side_by_side(self, terms: list[Term], telemetry: Telemetry, moved: Array) -> Array:
        cars = self.cars(telemetry)
        numbers = np.concatenate([part(cars, moved) for part in terms], 1)
        return numbers.clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT).astype(np.float32, order="C")

    def _blank_telemetry(self) -> Telemetry:
        telemetry = Telemetry.blank(len(self.wished))
        if self.camera:
            telemetry.extra["picture"] = np.zeros((len(self.wished), *self.camera.shape), np.uint8)
        return telemetry

    def sample_observation(self) -> Observation:
        """One of the right shape, with no meaning. It changes no term's memory, and builds the map's tables."""
        return self.observe(self._blank_telemetry(), ~self._all_cars)

    def steering_column(self) -> int | None:
        """Where the previous steering stands among the observed numbers, counted from their end."""
        cars, later_numbers = self.cars(self._blank_telemetry()), 0
        for part in reversed(self._numbers):
            names = part.declared.columns
            if PREVIOUS_STEERING in names:
                return names.index(PREVIOUS_STEERING) - len(names) - later_numbers
            later_numbers += len(names) or part(cars, ~self._all_cars).shape[1]
        return None
