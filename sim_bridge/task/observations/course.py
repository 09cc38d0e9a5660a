"""The observation term `course`: how much room would be left, if the car kept its speed and its rate of turn."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.atlas import AIM_TIMES, SLOWEST_AIM, centre_table, corridor_table
from sim_bridge.task.terms.cars import Cars
from sim_bridge.task.terms.columns import sides_swapped
from sim_bridge.task.terms.declared import term

COURSE_TIMES = slice(1, 4)  # of AIM_TIMES
COURSE_SECONDS = np.array(AIM_TIMES[COURSE_TIMES])[:, None]


@term(
    needs=["map"],
    columns=sides_swapped(*(f"{side}_in_{time}s" for side in ("left", "right") for time in COURSE_SECONDS.flat)),
)
def observe_course(cars: Cars) -> Array:
    """Near 0 with room to spare, 1 where the lap would be void, and up to 2 beyond that."""
    state, atlas = cars.telemetry, cars.atlas
    speed = np.maximum(state.speed_x / 3.6, SLOWEST_AIM)
    x, y, yaw = atlas.pose(state)
    yaw_rate = cars.road("curvature") * state.speed_x / 3.6 - cars.angle_rate
    chord = yaw + np.arctan2(state.speed_y / 3.6, speed) + yaw_rate * COURSE_SECONDS / 2
    x, y = x + speed * COURSE_SECONDS * np.cos(chord), y + speed * COURSE_SECONDS * np.sin(chord)

    centre_x, centre_y, heading, _ = atlas.ahead(centre_table, state)[COURSE_TIMES].transpose(2, 0, 1)
    leftward = (y - centre_y) * np.cos(heading) - (x - centre_x) * np.sin(heading)
    left_wall, right_wall, left_corner, right_corner, _ = atlas.ahead(corridor_table, state)[COURSE_TIMES].T
    left, right = np.minimum(left_wall, left_corner) - leftward.T, np.minimum(right_wall, right_corner) + leftward.T
    return 1 - np.tanh(np.concatenate([left, right], 1) / 3)
