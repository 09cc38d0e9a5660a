"""The stage that asks a policy for an action once per control period, and holds it through the aids."""

from collections.abc import Callable, Mapping

import numpy as np

from racer.policies.agent import Agent
from racer.policies.protocol import Policy
from racer.policies.shapes import flatten
from sim_bridge.arrays import Array
from sim_bridge.pilots.staged import Board, Stage
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.driving.cockpit import Cockpit


def _signed(values: Array) -> str:
    return " ".join(f"{value:+.2f}" for value in values)


class PolicyStage(Stage):
    """An environment drives the agent's cars, and so a run's trials, by the same Cockpit."""

    def __init__(self, policy: Policy, cockpit: Cockpit, specialists: Mapping[TrackMap, Policy]) -> None:
        self.cockpit = cockpit
        self._agent = self._general = Agent(policy)
        self._specialists: dict[TrackMap | None, Agent] = {track: Agent(own) for track, own in specialists.items()}
        self.angles, self.camera = cockpit.interface.angles, cockpit.camera
        self.reward_scale = 1.0  # of the policy's critic, for the status
        self.explore: Callable[[Array], Array] = lambda actions: actions
        self._decision: tuple[Array, Array, Array] | None = None  # the latest inputs, actions and noise
        cockpit.sample_observation()  # builds the map's tables before any server is waiting

    def step(self, board: Board) -> None:
        if not np.count_nonzero(board.free):
            return
        starting = board.free & board.afresh
        holding = self.cockpit.advance(board.free ^ starting, board.telemetry)
        deciding = board.free ^ holding
        if np.count_nonzero(deciding):
            if np.count_nonzero(starting):
                self.cockpit.reset(starting, board.telemetry)
                board.afresh ^= starting
            self._decide(board, deciding, starting)
            self._obey_speed_limits(board, deciding)
        np.copyto(board.controls, self.cockpit.controls(board.telemetry), where=board.free[:, None])

    def _on_the_map(self, board: Board) -> Telemetry:
        if board.atlas is None:
            return board.telemetry
        self.cockpit.atlas, telemetry = board.atlas, board.telemetry.copy()
        telemetry.from_start[:] = board.from_start
        return telemetry

    def _decide(self, board: Board, cars: Array, starting: Array) -> None:
        observation = self.cockpit.observe(self._on_the_map(board), cars)
        self._agent = self._specialists.get(board.track, self._general)
        inputs, intended = self._agent.decide(flatten(observation), starting, cars)
        actions = self.explore(intended)
        self.cockpit.command(self._agent.policy.shapes.to_env(actions), cars)
        self._decision, board.decided = (inputs, actions, actions - intended), True

    def _obey_speed_limits(self, board: Board, cars: Array) -> None:
        """Near its limit a car eases the throttle, and above it the car brakes."""
        for car in (cars & np.isfinite(board.speed_limits)).nonzero()[0].tolist():
            excess = board.telemetry.speed_x[car] / 3.6 - board.speed_limits[car]
            _, throttle, brake = self.cockpit.wished[car]
            self.cockpit.wished[car, 1:] = (
                min(throttle, max(0, 0.2 - excess / 4)),
                max(brake, min(0.6, (excess - 1) / 8)),
            )

    def status(self, board: Board) -> str:
        if board.recovering[0] or self._decision is None:
            return ""
        (inputs, actions, noise), policy = self._decision, self._agent.policy
        if policy.shapes.low:
            line = f"action {_signed(actions[0])}  noise {_signed(noise[0])}"
        else:
            line = f"action {actions[0].argmax()}"
        if hasattr(policy, "value") and getattr(policy, "has_values", True):
            value = policy.value(inputs, actions)[0] / self.reward_scale
            line += f"  {getattr(policy, 'value_name', 'Q')} {value:.1f}"
        return line
