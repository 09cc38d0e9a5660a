"""A pilot drives one car through one race: SCR telemetry in and SCR controls out, once a tick."""

from collections.abc import Callable

import numpy as np

from racer.policies.agent import Agent
from racer.policies.protocol import Policy
from racer.policies.shapes import flatten
from sim_bridge.arrays import Array
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.pilots.recovery import Recovery, scripted_controls
from sim_bridge.road.atlas import Atlas
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import COUNTDOWN_CONTROLS, Telemetry
from sim_bridge.task.car_spec import CarSpec
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.driving.interface import Interface
from sim_bridge.task.driving.server_check import ServerCheck

ONE_CAR = np.ones(1, bool)


class RecoveringPilot(Pilot):
    """Revs through the countdown, and hands the car to the recovery whenever `drive` has lost it."""

    def __init__(self, track_limit: float = 1.0) -> None:
        self._recovery = Recovery(track_limit)

    def drive(self, state: Telemetry, afresh: bool) -> Array:
        """`afresh` is true on the first tick after a recovery."""
        raise NotImplementedError

    def __call__(self, state: Telemetry) -> Array:
        if state.counting_down:
            return COUNTDOWN_CONTROLS
        was_recovering = self._recovery.active
        controls = self._recovery.controls(state)
        return self.drive(state, was_recovering) if controls is None else controls

    @property
    def recoveries(self) -> int:
        return self._recovery.uses

    def status(self) -> str:
        return "recovering" if self._recovery.active else ""


class ScriptedPilot(RecoveringPilot):
    def drive(self, state: Telemetry, afresh: bool) -> Array:
        return scripted_controls(state)


def _signed(values: Array) -> str:
    return " ".join(f"{value:+.2f}" for value in values)


class LearnedPilot(RecoveringPilot):
    """Asks a policy for an action once per control period, and holds it through the aids, as training does."""

    def __init__(
        self,
        policy: Policy,
        interface: Interface,
        car: CarSpec,
        track: TrackMap | None,
        track_limit: float,
        reward_scale: float = 1.0,  # of the policy's critic
        explore: Callable[[Array], Array] = lambda actions: actions,
    ) -> None:
        super().__init__(track_limit)
        self.policy, self.track = policy, track
        self._reward_scale, self._explore = reward_scale, explore
        self._agent = Agent(policy)
        self._cockpit = Cockpit(interface, car, Atlas([track]) if track else None, 1)
        self._server_check = ServerCheck(interface, track if "map" in self._cockpit.needs else None)
        self._decision: tuple[Array, Array, Array] | None = None  # the latest inputs, action and noise
        self.angles = interface.angles
        self.wants_picture = "camera" in self._cockpit.needs
        self._cockpit.sample_observation()  # builds the map's tables before any server is waiting

    def drive(self, state: Telemetry, afresh: bool) -> Array:
        cockpit, telemetry = self._cockpit, Telemetry(state.data[None], state.extra)
        if afresh or self._decision is None:
            cockpit.reset(ONE_CAR, telemetry)
            self._decide(telemetry, starts=ONE_CAR)
        elif not cockpit.advance(ONE_CAR, telemetry)[0]:
            self._decide(telemetry, starts=~ONE_CAR)
        return cockpit.controls(telemetry)[0]

    def _decide(self, telemetry: Telemetry, starts: Array) -> None:
        inputs, intended = self._agent.decide(flatten(self._cockpit.observe(telemetry)), starts)
        action = self._explore(intended)
        self._decision = (inputs, action, action - intended)
        self._cockpit.command(self.policy.shapes.to_env(action))

    def status(self) -> str:
        if self._recovery.active or self._decision is None:
            return super().status()
        inputs, action, noise = self._decision
        if self.policy.shapes.low:
            line = f"action {_signed(action[0])}  noise {_signed(noise[0])}"
        else:
            line = f"action {action[0].argmax()}"
        if hasattr(self.policy, "value"):  # it has a critic
            value = self.policy.value(inputs, action)[0] / self._reward_scale
            line += f"  {getattr(self.policy, 'value_name', 'Q')} {value:.1f}"
        return line

    def check_server(self, state: Telemetry) -> None:
        self._server_check.notice(state)
