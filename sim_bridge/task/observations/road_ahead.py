"""The observation terms that look the road up in the map. road/atlas.py works most of them out."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.atlas import AIM_TIMES, BANKING_PLACES, LIMIT_TIMES, SLOPE_STRETCHES, STRETCHES, VERGE_PLACES
from sim_bridge.road.speed_limits import USUAL_FRICTION
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import negated, sides_swapped, unchanged
from sim_bridge.task.terms.declared import term

SIDE_NAMES = ("left", "right")
GRIP_PLACES = np.array([[0.0], [60.0]])  # metres ahead


@term(
    needs=["map"],
    columns=negated(*(f"bend_to_{metres}m" for metres in STRETCHES[1:]))
    | negated(*(f"bearing_in_{seconds}s" for seconds in AIM_TIMES[1:])),
)
def observe_lookahead(cars: Cars) -> Array:
    return cars.atlas.lookahead(cars.telemetry)


@term(
    needs=["map"],
    columns=unchanged(*(f"slope_to_{metres}m" for metres in SLOPE_STRETCHES[1:]))
    | negated(*(f"banking_at_{metres}m" for metres in BANKING_PLACES))
    | sides_swapped(*(f"{kind}_{side}_at_{metres}m" for side in SIDE_NAMES for kind, metres in VERGE_PLACES)),
)
def observe_terrain(cars: Cars) -> Array:
    return cars.atlas.terrain(cars.telemetry)


@term(
    needs=["map"], columns=sides_swapped(*(f"{side}_in_{seconds}s" for seconds in LIMIT_TIMES for side in SIDE_NAMES))
)
def observe_limits(cars: Cars) -> Array:
    return cars.atlas.limits(cars.telemetry)


@term(needs=["map"], columns=unchanged("grip", "grip_ahead", "sketched", "width", "fuel"))
def observe_conditions(cars: Cars) -> Array:
    """What differs between tracks and races: the grip here and ahead, whether the map is only a sketch, which tells
    no grip, the road's width and the fuel."""
    friction, fuel = cars.road("friction", GRIP_PLACES), cars.telemetry.fuel / 50 - 1
    fuel[np.isnan(fuel)] = 0  # some servers send none
    grips = 6 * (friction - USUAL_FRICTION) * (friction > 0)
    return np.array([grips[0], grips[1], friction[0] == 0, (cars.road("width") - 13) / 3, fuel]).T


@term(needs=["map"], picture=True)
def observe_topdown(cars: Cars) -> Array:
    return cars.atlas.topdown(cars.telemetry)
