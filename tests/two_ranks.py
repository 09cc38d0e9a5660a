"""Run by test_scale.py, alone and under torchrun: each rank learns from its share of the same batches."""

import sys

import numpy as np
import torch

from racer.algorithms.td3 import Td3
from racer.config.schema import Learning, Network
from racer.policies.shapes import Shapes
from racer.replay.transitions import Transitions
from racer.training.ranks import joined_ranks, rank

with joined_ranks("cpu"):
    ranks = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
    learner = Td3(
        Shapes(3, 2, (-1.0, -1.0), (1.0, 1.0)), Learning(target_noise=0), Network((8, 8), input_clip=5), seed=0
    )
    random = np.random.default_rng(0)
    for _ in range(10):
        whole = Transitions(*(random.random(shape, np.float32) for shape in ((32, 3), (32, 2), 32, 32, (32, 3))))
        learner.watch(share := whole.rows(slice(rank(), None, ranks)))
        learner.update(learner.tensors(share))
    np.savez(f"{sys.argv[1]}/{ranks}-{rank()}.npz", **learner.policy().weights)
