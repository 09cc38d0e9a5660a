"""Builds a saved driver's pilot from the stages that its file lists: for races, opponents and exported files alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from racer.piloting.caution import CautionStage
from racer.piloting.locating import LocateStage, angles_for, straight_road
from racer.piloting.map_check import MapCheckStage
from racer.piloting.policy import PolicyStage
from racer.policies.protocol import Policy
from sim_bridge.pilots.backing_out import BackOutStage
from sim_bridge.pilots.recovery import RecoverStage
from sim_bridge.pilots.staged import Stage, StagedPilot
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.driving.server_check import ServerCheck

# In the order in which they act. A driver has the last, and a way out of trouble before it.
ALL_STAGES = ("locate", "caution", "recover", "back_out", "policy")
BY_SIGHT_STAGES = ("back_out", "policy")  # they read nothing but the car's own instruments
USUAL_STAGES = ("recover", "policy")
ANYWHERE_STAGES = ("locate", *USUAL_STAGES)
# Half widths that racecraft may go beyond its limit. The recovery would swerve back into the car that it is passing.
PASSING_ROOM = 0.6


@dataclass(frozen=True)
class Blueprint:
    """All that a pilot needs of a driver's file."""

    stages: tuple[str, ...]
    policy: Policy
    interface: Interface
    car: CarSpec
    track_limit: float
    specialists: Mapping[TrackMap, Policy] = field(default_factory=dict)  # by the very maps that the pilot is given


class LearnedPilot(StagedPilot):
    def __init__(
        self,
        blueprint: Blueprint,
        track: TrackMap | None,  # None where the pilot needs no map, or has to find it
        known: Sequence[TrackMap] | None = None,  # on another's server, the other tracks that it may turn out to run
        cars: int = 1,
        atlas_of: Callable[[Sequence[TrackMap]], Atlas] = Atlas,
    ) -> None:
        locating = "locate" in blueprint.stages and (track is None or known is not None)
        first_map = straight_road() if locating else track
        cockpit = Cockpit(blueprint.interface, blueprint.car, atlas_of([first_map] * cars) if first_map else None, cars)
        self.policy_stage = PolicyStage(blueprint.policy, cockpit, blueprint.specialists)
        stages: list[Stage] = [LocateStage(track, known or (), cockpit)] if locating else []
        if "caution" in blueprint.stages:
            stages.append(CautionStage(cars))
        if "recover" in blueprint.stages:
            passes_on_verges = blueprint.policy.shapes.solo_frame > 0 and blueprint.track_limit > 1
            stages.append(RecoverStage(blueprint.track_limit + PASSING_ROOM * passes_on_verges, cars))
        if "back_out" in blueprint.stages:
            stages.append(BackOutStage(cars))
        if track and known is not None and "map" in cockpit.needs and not locating:
            stages.append(MapCheckStage(track, known, angles_for(cockpit)))
        super().__init__([*stages, self.policy_stage], cars)
        self.board.track = None if locating else track
        if known is not None:
            self.angles = angles_for(cockpit)
        self._server_check = ServerCheck(blueprint.interface, None)

    def check_server(self, state: Telemetry) -> None:
        super().check_server(state)
        self._server_check.notice_tick(state)
