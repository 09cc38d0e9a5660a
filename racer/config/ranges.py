"""Lets a setting state its range where it is declared."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, get_type_hints

from sim_bridge.errors import require


@dataclass(frozen=True)
class Range:
    low: float
    high: float


Share = Annotated[float, Range(0, 1)]
StepSize = Annotated[float, Range(1e-9, 1)]
Weight = Annotated[float, Range(0, 1e6)]
Count = Annotated[int, Range(1, 1e6)]
Few = Annotated[int, Range(1, 64)]
Steps = Annotated[int, Range(0, 1e15)]


@cache
def _ranges(table: type) -> dict[str, Range]:
    marks = {
        name: getattr(hint, "__metadata__", ()) for name, hint in get_type_hints(table, include_extras=True).items()
    }
    return {name: mark for name in marks for mark in marks[name] if isinstance(mark, Range)}


class Table:
    """A dataclass of settings, whose ranges are checked. That of a tuple holds for each of its items."""

    prefix: ClassVar[str] = ""  # of its settings' names, as users write them

    def __post_init__(self) -> None:
        for name, allowed in _ranges(type(self)).items():  # type: ignore[arg-type]
            value = getattr(self, name)
            items = value if isinstance(value, tuple) else (value,)
            fits = all(allowed.low <= item <= allowed.high for item in items)
            require(fits, self.prefix + name, value, f"from {allowed.low:g} to {allowed.high:g}")
