"""Saved drivers as opponents in a batch."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.protocol import Reply
from sim_bridge.road.native_atlas import quickest_atlas
from sim_bridge.road.track_map import TrackMap
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface


@runtime_checkable
class Rival(Protocol):
    """racer.Driver is one."""

    @property
    def name(self) -> str: ...
    @property
    def interface(self) -> Interface: ...
    @property
    def car(self) -> str: ...
    def new_agent(self) -> Any:
        """An object with a memory of its own, whose act(observations, starts) gives a batch of actions."""


def rivals_in(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[int, Rival]]:
    """An environment's settings with names in place of the saved drivers in `opponents`, and those by their index."""
    given = settings.get("opponents", ())
    opponents = list(given) if isinstance(given, list | tuple) else [given]
    rivals = {index: opponent for index, opponent in enumerate(opponents) if isinstance(opponent, Rival)}
    if not rivals:
        return settings, {}
    names = [rivals[index].name if index in rivals else opponent for index, opponent in enumerate(opponents)]
    transport = "batch" if settings.get("transport", "auto") == "auto" else settings["transport"]
    return settings | {"opponents": names, "transport": transport}, rivals


class RivalCars:
    """One rival's car in each of several races. It has no recovery: after a crash it is an obstacle."""

    def __init__(self, rival: Rival, car: CarSpec, track: TrackMap, races: int) -> None:
        self._agent = rival.new_agent()
        self._cockpit = Cockpit(rival.interface, car, quickest_atlas([track] * races), races)
        self.needs = self._cockpit.needs
        self._starting = np.ones(races, bool)

    def restart(self, races: Array) -> None:
        self._starting |= races

    def wishes(self, latest: Reply, driving: Array) -> Array:
        """Steering, throttle and brake for the coming control period."""
        cockpit, telemetry = self._cockpit, latest.telemetry
        held, starts = cockpit.wished, self._starting & driving
        cockpit.advance_period(driving, latest.periods["angle_rate"])
        cockpit.reset(starts, telemetry)
        cockpit.command(self._agent.act(cockpit.observe(telemetry, driving), starts))
        cockpit.wished[~driving] = held[~driving]
        self._starting &= ~driving
        return cockpit.wished
