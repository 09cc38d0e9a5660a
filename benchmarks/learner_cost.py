"""Milliseconds per TD3 update, sampling included, for the default network, a large one, and pictures.

python -m benchmarks.learner_cost [DEVICE ...]
"""

import sys

import numpy as np
import torch

from benchmarks.common import print_row, print_table, seconds_each
from racer.algorithms.td3 import Td3
from racer.config.learners import Td3Settings
from racer.config.schema import Network
from racer.policies.shapes import Shapes
from racer.replay.buffer import ReplayBuffer

BOUNDS = ((-1.0, -1.0), (1.0, 1.0))
CASES = {
    "128×128, batch 256": (Shapes(43, 2, *BOUNDS), (128, 128), 256),
    "512×512, batch 4,096": (Shapes(43, 2, *BOUNDS), (512, 512), 4096),
    "64×64 camera, batch 128": (Shapes(64 * 64 * 3 + 13, 2, *BOUNDS, image=(64, 64, 3)), (128, 128), 128),
}


def milliseconds(shapes: Shapes, hidden: tuple[int, ...], batch: int, device: str) -> float:
    random = np.random.default_rng(0)
    learner, buffer = Td3(shapes, Td3Settings(), Network(hidden), 0, device), ReplayBuffer(shapes, 500, random)
    buffer.add(buffer.stored._make(random.random(column.shape) for column in buffer.stored))

    def ten_updates() -> None:
        for _ in range(10):
            errors = learner.update(learner.tensors(buffer.sample(batch)[0]))
        errors.cpu()  # waits for the device

    return 100 * min(seconds_each(ten_updates, 1) for _ in range(3 if batch > 1000 else 10))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    devices = sys.argv[1:] or ["cpu"]
    print_table(["Learner", *devices])
    for name, case in CASES.items():
        print_row(name, *(milliseconds(*case, device) for device in devices))
