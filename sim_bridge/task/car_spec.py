"""What the gearbox and the aids need to know about a car."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CarSpec:
    """The defaults are those of car1-trb1, which every SCR server gives its clients."""

    ratios: tuple[float, ...] = (13.5, 8.55, 6.3, 4.95, 4.05, 3.465)  # engine turns per wheel turn, from first gear
    rev_limit: float = 958.395  # rad/s
    peak_torque_revs: float = 837.758  # rad/s
    free_acceleration: float = 2415.0  # rad/s², of the engine alone at peak torque
    wheel_radii: tuple[float, ...] = (0.3306, 0.3276)  # m, front and rear
    driven: str = "R"  # the driven wheels: R(ear), F(ront) or 4
