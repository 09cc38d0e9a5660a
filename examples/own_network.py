"""Trains PPO with a recurrent actor and a critic of your own, then races the driver.

python examples/own_network.py [STEPS]

With these classes in mine.py, the same is: racer train ppo --net.actor mine:Memory --net.critic mine:critic
"""

import sys

from torch import Tensor, nn

import racer


class Memory(nn.Module):
    """A network with `state_size` is recurrent. Each car has a row of state, which is zero when its episode starts."""

    state_size = 32

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(inputs, self.state_size)
        self.head = nn.Linear(self.state_size, outputs)

    def forward(self, rows: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.cell(rows, state)
        return self.head(state), state


def critic(inputs: int, outputs: int) -> nn.Module:
    """A function that makes a module does as well as a class."""
    return nn.Sequential(nn.Linear(inputs, 128), nn.ELU(), nn.Linear(128, 128), nn.ELU(), nn.Linear(128, outputs))


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    run = racer.train("ppo", track="g-track-1", steps=steps, net={"actor": Memory, "critic": critic})
    result = racer.evaluate(run.folder, laps=1, robots=False)[0]
    print(f"After {run.steps:,} steps: top speed {result['top_speed']:.0f} km/h, best lap {result['best_lap']}")
