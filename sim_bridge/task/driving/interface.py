"""How a driver meets the car: what it sees, how often it acts, and what its actions mean."""

from dataclasses import dataclass, fields
from typing import Literal

from sim_bridge.errors import require, unknown
from sim_bridge.plugins import is_plugin
from sim_bridge.scr.camera import LARGEST_PICTURE, SMALLEST_PICTURE, CarCamera
from sim_bridge.task.observations.table import OBSERVATION_TERMS
from sim_bridge.task.terms.declared import declaration_of

# The car as gym_torcs gives it.
NO_AIDS = {
    "gearbox": "speed",
    "clutch": False,
    "brake_slip": 0,
    "traction_slip": 0,
    "steering_fade": 0,
    "crawl_speed": 0,
}
_RIGHT = (0.5, 1.0, 1.7, 2.5, 4.0, 7.0, 12.0, 19.0, 45.0)
NARROW_ANGLES = (*(-angle for angle in reversed(_RIGHT)), 0.0, *_RIGHT)  # gym_torcs's
CAMERA_LIMITS = {
    "camera_size": (SMALLEST_PICTURE, LARGEST_PICTURE),
    "camera_height": (0, 100),
    "camera_pitch": (-45, 85),
    "camera_angle": (10, 140),
    "camera_range": (20, 5000),
}


def observation_name(given: str) -> str:
    """A built-in term may be given in any letter case."""
    if is_plugin(given):
        return given
    if given.lower() not in OBSERVATION_TERMS:
        raise unknown("observation term", given.lower(), OBSERVATION_TERMS, "Your own is MODULE:NAME.")
    return given.lower()


@dataclass(frozen=True)
class Interface:
    observation: tuple[str, ...] = ("classic",)
    """In order, of: classic motion instruments ranges jitter lookahead terrain limits course conditions surface plan
    planned_speed opponents traffic threat tailgating attention topdown camera MODULE:NAME."""
    angles: tuple[float, ...] = NARROW_ANGLES
    """Directions of the 19 range finders, in degrees clockwise from straight ahead."""
    control_period: float = 0.1
    """Simulated seconds for which an action is held."""
    actions: Literal["pedal", "throttle", "throttle-brake", "discrete"] = "pedal"
    """Steering and: one pedal for both throttle and brake; throttle; throttle and brake; or a grid of 21 pairs."""
    gearbox: Literal["revs", "speed"] = "revs"
    """Shift at the rev limit, or at gym_torcs's fixed speeds."""
    shift_slip: float = 0.11
    """Wheelspin up to which the gearbox still shifts up at the rev limit. A very powerful car wants more."""
    clutch: bool = True
    """Slip the clutch to hold the engine at peak torque, from the start and through shifts."""
    brake_slip: float = 0.3
    """Wheel slip at which the brake is eased (ABS); 0 is off."""
    traction_slip: float = 0.3
    """Wheel slip at which the throttle is eased; 0 is off."""
    steering_fade: float = 70.0
    """Speed in km/h above which steering is scaled down; 0 is off."""
    crawl_speed: float = 20.0
    """Speed in km/h below which the throttle is forced, so that no driver parks; 0 is off."""
    planned_grip: float = 1.3
    """The tyres' friction that `plan` and `overspeed` count on. Less leaves more in hand."""
    planned_downforce: float = 0.85
    """The downforce that they count on, as a share of the car's weight at 180 km/h."""
    planned_power: float = 300.0
    """The power that `planned_speed` and `relative_pace` count on, in watts per kilogram."""
    camera_size: int = CarCamera.size
    """Pixels each way of the car's camera, from 12 to 256."""
    camera_grey: bool = CarCamera.grey
    """One channel of brightness, in place of red, green and blue."""
    camera_height: float = CarCamera.height
    """Metres from the bonnet up to the camera."""
    camera_pitch: float = CarCamera.pitch
    """Degrees by which the camera looks down."""
    camera_angle: float = CarCamera.angle
    """Degrees that the picture spans each way."""
    camera_range: float = CarCamera.range
    """Metres up to which the scene is drawn. Less is quicker."""

    def __post_init__(self) -> None:
        parts = tuple(map(observation_name, self.observation))
        object.__setattr__(self, "observation", parts)
        require(0 < len(parts) == len(set(parts)), "observation", parts, "one or more parts, each named once")
        pictures = [name for name in parts if not is_plugin(name) and declaration_of(OBSERVATION_TERMS[name]).picture]
        require(len(pictures) <= 1, "observation", parts, "limited to one picture")
        fitting = len(self.angles) == 19 and all(abs(angle) <= 90 for angle in self.angles)
        require(fitting, "angles", self.angles, "19 numbers from -90 to 90")
        require(0.02 <= self.control_period <= 1, "control_period", self.control_period, "from 0.02 to 1 second")
        require(0.02 <= self.shift_slip <= 0.5, "shift_slip", self.shift_slip, "from 0.02 to 0.5")
        require(0.1 <= self.planned_grip <= 5, "planned_grip", self.planned_grip, "from 0.1 to 5")
        require(0 <= self.planned_downforce <= 10, "planned_downforce", self.planned_downforce, "from 0 to 10")
        require(10 <= self.planned_power <= 10_000, "planned_power", self.planned_power, "from 10 to 10,000")
        for name in ("brake_slip", "traction_slip", "steering_fade", "crawl_speed"):
            require(0 <= getattr(self, name) < 1000, name, getattr(self, name), "from 0 to 1000")
        for name, (low, high) in CAMERA_LIMITS.items():
            require(low <= getattr(self, name) <= high, name, getattr(self, name), f"from {low} to {high}")

    @property
    def camera(self) -> CarCamera:
        return CarCamera(*(getattr(self, f"camera_{setting.name}") for setting in fields(CarCamera)))

    @property
    def needs_map(self) -> bool:
        """Whether it may. A user's own term counts, because only importing it would tell; Cockpit.needs is exact."""
        return any(
            is_plugin(name) or "map" in declaration_of(OBSERVATION_TERMS[name]).needs for name in self.observation
        )
