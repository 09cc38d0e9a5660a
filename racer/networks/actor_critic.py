"""All the networks of a learner in one module, with a class for each way of acting.

Learners train these, TensorBoard draws them and ONNX is made from them. `policy` gives the twin that drives.
"""

import copy
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, Normal

from racer.config.schema import Network
from racer.networks.categorical import Support
from racer.networks.inputs import Inputs
from racer.networks.members import make_members
from racer.policies.heads import LOG_SPREAD_LIMITS, most_correction
from racer.policies.network import NetworkPolicy, TrainedPolicy
from racer.policies.shapes import Shapes
from racer.policies.torch_policy import TorchPolicy, state_size, step
from sim_bridge.errors import RacerError


class ActorCritic(nn.Module):
    head: ClassVar[str]  # its twin in policies/heads.py
    may_be_recurrent: ClassVar[bool] = False

    def __init__(
        self,
        shapes: Shapes,
        settings: Network,
        actors: int = 1,
        critics: int = 1,
        support: Support | None = None,
        quantiles: int = 1,
    ) -> None:
        """With a support, values are categorical distributions on its atoms. Otherwise they are so many quantiles."""
        super().__init__()
        self.shapes, self.settings, self.support = shapes, settings, support
        self.inputs = Inputs(shapes, settings)
        self.value_size = support.size if support else quantiles
        self.actors = make_members("actor", actors, self.inputs.size, self.actor_outputs(), settings)
        self.critics = make_members("critic", critics, self.critic_inputs(), self.value_size, settings)
        self.state_size = sum(state_size(member) for member in (*self.actors, *self.critics))
        if self.state_size and not self.may_be_recurrent:
            raise RacerError(
                "A recurrent network needs whole sequences, and this learner replays single transitions. Use ppo, or "
                "give a network without state_size its past with net.frame_stack."
            )

    def actor_outputs(self) -> int:
        return self.shapes.actions

    def critic_inputs(self) -> int:
        return self.inputs.size + self.shapes.actions

    @property
    def actor(self) -> nn.Module:
        return self.actors[0]

    @property
    def critic(self) -> nn.Module:
        if not self.critics:  # torch's tracer reads every attribute, and passes over this error alone
            raise AttributeError("critic")
        return self.critics[0]

    @property
    def has_values(self) -> bool:
        return len(self.critics) > 0

    def forward(self, observations: Tensor) -> Tensor:
        """The best actions, on the scale -1 to 1. Of discrete actions, the largest entry is the choice."""
        raise NotImplementedError

    def act(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The same with a memory of rows x state_size, and the next one."""
        return self(observations), state

    def q_values(self, features: Tensor, actions: Tensor) -> Tensor:
        """Critics x rows."""
        return self.expected(self.critics(torch.cat([features, actions], 1)))

    def value(self, observations: Tensor, actions: Tensor) -> Tensor:
        """For the logs, in scaled reward."""
        return self.q_values(self.inputs(observations), actions).mean(0)

    def expected(self, outputs: Tensor) -> Tensor:
        """Turns a last dimension of value_size outputs into one value."""
        return self.support(outputs) if self.support else outputs.mean(-1)

    def target_copy(self) -> Self:
        """A copy that gets no gradients. It shares the normaliser and the support, which are not learned."""
        shared = {id(part): part for part in (self.inputs.normaliser, self.support) if part}
        return copy.deepcopy(self, shared).requires_grad_(False).eval()

    def _other_tensors(self) -> dict[str, Tensor]:
        """What a policy holds beside actors and critics."""
        tensors = self.inputs.policy_tensors() | dict(self.named_parameters(recurse=False))
        return tensors | ({"support": self.support.atoms} if self.support else {})

    def policy(self) -> TrainedPolicy:
        """A copy of the current weights. One critic goes along, or all where they choose among actors."""
        weights = {name: tensor.numpy(force=True).copy() for name, tensor in self._other_tensors().items()}
        weights |= self.actors.policy_weights() | (self.inputs.solo.policy_weights() if self.inputs.solo else {})
        weights |= self.critics.policy_weights(None if len(self.actors) > 1 else 1)
        parts = (self.head, self.shapes, weights, self.settings.norm == "layer")
        own = {role: members.own for role, members in (("actor", self.actors), ("critic", self.critics)) if members.own}
        return TorchPolicy(*parts, own) if own else NetworkPolicy(*parts)

    def fits(self, policy: TrainedPolicy) -> bool:
        """Whether `load_policy` can take it. The numbers of actors and critics may differ."""

        def outline(of: TrainedPolicy) -> tuple[object, ...]:
            of_members = (self.actors.prefix, self.critics.prefix)
            sizes = {
                name: array.shape[1:] if name.startswith(of_members) else array.shape
                for name, array in of.weights.items()
                if not name.startswith("solo_critic")
            }
            return of.head, of.shapes, of.layer_norm, sizes

        return outline(policy) == outline(self.policy())

    @torch.no_grad()
    def load_policy(self, policy: TrainedPolicy) -> None:
        for name, tensor in self._other_tensors().items():
            tensor.copy_(torch.tensor(policy.weights[name]))
        self.actors.load_policy_weights(policy.weights)
        self.critics.load_policy_weights(policy.weights)
        if self.inputs.solo:
            self.inputs.solo.load_policy_weights(policy.weights)
        if self.inputs.normaliser:
            self.inputs.normaliser.assume_seen()


class DeterministicActorCritic(ActorCritic):
    """The action is the tanh of an actor's output. Among several actors, the critics choose."""

    head = "td3"

    def actions_of(self, features: Tensor, outputs: Tensor) -> Tensor:
        """From an actor's outputs. With racecraft those are corrections: see policies/racecraft.py."""
        if self.inputs.solo:
            count = self.shapes.actions
            solo, attention = features[:, -count:], features[:, -count - 1 : -count]
            outputs = solo + attention * outputs.minimum(outputs.new_tensor(most_correction(count)))
        return outputs.tanh()

    def forward(self, observations: Tensor) -> Tensor:
        features = self.inputs(observations)
        if len(self.actors) == 1:
            return self.actions_of(features, self.actor(features))
        proposals = self.actions_of(features, self.actors(features))
        best = torch.stack([self.q_values(features, actions).mean(0) for actions in proposals.unbind()]).argmax(0)
        return proposals.gather(0, best[None, :, None].expand(1, -1, self.shapes.actions))[0]


class SquashedGaussianActorCritic(ActorCritic):
    """The actor gives a Gaussian's mean and spread, and the action is the tanh of a sample."""

    head = "squashed_gaussian"

    def actor_outputs(self) -> int:
        return 2 * self.shapes.actions

    def gaussian(self, features: Tensor) -> Normal:
        """Before the tanh."""
        mean, log_spread = self.actor(features).chunk(2, dim=1)
        return Normal(mean, log_spread.clamp(*LOG_SPREAD_LIMITS).exp(), validate_args=False)

    def forward(self, observations: Tensor) -> Tensor:
        return self.actor(self.inputs(observations))[:, : self.shapes.actions].tanh()


class QNetwork(ActorCritic):
    """One network, in the actor's place, values every discrete action. Make it with critics=0."""

    head = "dqn"

    def actor_outputs(self) -> int:
        return self.shapes.actions * self.value_size

    @property
    def critic(self) -> nn.Module:
        return self.actor

    @property
    def has_values(self) -> bool:
        return True

    def outputs(self, observations: Tensor) -> Tensor:
        """Rows x actions x value_size."""
        return self.actor(self.inputs(observations)).reshape(-1, self.shapes.actions, self.value_size)

    def forward(self, observations: Tensor) -> Tensor:
        return self.expected(self.outputs(observations))

    def value(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self(observations).gather(1, actions.argmax(1, keepdim=True))[:, 0]


class StochasticActorCritic(ActorCritic):
    """The actor gives a Gaussian's mean, or the logits of discrete actions. The critic values the state.
    The memory of recurrent networks is the actor's followed by the critic's."""

    head = "ppo"
    may_be_recurrent = True

    def __init__(self, shapes: Shapes, *arguments: Any, **keywords: Any) -> None:
        super().__init__(shapes, *arguments, **keywords)
        self.log_spread = nn.Parameter(torch.zeros(shapes.actions)) if shapes.low else None

    def critic_inputs(self) -> int:
        return self.inputs.size

    def distribution(self, outputs: Tensor) -> Distribution:
        if self.log_spread is None:
            return Categorical(logits=outputs, validate_args=False)
        return Independent(Normal(outputs, self.log_spread.exp(), validate_args=False), 1, validate_args=False)

    def log_probability(self, distribution: Distribution, actions: Tensor) -> Tensor:
        return distribution.log_prob(actions if self.shapes.low else actions.argmax(-1))

    def step(self, observations: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's outputs, the critic's, and the next state. Without a state, the memory is empty."""
        features, actor_size = self.inputs(observations), state_size(self.actor)
        if state is None:
            state = features.new_zeros(features.shape[0], self.state_size)
        actor_outputs, actor_state = step(self.actor, features, state[:, :actor_size])
        critic_outputs, critic_state = step(self.critic, features, state[:, actor_size:])
        return actor_outputs, critic_outputs, torch.cat([actor_state, critic_state], 1)

    def unroll(self, observations: Tensor, first_state: Tensor, starts: Tensor) -> tuple[Tensor, ...]:
        """`step` over steps x cars. The memory is cleared where an episode starts."""
        if not self.state_size:
            return tuple(part.unflatten(0, starts.shape) for part in self.step(observations.flatten(0, 1)))
        state, steps = first_state, []
        for observation, starting in zip(observations, starts, strict=True):
            actor_outputs, critic_outputs, state = self.step(observation, state.masked_fill(starting[:, None], 0))
            steps.append((actor_outputs, critic_outputs, state))
        return tuple(torch.stack(part) for part in zip(*steps, strict=True))

    def forward(self, observations: Tensor) -> Tensor:
        return self.step(observations)[0]

    def act(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs, _, state = self.step(observations, state)
        return outputs, state

    def value(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.expected(self.step(observations)[1])


BY_HEAD: dict[str, type[ActorCritic]] = {
    kind.head: kind for kind in (DeterministicActorCritic, SquashedGaussianActorCritic, QNetwork, StochasticActorCritic)
}


def module_of(policy: TrainedPolicy) -> ActorCritic:
    """The torch module that acts as this policy does."""
    support = Support(len(policy.weights["support"])) if "support" in policy.weights else None
    settings = Network(**policy.network_settings())
    with torch.random.fork_rng(devices=[]):
        module = BY_HEAD[policy.head](
            policy.shapes, settings, policy.members("actor"), policy.members("critic"), support, policy.quantiles
        )
    module.load_policy(policy)
    return module.eval()
