"""Between the values of many cars and those of one, in Gymnasium's formats."""

from typing import Any

import numpy as np

from sim_bridge.arrays import Array

Info = dict[str, Any]


def with_masks(info: Info, cars: Array) -> Info:
    """Gymnasium puts `_name` beside each `name`, to mark the cars that have it."""
    return info | {f"_{name}": cars.copy() for name in info}


def of_car(values: Any, car: int) -> Any:
    """One car's part of an observation, an info or a reward."""
    if isinstance(values, dict):
        return {name: of_car(part, car) for name, part in values.items() if not name.startswith("_")}
    value = values[car]
    return value.item() if isinstance(value, np.generic) else value


def per_car_infos(info: Info) -> list[Info]:
    """`of_car` for every car of a flat info, several times faster."""
    columns = {name: values.tolist() for name, values in info.items() if not name.startswith("_")}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def final_entries(observation: Any, info: Info, ended: Array) -> Info:
    """What same-step autoreset adds to the info: the last observation and info of the episodes that have ended."""
    observations = np.full(len(ended), None, object)
    for car in np.flatnonzero(ended).tolist():
        observations[car] = of_car(observation, car)
    return with_masks({"final_obs": observations, "final_info": with_masks(info, ended)}, ended)
