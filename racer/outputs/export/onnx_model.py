"""A policy as an ONNX file, from observations to the environment's actions."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from racer.policies.network import TrainedPolicy
from racer.policies.protocol import Policy
from racer.storage import atomic
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError

TOLERANCE = 1e-3
CHECKED_ROWS = 512


def _disagreement(found: Array, expected: Array) -> float:
    """Over all but one row in a hundred: where two choices tie, rounding may pick either."""
    return float(np.quantile(np.abs(found - expected).reshape(len(found), -1).max(1), 0.99))


def _compare(session: Any, policy: TrainedPolicy) -> float:
    """The largest difference between onnxruntime and the policy. A recurrent one is checked at its second step."""
    earlier, observations = np.random.default_rng(0).standard_normal(
        (2, CHECKED_ROWS, policy.shapes.inputs), np.float32
    )
    _, state = policy.act(earlier)
    actions, next_state = policy.act(observations, state)
    inputs, expected = {"observation": observations}, [policy.shapes.to_env(actions)]
    if state is not None and next_state is not None:
        inputs["state"] = state
        expected.append(next_state)
    return float(np.max([_disagreement(*pair) for pair in zip(session.run(None, inputs), expected, strict=True)]))


def write_onnx(policy: Policy, path: Path) -> float:
    """Writes the file only if onnxruntime gives the policy's own actions, and returns their largest difference."""
    if not isinstance(policy, TrainedPolicy):
        raise RacerError("This driver's policy is a function or another library's. Export it with that library.")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as onnxruntime loads
    try:
        import onnx
        import onnxruntime
    except ImportError:
        raise RacerError(
            "ONNX export needs the onnx extra. In the project's folder, run `pip install -e '.[onnx]'`."
        ) from None
    from racer.networks.onnx_graph import onnx_graph  # other exports need no torch

    onnxruntime.disable_telemetry_events()  # where it was loaded before
    model = onnx_graph(policy)
    onnx.checker.check_model(model)
    difference = _compare(onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]), policy)
    if not difference < TOLERANCE * max(1.0, *np.abs([0, *policy.shapes.low, *policy.shapes.high])):
        raise RacerError(f"onnxruntime differs from the driver by {difference:g}, so nothing was written.")
    with atomic(path) as scratch:
        scratch.write_bytes(model)
    return difference
