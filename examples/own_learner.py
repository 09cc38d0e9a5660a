"""A learner of your own: DDPG, with a cost on large actions. It trains, resumes and races like the built-in ones.

python examples/own_learner.py [STEPS]

With the class in mine.py, the same is: racer train --learner.algorithm mine:GentleDdpg
"""

import sys

import torch
from torch import Tensor

import racer
from racer.algorithms import Learner, Transitions
from racer.networks import DeterministicActorCritic


class GentleDdpg(Learner):
    default_options = {"action_cost": 0.01}  # noqa: RUF012

    def build(self) -> None:
        self.net = DeterministicActorCritic(self.shapes, self.network)
        self.target = self.net.target_copy()
        self.actor_optimiser = torch.optim.Adam(self.net.actor.parameters(), self.settings.actor_rate)
        self.critic_optimiser = torch.optim.Adam(self.net.critic.parameters(), self.settings.rate)

    def update(self, batch: Transitions, weights: Tensor | None = None) -> Tensor:
        with torch.no_grad():
            next_values = self.target.value(batch.next_observation, self.target(batch.next_observation))
            targets = self.settings.reward_scale * batch.reward + batch.discount * next_values
        errors = self.net.value(batch.observation, batch.action) - targets
        critic_loss = (errors.square() * (1 if weights is None else weights)).mean()
        self.minimise(critic_loss, self.critic_optimiser)

        actions = self.net(batch.observation)
        cost = self.options["action_cost"] * actions.square().sum(1)
        self.minimise((cost - self.net.value(batch.observation, actions)).mean(), self.actor_optimiser)

        self.metrics["train/critic_loss"] = critic_loss.detach()
        self.finish_update()  # moves the target networks
        return errors.detach()


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    run = racer.train(steps=steps, learner={"algorithm": GentleDdpg, "options": {"action_cost": 0.02}})
    print(f"After {run.steps:,} steps: best lap {racer.load(run.folder).training.get('eval/lap_time')}")
