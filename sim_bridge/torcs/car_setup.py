"""A user's car set-up, fitted to what the car allows."""

import math
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_of
from sim_bridge.torcs.car_file import Place, Range, car_definition, parameters, range_of, words_of
from sim_bridge.torcs.install import Installation
from sim_bridge.torcs.params import new_params, parse_params, read_params, to_text, update
from sim_bridge.torcs.performance import peak_watts, stock_numbers
from sim_bridge.torcs.proofread import NUMBER, TEXT, UNREAD, Schema, proofread, spelt_as
from sim_bridge.torcs.units import factor, in_si

LITRES_PER_JOULE, DEFAULT_FUEL_FACTOR = 1e-7, 0.0622  # as in TORCS's engine model
LABEL = "The car set-up"
# These name files to load, and change nothing in the physics. They never reach TORCS.
LOOKS = ("Graphic Objects", "Sound")
# The physics reads these too, by the last word of their section, although few cars state them.
OPTIONAL = {
    "Wheel": ("mass", "pressure", "load factor min", "load factor max", "operating load", "camber", "toe"),
    "Suspension": ("fast bump threshold", "fast rebound threshold", "packers", "bellcrank"),
    "Axle": ("suspension course", "spring", "bellcrank", "slow bump", "slow rebound", "fast bump", "fast rebound"),
    "Differential": ("locking input torque", "locking brake input torque", "viscosity factor", "max slip bias"),
    "Engine": ("brake coefficient", "fuel cons factor"),
}


@cache
def _schema(data: Path) -> Schema:
    """Every name that an installed car or category uses."""
    schema: dict[str, Any] = {}
    for file in [*data.glob("categories/*.xml"), *data.glob("cars/*/*.xml")]:
        for (*path, name), item in parameters(read_params(file)):
            parent = schema
            for part in path:
                parent = parent.setdefault(part, {})
            parent[name] = NUMBER if item.tag == "attnum" else TEXT
    for name, parent in schema.items():
        parent |= dict.fromkeys(OPTIONAL.get(name.split()[-1], ()), NUMBER)
    return schema | dict.fromkeys(LOOKS, UNREAD)


def _limits(torcs: Installation, car: str) -> dict[Place, Range | list[str]]:
    """A list holds the allowed words, the stock one first."""
    items = parameters(car_definition(torcs, car))
    return {place: range_of(item) if item.tag == "attnum" else words_of(item) for place, item in items}


def _clamp(item: Element, limit: Range | list[str]) -> str | None:
    """Moves a value to the nearest allowed one, and says so if it had to."""
    written, unit = item.attrib["val"], item.get("unit", "")
    if isinstance(limit, list):
        item.set("val", (word := spelt_as(written, limit)) or limit[0])
        return None if word else f"from {written!r} to {limit[0]!r}"
    if item.tag != "attnum" or math.isclose(allowed := limit.nearest(in_si(item)), in_si(item), rel_tol=1e-5):
        return None
    item.set("val", f"{allowed / factor(unit):.9g}")
    return f"from {written} to {allowed / factor(unit):.6g} {unit}".strip()


def fuel_flow(car: str, torcs: Installation) -> float:
    """Litres a second at peak power, with the stock set-up."""
    numbers = stock_numbers(torcs, car)
    return peak_watts(numbers) * numbers.get(("Engine", "fuel cons factor"), DEFAULT_FUEL_FACTOR) * LITRES_PER_JOULE


def _check_fuel(fuel: float, car: str, torcs: Installation) -> None:
    limits = _limits(torcs, car)
    load, tank = limits["Car", "initial fuel"], limits["Car", "fuel tank"]
    assert isinstance(load, Range) and isinstance(tank, Range)
    most = min(load.high, tank.stock)
    if not load.low <= fuel <= most:
        raise RacerError(f"{fuel:g} litres of fuel are outside the limits of {car}: from {load.low:g} to {most:g}.")


def fitted_setup(text: str, car: str, fuel: float | None, torcs: Installation) -> str:
    """The file that TORCS gets. An empty text is the stock set-up."""
    root = new_params({})
    if text:
        root = proofread(parse_params(text.encode(errors="replace"), LABEL), _schema(torcs.data), LABEL)
        root[:] = [item for item in root if item.get("name") not in LOOKS]
        limits = _limits(torcs, car)
        changes = [(place, _clamp(item, limits[place])) for place, item in parameters(root) if place in limits]
        clamped = [f"{'/'.join(place)} {change}" for place, change in changes if change]
        warn_of(f"{LABEL} is clamped to the limits of {car}" + ("" if torcs.is_stock else f" in {torcs}"), clamped)
    if fuel is not None:
        _check_fuel(fuel, car, torcs)
        update(root, {"Car": {"initial fuel": fuel}})
    return to_text(root)
