"""A car as its TORCS defines it: its own file merged with its category's, in the terms of 1.3.7's physics."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from xml.etree.ElementTree import Element, SubElement

from sim_bridge.errors import RacerError
from sim_bridge.torcs import cars_134
from sim_bridge.torcs.cars_134 import Setting
from sim_bridge.torcs.catalog import car_folder
from sim_bridge.torcs.install import OLDER, Installation
from sim_bridge.torcs.own_torcs import definition_in
from sim_bridge.torcs.params import parameter, read_params, section, sections, value
from sim_bridge.torcs.proofread import check_forms
from sim_bridge.torcs.units import factor, in_si, number

Place = tuple[str, ...]  # the names of the sections, then the parameter's


@dataclass(frozen=True)
class Range:
    """In SI units."""

    stock: float
    low: float
    high: float

    def nearest(self, wanted: float) -> float:
        return min(max(wanted, self.low), self.high)


def parameters(parent: Element, path: Place = ()) -> Iterator[tuple[Place, Element]]:
    for item in parent:
        place = (*path, item.attrib["name"])
        yield from parameters(item, place) if item.tag == "section" else [(place, item)]


def range_of(item: Element) -> Range:
    stock = in_si(item)
    return Range(stock, min(in_si(item, "min"), stock), max(in_si(item, "max"), stock))


def words_of(item: Element) -> list[str]:
    """The allowed ones, the stock one first."""
    return [item.attrib["val"], *filter(None, item.get("in", "").split(","))]


def _write_number(item: Element, attribute: str, si: float) -> None:
    item.set(attribute, f"{si / factor(item.get('unit', '')):.9g}")


def _narrow(item: Element, wider: Element) -> None:
    """TORCS holds a car's value and limits within its category's."""
    if item.tag == "attstr":
        allowed = words_of(wider)
        item.set("in", ",".join(word for word in words_of(item)[1:] if word in allowed[1:]))
        item.set("val", item.attrib["val"] if item.attrib["val"] in allowed else allowed[0])
        return
    own, outer = range_of(item), range_of(wider)
    high = min(own.high, outer.high)
    both = Range(own.stock, min(max(own.low, outer.low), high), high)
    for attribute, before, after in (
        ("min", own.low, both.low),
        ("max", own.high, both.high),
        ("val", own.stock, both.nearest(own.stock)),
    ):
        if after != before or attribute != "val":
            _write_number(item, attribute, after)


def _merge(category: Element, car: Element) -> None:
    for item in car:
        name = item.attrib["name"]
        if item.tag == "section":
            _merge(section(category, name), item)
            continue
        if (wider := parameter(category, name)) is not None:
            category.remove(wider)
            if wider.tag == item.tag:
                _narrow(item, wider)
        category.append(item)


def _apply(setting: Setting, parent: Element) -> None:
    item = parameter(parent, setting.name)
    if item is None and setting.stock is None:
        return
    if item is None:
        item = SubElement(parent, "attnum", name=setting.name, val="0")
    if item.tag == "attstr":
        item.attrib |= {"val": str(setting.stock or item.attrib["val"]), "in": ",".join(map(str, setting.limits or ()))}
        return
    before, unit = range_of(item), factor(setting.unit)
    low, high = (float(limit) * unit for limit in setting.limits) if setting.limits else (before.low, before.high)
    if setting.stock is not None:
        item.attrib |= {"val": str(setting.stock), "unit": setting.unit}
    _write_number(item, "min", low)
    _write_number(item, "max", high)


def _sections_of(root: Element, setting: Setting) -> list[Element]:
    """Only those that the car has: a seventh gear must not appear."""
    found = []
    for *path, name in (place.split("/") for place in setting.sections):
        if any(child.get("name") == name for child in sections(root, *path)):
            found.append(reduce(section, (*path, name), root))
    return found


def _give_1_3_4_data(root: Element, car: str) -> None:
    for settings in (settings for cars, settings in cars_134.CHANGES if car in cars):
        for parent in sections(root):
            parent[:] = [item for item in parent if item.get("name") not in cars_134.UNSTATED]
        for setting in settings:
            for parent in _sections_of(root, setting):
                _apply(setting, parent)


def _imitate_1_3_4_code(root: Element) -> None:
    for setting in (*cars_134.DEFAULTS, *cars_134.BUILT_IN):
        for parent in _sections_of(root, setting):
            if setting in cars_134.BUILT_IN or parameter(parent, setting.name) is None:
                _apply(setting, parent)
    for parent in sections(root):
        if value(parent, "type") == "VISCOUS COUPLER":
            least, most = number(parent, "min torque bias", 0.05), number(parent, "max torque bias", 0.8)
            _apply(Setting((), "max torque bias", "", least + (most - least) * cars_134.COUPLER_OVERSHOOT), parent)


def car_definition(torcs: Installation, car: str) -> Element:
    file = definition_in(car_folder(torcs, car))
    own = check_forms(read_params(file), str(file))
    wanted = value(section(own, "Car"), "category")
    categories = [found for found in torcs.contents.category_files() if found.stem.lower() == wanted.lower()]
    if not categories:
        raise RacerError(f"{file} names the category {wanted!r}, which {torcs} lacks. Add its file, or name another.")
    root = check_forms(read_params(categories[0]), str(categories[0]))
    _merge(root, own)
    root.set("name", own.get("name", car))
    if torcs.version == OLDER:
        if not torcs.folder:
            _give_1_3_4_data(root, car)
        _imitate_1_3_4_code(root)
    return root
