"""DAgger (Ross et al. 2011). The student drives, a teacher says what it should have done, and the actor is fitted to
all of those labels. They arrive as the transitions' actions: see collect/teacher.py."""

from torch import Tensor
from torch.optim import AdamW

from racer.algorithms.base import Learner
from racer.config.learners import DaggerSettings
from racer.networks.actor_critic import DeterministicActorCritic
from racer.replay.transitions import Transitions
from sim_bridge.arrays import Array

STEERING_WEIGHT = 4.0  # a slip of the wheel costs more than one of the pedal


def imitation_loss(actions: Tensor, labels: Tensor) -> Tensor:
    errors = (actions - labels).square().mean(0)
    return STEERING_WEIGHT * errors[0] + errors[1:].sum()


class Dagger(Learner):
    settings: DaggerSettings
    net: DeterministicActorCritic

    def build(self) -> None:
        settings = self.settings
        self.net = DeterministicActorCritic(self.shapes, self.network, critics=0)
        parameters = self.net.actors.parameters()
        self.optimiser = AdamW(parameters, settings.actor_rate, weight_decay=settings.weight_decay, fused=True)
        self.train_encoder_with(self.optimiser)

    def fit(self, observations: Tensor, labels: Tensor) -> None:
        outputs = self.net.actor(self.net.inputs(observations))
        loss = imitation_loss(outputs.tanh(), labels)
        self.minimise(loss + self.settings.saturation_cost * outputs.square().sum(1).mean(), self.optimiser)
        self.metrics["train/imitation_loss"] = loss.detach()
        self.finish_update()

    def update_many(self, stored: Transitions, places: Array) -> None:
        """It leaves the next observations alone, since unpacking pictures takes time."""
        for chosen in places:
            self.fit(self.gathered(stored.observation, chosen), self.gathered(stored.action, chosen))
