"""A user's function as a pilot, given directly or in a Python file."""

import importlib.util
import itertools
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.telemetry import CONTROL_NAMES, Telemetry, make_controls
from sim_bridge.settings import overlay
from sim_bridge.task.driving.interface import Interface

OWN_PILOT_CONTRACT = (
    "A pilot takes a Telemetry and returns a dict of finite numbers, with any of accel, brake, gear, steer and clutch. "
    "For a function from observation to action, use racer.Driver.from_policy."
)
_module_numbers = itertools.count(1)


def _failure(name: str, error: BaseException, advice: str = "") -> RacerError:
    """With the traceback of the user's code, and without the frames of ours that led to it."""
    frames = error.__traceback__
    while frames and (
        frames.tb_frame.f_code.co_filename == __file__ or "importlib" in frames.tb_frame.f_code.co_filename
    ):
        frames = frames.tb_next
    story = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    return RacerError(f"The pilot {name} failed.\n{story}\n{advice}".rstrip())


class OwnPilot(Pilot):
    """It gets a copy of the state, and its mistakes are named. What it prints goes to standard error."""

    def __init__(self, drive: Callable[[Telemetry], Any], name: str, angles: Any = None) -> None:
        self._drive, self._name = drive, name
        chosen = getattr(drive, "angles", self.angles) if angles is None else angles
        listed = list(chosen) if isinstance(chosen, Iterable) else chosen
        self.angles = overlay(Interface(), {"angles": listed}).angles  # which checks them

    def __call__(self, state: Telemetry) -> Array:
        try:
            with redirect_stdout(sys.stderr):
                reply = self._drive(state.copy())
        except (Exception, SystemExit) as error:  # in the user's own code
            misunderstood = isinstance(error, TypeError) and state.counting_down
            raise _failure(self._name, error, OWN_PILOT_CONTRACT if misunderstood else "") from error
        try:
            controls = np.array(make_controls(**reply) if isinstance(reply, Mapping) else reply, float)
        except (TypeError, ValueError):
            controls = np.zeros(0)
        if controls.shape != (len(CONTROL_NAMES),) or not np.isfinite(controls).all():
            raise RacerError(f"The pilot {self._name} returned {reply!r}. {OWN_PILOT_CONTRACT}")
        return controls


def pilot_from_file(file: Path, name: str) -> OwnPilot:
    """Runs the file afresh, so that each car and each race has its own global variables."""
    spec = importlib.util.spec_from_file_location(f"racer_pilot_{next(_module_numbers)}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(file.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it
    try:
        with redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:  # in the user's own code
        raise _failure(name, error) from error
    if not callable(drive := getattr(module, "drive", None)):
        raise RacerError(
            f"{file} has no function drive(state). If it is a program with its own socket, write "
            f"'client:python {file} --port {{port}}'."
        )
    return OwnPilot(drive, name, getattr(module, "angles", None))
