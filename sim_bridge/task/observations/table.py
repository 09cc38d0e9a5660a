"""The built-in observation terms. Each gives a row of numbers per car, scaled to about -2 to 2, or a picture."""

from collections.abc import Callable

from sim_bridge.arrays import Array
from sim_bridge.task.observations.course import observe_course
from sim_bridge.task.observations.plan import observe_plan, observe_planned_speed
from sim_bridge.task.observations.road_ahead import (
    observe_conditions,
    observe_limits,
    observe_lookahead,
    observe_terrain,
    observe_topdown,
)
from sim_bridge.task.observations.sensors import (
    observe_camera,
    observe_classic,
    observe_instruments,
    observe_jitter,
    observe_motion,
    observe_opponents,
    observe_ranges,
)
from sim_bridge.task.observations.surface import observe_surface
from sim_bridge.task.observations.tailgating import observe_tailgating
from sim_bridge.task.observations.threat import observe_threat
from sim_bridge.task.observations.traffic import observe_attention, observe_traffic

OBSERVATION_TERMS: dict[str, Callable[..., Array]] = {
    "classic": observe_classic,
    "motion": observe_motion,
    "instruments": observe_instruments,
    "ranges": observe_ranges,
    "jitter": observe_jitter,
    "lookahead": observe_lookahead,
    "terrain": observe_terrain,
    "limits": observe_limits,
    "course": observe_course,
    "conditions": observe_conditions,
    "surface": observe_surface,
    "plan": observe_plan,
    "planned_speed": observe_planned_speed,
    "opponents": observe_opponents,
    "traffic": observe_traffic,
    "threat": observe_threat,
    "tailgating": observe_tailgating,
    "attention": observe_attention,
    "topdown": observe_topdown,
    "camera": observe_camera,
}
