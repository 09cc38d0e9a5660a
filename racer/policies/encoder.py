"""The CNN that turns pictures into a code. It is written once, for torch, which trains it, and numpy, which drives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from racer.policies.shapes import Shapes
from sim_bridge.arrays import Array


class ArrayLibrary(NamedTuple):
    """What numpy and torch spell differently."""

    convolve: Callable[[Any, Any, Any, int], Any]  # rows x channels x height x width; weight; bias; stride
    relu: Callable[[Any], Any]
    tanh: Callable[[Any], Any]


def _convolve(planes: Array, weight: Array, bias: Array, stride: int) -> Array:
    patches = sliding_window_view(planes, weight.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    return (np.tensordot(patches, weight, ((1, 4, 5), (1, 2, 3))) + bias).transpose(0, 3, 1, 2)


NUMPY = ArrayLibrary(_convolve, lambda values: np.maximum(values, 0), np.tanh)


def encode(
    pictures: Any, shapes: Shapes, weights: Mapping[str, Any], strides: Sequence[int], library: ArrayLibrary
) -> Any:
    """From rows x frames x pixels. The frames of a stack count as channels."""
    height, width, channels = shapes.image
    planes = pictures.reshape(-1, shapes.stack, height * width, channels).swapaxes(2, 3)
    planes = planes.reshape(-1, shapes.stack * channels, height, width)
    for layer, stride in enumerate(strides):
        weight, bias = weights[f"encoder.{layer}.weight"], weights[f"encoder.{layer}.bias"]
        planes = library.relu(library.convolve(planes, weight, bias, stride))
    weight, bias = weights["encoder.out.weight"], weights["encoder.out.bias"]
    return library.tanh(planes.reshape(-1, weight.shape[1]) @ weight.T + bias)


def strides_in(weights: Mapping[str, Array]) -> tuple[int, ...]:
    return tuple(map(int, weights["encoder.strides"]))


def encoder_settings(weights: Mapping[str, Array]) -> dict[str, Any]:
    """Those of [net] that these weights were made for."""
    layers = [weights[f"encoder.{layer}.weight"].shape for layer in range(len(strides_in(weights)))]
    return {
        "filters": tuple(shape[0] for shape in layers),
        "kernels": tuple(shape[-1] for shape in layers),
        "strides": strides_in(weights),
        "code_size": len(weights["encoder.out.bias"]),
    }
