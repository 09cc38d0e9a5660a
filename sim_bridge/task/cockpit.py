"""The one place where telemetry becomes observations and actions become controls, in training and in races."""

from collections.abc import Sequence

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.scr.telemetry import CAMERA_SIZE, Telemetry
from sim_bridge.task.actions import wishes
from sim_bridge.task.aids import Aids
from sim_bridge.task.car import CarSpec
from sim_bridge.task.geometry import Atlas
from sim_bridge.task.interface import Interface
from sim_bridge.task.track_map import TrackMap

OBSERVATION_LIMIT = 10.0
Observation = Array | dict[str, Array]


def classic_numbers(telemetry: Telemetry) -> Array:
    """The 29 numbers of the DDPG forks of gym_torcs, in their order and scaling."""
    speeds = [telemetry.speed_x / 300, telemetry.speed_y / 300, telemetry.speed_z / 300]
    return np.column_stack(
        [
            telemetry.angle / np.pi,
            telemetry.ranges / 200,
            telemetry.track_pos,
            *speeds,
            telemetry.wheel_spin / 100,
            telemetry.rpm / 10000,
        ]
    )


class Cockpit:
    def __init__(self, interface: Interface, car: CarSpec, maps: Sequence[TrackMap], cars: int) -> None:
        self.interface = interface
        self._aids = Aids(interface, car, cars)
        self._atlas = Atlas(maps) if interface.needs_map else None
        self._radii = np.repeat(car.wheel_radii, 2)
        self.wished = np.zeros((cars, 3))
        self.manual_gear: Array | None = None  # overrides the gearbox
        self._held = np.zeros(cars)
        self._previous_angle = np.zeros(cars)
        self._angle_rate = np.zeros(cars)

    def reset(self, cars: Array, telemetry: Telemetry) -> None:
        self.wished[cars] = self._angle_rate[cars] = 0
        self._previous_angle[cars] = telemetry.angle[cars]

    def command(self, actions: Array) -> None:
        self.wished = wishes(self.interface.actions, actions)
        self._held[:] = 0

    def controls(self, telemetry: Telemetry) -> Array:
        return self._aids.controls(telemetry, self.wished, self.manual_gear)

    def advance(self, cars: Array, telemetry: Telemetry) -> Array:
        """Notes a tick of these cars, and returns those that still hold their action. Ticks vary in
        length, so an action ends on the tick nearest to the control period."""
        tick, angle = telemetry.tick, telemetry.angle
        np.divide(angle - self._previous_angle, tick, out=self._angle_rate, where=cars)
        self._previous_angle[:] = angle
        self._held += tick * cars
        return cars & (self._held + tick / 2 < self.interface.control_period)

    def advanced_elsewhere(self, cars: Array, angle_rate: Array) -> None:
        """In place of `advance`, where the batch has driven the whole control period."""
        np.copyto(self._angle_rate, angle_rate, where=cars)

    def _motion(self, telemetry: Telemetry) -> Array:
        speed = telemetry.speed_x[:, None] / 3.6
        slip = (telemetry.wheel_spin * self._radii - speed) / np.maximum(speed, 10)
        return np.column_stack(
            [
                3 * telemetry.angle,
                1.5 * telemetry.track_pos,
                (telemetry.speed_x - 150) / 50,
                np.arcsinh(telemetry.speed_y / 12),
                telemetry.speed_z / 20,
                np.arcsinh(2 * self._angle_rate),
                np.tanh(4 * slip),
                np.nan_to_num(np.tanh(8 * (telemetry.z - 0.3))),
                self.wished[:, 0],
                self.wished[:, 1] - self.wished[:, 2],
            ]
        )

    def _part(self, name: str, telemetry: Telemetry) -> Array:
        if name == "classic":
            return classic_numbers(telemetry)
        if name == "motion":
            return self._motion(telemetry)
        if name == "ranges":
            return np.log(np.maximum(telemetry.ranges, 1) / 30)
        if name == "opponents":
            return np.nan_to_num(telemetry.opponents / 200, nan=1)
        if name == "camera":
            if "img" not in telemetry.extra:
                raise RacerError(
                    "This driver sees through the camera, but the server sends no picture. Start vtorcs with -vision."
                )
            rows_from_the_bottom = np.reshape(telemetry.extra["img"], (-1, CAMERA_SIZE, CAMERA_SIZE, 3))
            return rows_from_the_bottom[:, ::-1].astype(np.uint8)
        return getattr(self._atlas, name)(telemetry)

    def steering_column(self) -> int | None:
        """Where the previous steering stands among the observed numbers, counted from their end."""
        names = [name for name in self.interface.observation if name not in ("topdown", "camera")]
        if "motion" not in names:
            return None
        blank = Telemetry.blank(len(self.wished))
        later = sum(self._part(name, blank).shape[1] for name in names[names.index("motion") + 1 :])
        return -later - 2  # motion ends with the steering and the pedal

    def observe(self, telemetry: Telemetry) -> Observation:
        """A row of numbers per car or, with a picture among the parts, a dict of `image` and `state`."""
        parts = [self._part(name, telemetry) for name in self.interface.observation]
        images = [part for part in parts if part.ndim > 2]
        numbers = [part for part in parts if part.ndim == 2]
        if not numbers:
            return {"image": images[0]}
        state = np.clip(np.concatenate(numbers, 1), -OBSERVATION_LIMIT, OBSERVATION_LIMIT).astype(np.float32)
        return {"image": images[0], "state": state} if images else state
