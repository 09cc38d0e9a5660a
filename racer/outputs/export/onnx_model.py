"""A policy as an ONNX graph, from observations to the environment's actions. It follows NetworkPolicy.act."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from racer.policies.network import CONVOLUTIONS, NORM_EPSILON, NetworkPolicy
from racer.storage import atomic
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError

OPSET, IR_VERSION = 17, 8
TOLERANCE = 1e-3


class _Graph:
    def __init__(self, onnx: Any, policy: NetworkPolicy) -> None:
        self._onnx, self._policy, self._weights = onnx, policy, policy.weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are earlier results by name, arrays, or lists of whole numbers."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.array(value, np.int64) if isinstance(value, list) else np.asarray(value, np.float32)
                self.constants.append(
                    self._onnx.numpy_helper.from_array(array, value := f"constant{len(self.constants)}")
                )
            names.append(value)
        self.nodes.append(self._onnx.helper.make_node(kind, names, [name := f"value{len(self.nodes)}"], **attributes))
        return name

    def features(self, observation: str) -> str:
        op, shapes, weights = self.op, self._policy.shapes, self._weights
        frames = op("Reshape", observation, [0, shapes.stack, shapes.frame])
        numbers = op("Flatten", op("Slice", frames, [shapes.pixels], [shapes.frame], [2]))
        if "inputs.mean" in weights:
            clip = weights["inputs.clip"][0]
            numbers = op(
                "Clip", op("Mul", op("Sub", numbers, weights["inputs.mean"]), weights["inputs.scale"]), -clip, clip
            )
        if not shapes.image:
            return numbers
        planes = op("Reshape", op("Slice", frames, [0], [shapes.pixels], [2]), [0, shapes.stack, *shapes.image])
        planes = op("Reshape", op("Transpose", planes, perm=[0, 1, 4, 2, 3]), [0, -1, *shapes.image[:2]])
        for index, (_, _, stride) in enumerate(CONVOLUTIONS):
            planes = op(
                "Relu",
                op(
                    "Conv",
                    planes,
                    weights[f"encoder.{index}.weight"],
                    weights[f"encoder.{index}.bias"],
                    strides=[stride] * 2,
                ),
            )
        code = op(
            "Tanh",
            op("Gemm", op("Flatten", planes), weights["encoder.out.weight"], weights["encoder.out.bias"], transB=1),
        )
        return op("Concat", code, numbers, axis=1)

    def network(self, name: str, member: int, values: str) -> str:
        for index in range(self._policy.layers(name)):
            weight, bias = (
                self._weights[f"{name}.{index}.weight"][member],
                self._weights[f"{name}.{index}.bias"][member, 0],
            )
            if index and self._policy.layer_norm:
                values = self.op("LayerNormalization", values, np.ones(len(weight)), epsilon=NORM_EPSILON)
            values = self.op("Gemm", self.op("Relu", values) if index else values, weight, bias)
        return values

    def _best_proposal(self, features: str) -> str:
        op = self.op
        proposals = [
            op("Tanh", self.network("actor", member, features))
            for member in range(len(self._weights["actor.0.weight"]))
        ]
        if len(proposals) == 1:
            return proposals[0]
        critics = range(len(self._weights["critic.0.weight"]))
        scores = [
            op("Mean", *(self.network("critic", critic, op("Concat", features, action, axis=1)) for critic in critics))
            for action in proposals
        ]
        stacked = op("Concat", *(op("Unsqueeze", action, [1]) for action in proposals), axis=1)
        return op("GatherND", stacked, op("ArgMax", op("Concat", *scores, axis=1), axis=1), batch_dims=1)

    def action(self, observation: str) -> str:
        op, policy, features = self.op, self._policy, self.features(observation)
        outputs = self._best_proposal(features) if policy.head == "td3" else self.network("actor", 0, features)
        if policy.head == "dqn" and "support" in self._weights:
            outputs = op(
                "MatMul",
                op("Softmax", op("Reshape", outputs, [0, policy.shapes.actions, -1]), axis=2),
                self._weights["support"],
            )
        if not policy.shapes.low:
            return op("ArgMax", outputs, axis=1, keepdims=0)
        low, high = np.array(policy.shapes.low), np.array(policy.shapes.high)
        return op("Add", op("Mul", op("Clip", outputs, -1.0, 1.0), (high - low) / 2), (high + low) / 2)


def _disagreement(found: Array, expected: Array) -> float:
    """Over all but one row in a hundred: where two choices tie, rounding may pick either."""
    return float(np.quantile(np.abs(found - expected).reshape(len(found), -1).max(1), 0.99))


def write_onnx(policy: NetworkPolicy, path: Path) -> float:
    """Writes the file only if onnxruntime gives the policy's own actions, and returns their largest difference."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as onnxruntime loads
    try:
        import onnx
        import onnxruntime
    except ImportError:
        raise RacerError(
            "ONNX export needs the onnx extra. In the project's folder, run `pip install '.[onnx]'`."
        ) from None
    onnxruntime.disable_telemetry_events()  # where it was loaded before
    graph, helper, shapes = _Graph(onnx, policy), onnx.helper, policy.shapes
    result = graph.action("observation")
    graph.nodes.append(helper.make_node("Identity", [result], ["action"]))
    observation = helper.make_tensor_value_info("observation", onnx.TensorProto.FLOAT, ["batch", shapes.inputs])
    kind = onnx.TensorProto.FLOAT if shapes.low else onnx.TensorProto.INT64
    shape: list[Any] = ["batch", shapes.actions] if shapes.low else ["batch"]
    whole = helper.make_graph(
        graph.nodes, "driver", [observation], [helper.make_tensor_value_info("action", kind, shape)], graph.constants
    )
    model = helper.make_model(
        whole, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION, producer_name="torcs-racer"
    )
    onnx.checker.check_model(model)
    samples = np.random.default_rng(0).standard_normal((512, shapes.inputs), np.float32)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    difference = _disagreement(session.run(None, {"observation": samples})[0], shapes.to_env(policy.actions(samples)))
    if not difference < TOLERANCE * max(1.0, *np.abs([0, *shapes.low, *shapes.high])):
        raise RacerError(
            f"onnxruntime differs from the driver by {difference:g}, so nothing was written. Export a .py file instead."
        )
    with atomic(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
    return difference
