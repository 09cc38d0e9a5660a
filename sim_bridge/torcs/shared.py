"""Describes the rows of numbers that we share with the C module, which refuses to start if its own differ."""

import numpy as np

from sim_bridge.scr.telemetry import FIELDS


def _describe(name: str, width: int) -> str:
    return f"{name} " if width == 1 else f"{name}[{width}] "


def describe_record(record: np.dtype[np.void]) -> str:
    """As native/shared.h describes a struct."""
    return "".join(_describe(name, record[name].itemsize // 8) for name in record.names or ())


def describe_telemetry() -> str:
    return "".join(_describe(field.name, field.width) for field in FIELDS)
