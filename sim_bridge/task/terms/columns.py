"""The names of an observation term's numbers, and what becomes of each if left and right are swapped."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sim_bridge.errors import RacerError, require

PREVIOUS_STEERING = "previous_steering"  # the column that holds `cars.steering` as it is


class MirroredColumn(NamedTuple):
    source: int  # the column that it comes from
    sign: int


def unchanged(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def negated(*names: str) -> dict[str, str]:
    return {name: f"-{name}" for name in names}


def sides_swapped(*names: str) -> dict[str, str]:
    """Each column with `left` in its name trades places with its twin on the `right`."""
    return {name: name.replace("left", "right") if "left" in name else name.replace("right", "left") for name in names}


def order_reversed(*names: str) -> dict[str, str]:
    """For a row of columns that runs from one side to the other."""
    return dict(zip(names, reversed(names), strict=True))


def column_names(columns: Iterable[str]) -> tuple[str, ...]:
    require(isinstance(columns, Iterable), "columns", columns, "a list of names, or a dict of their mirror images")
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    are_names = all(isinstance(name, str) and name and not name.startswith("-") for name in names)
    require(are_names and len(set(names)) == len(names), "columns", names, "names, each given once and without a minus")
    return names


def mirror_of_columns(images: Mapping[str, str]) -> tuple[MirroredColumn, ...]:
    """From each column's name to that of the column which takes its place, with a minus if it changes sign."""
    names, mirror = list(images), []
    for name, image in images.items():
        source = str(image).removeprefix("-")
        require(
            source in images, f"The mirror image of the column {name}", image, "NAME or -NAME of one of the columns"
        )
        way_back = name if source == image else f"-{name}"
        if images[source] != way_back:
            raise RacerError(
                f"The mirror image of the column {name} is {image!r}, so that of {source} must be {way_back!r}, "
                f"but it is {images[source]!r}."
            )
        mirror.append(MirroredColumn(names.index(source), 1 if source == image else -1))
    return tuple(mirror)
