"""A race as most people's drivers expect it: sensors by their SCR names, and the client object of snakeoil."""

from collections.abc import Callable, Iterator, MutableMapping
from functools import cached_property
from typing import Any

import numpy as np

from sim_bridge.notices import warn_once
from sim_bridge.scr.server_codec import SENT
from sim_bridge.scr.telemetry import FIELDS, Telemetry

_SENT_FIELDS = [vars(Telemetry)[name] for name in SENT]
_BY_ANY_NAME = {name: field for field in FIELDS for name in (field.name, field.scr_name)}
_BY_LOOSE_NAME = {name.lower().replace("_", ""): field for name, field in _BY_ANY_NAME.items()}
GEARS = range(-1, 7)
LIMITS = {"steer": (-1, 1), "accel": (0, 1), "brake": (0, 1), "clutch": (0, 1)}
WIDEST_FOCUS = 180  # degrees
DECIMALS = 3  # of the controls that snakeoil sends


def readings_of(state: Telemetry) -> dict[str, Any]:
    """Floats and lists by their SCR names, in the server's order. What the server did not send is left out."""
    row = state.data.tolist()
    readings = {field.scr_name: row[field.columns] for field in _SENT_FIELDS if row[field.start] == row[field.start]}
    return readings | {name: np.asarray(value).tolist() for name, value in state.extra.items()}


class ServerState:
    def __init__(self) -> None:
        self.d: dict[str, Any] = {}


class DriverAction:
    """The controls stay as they are from tick to tick."""

    def __init__(self) -> None:
        self.d: dict[str, Any] = {"accel": 0.2, "brake": 0, "clutch": 0, "gear": 1, "steer": 0, "meta": 0}
        self.d["focus"] = [-90, -45, 0, 45, 90]

    def clip_to_limits(self) -> None:
        """In place, so that `accel += 0.01` does not wind up. A gear that does not exist is neutral."""
        controls = self.d
        for name, (low, high) in LIMITS.items():
            if name in controls:
                controls[name] = min(max(controls[name], low), high)
        if controls.get("gear", 1) not in GEARS:
            controls["gear"] = 0
        if controls.get("meta") != 1:
            controls["meta"] = 0
        focus = controls.get("focus")
        if not isinstance(focus, list) or max(map(abs, focus), default=0) > WIDEST_FOCUS:
            controls["focus"] = 0


class Client:
    """What a snakeoil function takes. It is one object for the whole race, and drivers keep their memory on it."""

    trackname, stage, debug, vision = "unknown", 3, False, False  # snakeoil's defaults; stage 3 is "unknown"
    host, port, sid = "localhost", 3001, "SCR"
    maxSteps, maxEpisodes = 100_000, 1

    def __init__(self, action: Any) -> None:
        self.S, self.R = ServerState(), action

    def shutdown(self) -> None:
        self.R.d["meta"] = 1


class Sensors(Telemetry, MutableMapping[str, Any]):
    """A Telemetry that also answers to SCR's names, as keys and as attributes, with floats and lists.

    A function that turns out to take a snakeoil client finds `S` and `R` here, on its first tick."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, state: Telemetry, client: Callable[[Telemetry], Client] | None = None) -> None:
        super().__init__(state.data.copy(), dict(state.extra))
        self._client = client

    @cached_property
    def _readings(self) -> dict[str, Any]:
        return readings_of(self)

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"A Telemetry is read by name, such as state['trackPos'], and not by {name!r}")
        if name in self._readings:
            return self._readings[name]
        field = _BY_ANY_NAME.get(name)
        if field is None or np.isnan(self.data[field.start]):
            raise KeyError(name)
        return self.data[field.columns].tolist()

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            if name not in _BY_ANY_NAME and (meant := _BY_LOOSE_NAME.get(name.lower().replace("_", ""))):
                raise KeyError(f"{name}; the sensor is spelt {meant.scr_name}") from None
            if name not in _BY_ANY_NAME:
                warn_once(f"A pilot asks for the sensor {name!r}, which the server does not send. It gets its default.")
            return default

    def __setitem__(self, name: str, value: Any) -> None:
        self._readings[name] = value

    def __delitem__(self, name: str) -> None:
        del self._readings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readings)

    def __len__(self) -> int:
        return len(self._readings)

    def __getattr__(self, name: str) -> Any:
        if name in ("S", "R") and self._client:
            return getattr(self._client(self), name)
        if name in _BY_ANY_NAME:
            return self.data[_BY_ANY_NAME[name].columns].tolist()
        if name in vars(self).get("extra", ()):
            return self[name]
        raise AttributeError(f"'Telemetry' object has no attribute {name!r}", name=name, obj=self)

    def __reduce__(self) -> Any:
        return Sensors, (Telemetry(self.data, self.extra),)

    def copy(self) -> "Sensors":
        return Sensors(self)

    def notes(self) -> dict[str, Any]:
        """The attributes that the driver has put on it."""
        return {
            name: value for name, value in vars(self).items() if name not in ("data", "extra", "_client", "_readings")
        }
