"""Several learners started by torchrun. Without it there is one rank, and nothing here does anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from torch import distributed

Value = TypeVar("Value")


def rank() -> int:
    return distributed.get_rank() if distributed.is_available() and distributed.is_initialized() else 0


def from_first_rank(value: Value) -> Value:
    if not (distributed.is_available() and distributed.is_initialized()):
        return value
    box = [value]
    distributed.broadcast_object_list(box, src=0)
    return box[0]


@contextmanager
def joined_ranks(device: str) -> Iterator[str]:
    """Yields this rank's device."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        yield device
        return
    distributed.init_process_group("gloo" if device == "cpu" else "cpu:gloo,cuda:nccl")
    try:
        yield f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if device == "cuda" else device
    finally:
        distributed.destroy_process_group()
