"""A policy's torch module, through torch's ONNX exporter."""

import io
import warnings

import torch
from torch import Tensor, nn

from racer.networks.actor_critic import ActorCritic, module_of
from racer.policies.network import TrainedPolicy
from sim_bridge.errors import RacerError

OPSET = 17
TRACED_ROWS = 2


class _Acting(nn.Module):
    """From observations to the environment's actions, as Shapes.to_env gives them."""

    def __init__(self, net: ActorCritic) -> None:
        super().__init__()
        self.net = net
        self.low, self.high = torch.tensor(net.shapes.low), torch.tensor(net.shapes.high)

    def to_env(self, actions: Tensor) -> Tensor:
        if not self.net.shapes.low:
            return actions.argmax(1)
        return self.low + (actions.clamp(-1, 1) + 1) * (self.high - self.low) / 2

    def forward(self, observation: Tensor, state: Tensor | None = None) -> tuple[Tensor, ...]:
        if state is None:
            return (self.to_env(self.net(observation)),)
        actions, state = self.net.act(observation, state)
        return self.to_env(actions), state


def onnx_graph(policy: TrainedPolicy) -> bytes:
    """It maps `observation` to `action`. A recurrent policy's also maps `state`, zero at first, to `next_state`."""
    net, file = module_of(policy), io.BytesIO()
    inputs, outputs = {"observation": torch.zeros(TRACED_ROWS, policy.shapes.inputs)}, ["action"]
    if net.state_size:
        inputs["state"] = torch.zeros(TRACED_ROWS, net.state_size)
        outputs.append("next_state")
    try:
        with warnings.catch_warnings(action="ignore"):  # the result is checked against the policy
            torch.onnx.export(
                _Acting(net).eval(),
                tuple(inputs.values()),
                file,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=outputs,
                dynamic_axes={name: {0: "batch"} for name in (*inputs, *outputs)},
                opset_version=OPSET,
                dynamo=False,  # the other exporter needs onnxscript too
            )
    except RuntimeError as error:
        raise RacerError(f"torch cannot write this network as ONNX: {str(error).splitlines()[0]}") from error
    return file.getvalue()
