"""Gives each driver one colour, for every table, chart, map and film."""

import colorsys
from collections.abc import Iterable, Mapping
from itertools import count

from racer.records.record import Record

# Each shows on white and on near black. No red is among the first, since incidents are red.
PALETTE = "#2f7de1 #f08a00 #22a559 #b05ce6 #14b1c4 #e6539c #a8a012 #a9714b #7f8ea3 #6a5ff0 #79c23a #d9534a".split()
GOLDEN_TURN = 0.381966  # of the colour wheel; its multiples stay far apart


def colour_of(index: int) -> str:
    if index < len(PALETTE):
        return PALETTE[index]
    channels = colorsys.hls_to_rgb(index * GOLDEN_TURN % 1, (0.38, 0.62)[index % 2], 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def colours_of(names: Iterable[str], chosen: Mapping[str, str] | None = None) -> dict[str, str]:
    """In the order in which the names first come. Those that have `chosen` one keep it."""
    chosen = chosen or {}
    free = (colour for colour in map(colour_of, count()) if colour not in chosen.values())
    return {name: chosen.get(name) or next(free) for name in dict.fromkeys(names)}


def colours_in(record: Record, others: Iterable[str] = ()) -> dict[str, str]:
    """Of a race's cars, and then of other drivers on the same page."""
    return colours_of([*record.names, *others], {car.name: car.colour for car in record.cars if car.colour})
