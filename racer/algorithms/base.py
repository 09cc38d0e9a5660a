"""What all learners share. A learner takes batches and changes its networks; it knows no environment, file or log."""

import copy
import math
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from racer.algorithms.saved_state import load_state, optimisers_of, save_state
from racer.algorithms.version_1 import is_version_1, load_learner_1
from racer.config.learners import LearnerSettings, Learning, OffPolicySettings
from racer.config.schema import Network
from racer.networks.actor_critic import ActorCritic
from racer.networks.members import Members
from racer.networks.steps import evaluating, gradient_step, soft_update
from racer.policies.network import NetworkPolicy, TrainedPolicy
from racer.policies.protocol import Policy
from racer.policies.racecraft import with_solo
from racer.policies.shapes import PIXEL_SCALE, Shapes
from racer.replay.pictures import PictureColumn
from racer.replay.transitions import Trajectories, Transitions
from racer.resources import usable_memory
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require, unknown

WEIGHT_COPIES = 14  # target, gradient, Adam's moments and average; again in a checkpoint; and in the collector
ACTIVATION_COPIES = 3
OPTION_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    tuple: "a list",
    dict: "a table",
}


def _kind_of(option: object) -> str | None:
    """None for what a config file cannot hold."""
    return next((name for kind, name in OPTION_KINDS.items() if isinstance(option, kind)), None)


class Learner(nn.Module):
    """A subclass writes `build`, and either `update` or, with `on_policy = True`, `learn`.

    The modules, parameters, buffers and optimisers that it keeps as attributes go into checkpoints, and the
    optimisers' step sizes decay to learner.final_rate.
    """

    on_policy: ClassVar[bool] = False
    default_options: ClassVar[dict[str, Any]] = {}  # the settings that learner.options may change

    settings: Any  # of the algorithm's own class, which a subclass states
    net: ActorCritic
    target: ActorCritic | None  # if `build` makes one, it follows `net` by learner.tau

    def __init__(
        self, shapes: Shapes, settings: LearnerSettings, network: Network, seed: int, device: str = "cpu"
    ) -> None:
        super().__init__()
        self.shapes, self.settings, self.network, self.device = shapes, settings, network, device
        self.options = self._checked_options()
        self.metrics: dict[str, Tensor | float] = {}  # of the latest update, by TensorBoard tag
        self.updates = 0
        self._rate_share = 1.0
        self.generator = torch.Generator().manual_seed(seed)  # on the CPU, so that a run can change device
        torch.manual_seed(seed)  # for the first weights, and whatever a user's module draws
        self.target = None
        self.require_memory()
        self.build()
        if not isinstance(getattr(self, "net", None), ActorCritic):
            raise RacerError(f"{type(self).__name__}.build must set self.net to a network from racer.networks.")
        self.averaged_actors: Members | None = None
        if settings.averaging:
            self.averaged_actors = copy.deepcopy(self.net.actors).requires_grad_(False).eval()
        self.to(device)

    # What a subclass writes.

    def build(self) -> None:
        """Makes `net`, the optimisers and, if the method has one, `target`."""
        raise RacerError(f"{type(self).__name__} needs a method build(self), which makes self.net and optimisers.")

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        """Off-policy: one step on a batch from the replay buffer, ending with `finish_update`. Prioritised replay
        gives importance weights, and takes the returned TD errors as priorities."""
        raise RacerError(f"{type(self).__name__} is off-policy, so it needs a method update(self, batch, weights).")

    def learn(self, rollout: Trajectories) -> None:
        """On-policy: any number of steps on what the current policy has just driven."""
        raise RacerError(f"{type(self).__name__} is on-policy, so it needs a method learn(self, rollout).")

    # What a subclass may use.

    def minimise(self, loss: Tensor, optimiser: Optimizer) -> None:
        """One gradient step, with learner.gradient_clip, and averaged over the ranks of torchrun."""
        gradient_step(loss, optimiser, self.settings.gradient_clip)

    def train_encoder_with(self, optimiser: Optimizer) -> None:
        """Where observations hold pictures, their encoder learns from this optimiser's loss."""
        if encoder := self.net.inputs.encoder:
            rate = self.settings.encoder_rate
            optimiser.add_param_group({"params": list(encoder.parameters()), "lr": rate, "weight_decay": 0})

    def standard_normal(self, shape: torch.Size) -> Tensor:
        """From the generator that checkpoints keep."""
        return torch.randn(shape, generator=self.generator).to(self.device)

    @property
    def actor_is_due(self) -> bool:
        """Whether the update under way is one of every learner.actor_every."""
        return (self.updates + 1) % self.settings.actor_every == 0

    def finish_update(self) -> None:
        """Counts the update, and moves the target networks and the averaged actor when they are due."""
        self.updates += 1
        settings = self.settings
        every, tau = (settings.target_every, settings.tau) if isinstance(settings, OffPolicySettings) else (1, 1.0)
        if self.updates % every == 0:
            # The average's memory grows with the run, so that a young actor is not held back by its random start.
            memory = settings.averaging * self.updates / every
            self.move_followers(tau, 1 / (1 + memory))

    def move_followers(self, target_share: float, average_share: float) -> None:
        if self.target:
            soft_update(self.target, self.net, target_share)
        if self.averaged_actors:
            soft_update(self.averaged_actors, self.net.actors, average_share)

    def require_memory(self, networks: int = 1, batches: int = 1) -> None:
        """Refuses this many networks, each run on this many batches at once, if the machine cannot hold them."""
        sizes = (
            self.shapes.inputs - self.shapes.pixels * self.shapes.stack,
            *max(self.network.hidden, self.network.critic_hidden, key=sum),
        )
        weights = sum((narrow + 1) * wide for narrow, wide in pairwise(sizes))
        activations = self.settings.batch_size * batches * sum(sizes)
        needed, free = 4 * networks * (WEIGHT_COPIES * weights + ACTIVATION_COPIES * activations), usable_memory()
        if needed > free:
            raise RacerError(
                f"A network of this size needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. "
                "Lower net.hidden, learner.batch_size, or the number of critics or actors."
            )

    def _checked_options(self) -> dict[str, Any]:
        options = self.settings.options if isinstance(self.settings, Learning) else {}
        for name, value in options.items():
            if not self.default_options:
                raise RacerError(f"learner.options has {name!r}, but {type(self).__name__} has no default_options.")
            if name not in self.default_options:
                raise unknown("entry of learner.options", name, self.default_options)
            default, kind = self.default_options[name], _kind_of(value)
            expected = _kind_of(default) or "a number, text, a list or a table"
            require(kind is not None and _kind_of(default) in (kind, None), f"learner.options.{name}", value, expected)
        return self.default_options | options

    # What training uses.

    def tensor(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.float32, copy=False))
        return tensor if self.device == "cpu" else tensor.to(self.device)

    def tensors(self, batch: Transitions) -> Transitions:
        return Transitions(*map(self.tensor, batch))

    def gathered(self, column: Array | PictureColumn, places: Array) -> Tensor:
        """These rows of a stored column. Pictures go to the device as bytes, which are a quarter of their floats."""
        if not isinstance(column, PictureColumn):
            return self.tensor(column[places])
        pixels = torch.from_numpy(column.pixels(places)).to(self.device).float().mul_(float(PIXEL_SCALE))
        return torch.cat([pixels, self.tensor(column.numbers[places])], 2).flatten(1)

    def update_many(self, stored: Transitions, places: Array) -> None:
        """One update for each row of `places`, on the batch that it picks from the stored arrays."""
        for chosen in places:
            self.update(Transitions(*(self.gathered(column, chosen) for column in stored)))

    def watch(self, fresh: Transitions) -> None:
        """Sees each transition once, as arrays, when it arrives."""
        if self.net.inputs.normaliser:
            self.net.inputs.watch(self.tensor(fresh.observation))

    @property
    def rate_share(self) -> float:
        """Of the step sizes that the optimisers were made with."""
        return self._rate_share

    @rate_share.setter
    def rate_share(self, share: float) -> None:
        self._rate_share = share
        for group in self._parameter_groups():
            group["lr"] = share * group.setdefault("initial_lr", group["lr"])

    def _parameter_groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in optimisers_of(self).values() for group in optimiser.param_groups]

    @torch.no_grad()
    def values(self, observations: Tensor, actions: Tensor, target: bool = False) -> Tensor:
        """By the online or the target network, in scaled reward."""
        net = self.target if target and self.target else self.net
        with evaluating(net):
            return net.value(observations, actions)

    def policy(self) -> TrainedPolicy:
        return self.net.policy()

    def candidate(self, policy: TrainedPolicy) -> TrainedPolicy:
        """What is tried and kept, given the current policy: the same, or with the averaged actor."""
        if not self.averaged_actors:
            return policy
        return replace(policy, weights=policy.weights | self.averaged_actors.policy_weights())

    def start_from(self, policy: Policy) -> None:
        if not (isinstance(policy, TrainedPolicy) and self.net.fits(policy)):
            raise RacerError(
                "The driver in start_from has another learner, observation or network. Use the preset and "
                "settings that it was trained with."
            )
        self.net.load_policy(policy)
        self.move_followers(1.0, 1.0)

    def take_solo(self, solo: Policy) -> None:
        """In place of the solo actor that its racecraft corrects."""
        own = self.policy()
        assert isinstance(own, NetworkPolicy) and isinstance(solo, NetworkPolicy)
        for net in (self.net, self.target):
            if net and net.inputs.solo:
                net.inputs.solo.load_policy_weights(with_solo(own, solo).weights)

    @torch.no_grad()
    def is_finite(self) -> bool:
        sums = [parameter.sum() for group in self._parameter_groups() for parameter in group["params"]]
        return all(math.isfinite(number) for number in (*sums, *self.metrics.values()))

    def state(self) -> dict[str, Any]:
        """For a checkpoint: `state_dict` and the optimisers' as arrays, with the counter and the generator."""
        return {"updates": self.updates, "generator": self.generator.get_state().numpy(), **save_state(self)}

    def restore(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        self.generator.set_state(torch.tensor(state["generator"]))
        if is_version_1(state):
            load_learner_1(self, self.net, self.target, self.averaged_actors, state["tensors"])
        else:
            load_state(self, state)
