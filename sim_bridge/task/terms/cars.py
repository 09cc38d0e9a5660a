"""What an observation term receives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.speed_limits import Planner
from sim_bridge.scr.camera import VTORCS_CAMERA, CarCamera, from_img_field
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.terms.tracker import NearbyCars


@dataclass
class Cars:
    """Many cars at one moment. Every array has a row per car."""

    telemetry: Telemetry
    steering: Array  # these three are the latest action, before the aids; 0 at the start of an episode
    throttle: Array
    brake: Array
    angle_rate: Array  # rad/s, of telemetry.angle in the latest tick
    spec: CarSpec
    planner: Planner
    maps: Atlas | None
    ask_tracker: Callable[[Atlas], NearbyCars]
    camera: CarCamera

    @property
    def atlas(self) -> Atlas:
        if self.maps is None:
            raise RacerError('There is no map. A term that reads it must say so: @sim_bridge.term(needs=["map"]).')
        return self.maps

    def road(self, feature: str, ahead: float | Array = 0.0) -> Array:
        """A feature of the map, such as curvature or width, so many metres ahead of each car."""
        return self.atlas.road(feature, self.telemetry.from_start + ahead)

    @property
    def nearby(self) -> NearbyCars:
        """The nearest other cars, followed on the map from the opponent sensors. Its arrays are other cars x cars."""
        return self.ask_tracker(self.atlas)

    @property
    def picture(self) -> Array:
        """What the car's camera sees, as cars x height x width x channels."""
        extra = self.telemetry.extra
        if "picture" in extra:
            return np.array(extra["picture"]).reshape(-1, *self.camera.shape)
        if self.camera != VTORCS_CAMERA:
            raise RacerError(
                "Only the local engine can draw for this driver's camera, so it cannot use another server."
            )
        if "img" not in extra:
            raise RacerError(
                "This driver sees through the camera, but the server sends no picture. Start vtorcs with -vision."
            )
        return from_img_field(extra["img"])
