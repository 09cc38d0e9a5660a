"""A user's function as a pilot, given directly or in a Python file."""

import difflib
import inspect
import math
import os
import shlex
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.pilots import snakeoil, snakeoil_source
from sim_bridge.pilots.own_program import OwnProgram, prints_diverted
from sim_bridge.pilots.own_stand_ins import Greeted, Overreach
from sim_bridge.pilots.pilot import Pilot
from sim_bridge.scr.telemetry import CONTROL_NAMES, META, Telemetry, make_controls
from sim_bridge.settings import overlay
from sim_bridge.task.driving.interface import Interface

OWN_PILOT_CONTRACT = (
    "A pilot takes a Telemetry and returns a dict of finite numbers, with any of accel, brake, gear, steer and clutch; "
    "or it takes a snakeoil client and sets them in c.R.d. For a function from observation to action, use "
    "racer.Driver.from_policy."
)
OTHER_WORDS = dict.fromkeys(("throttle", "gas", "accelerate", "acceleration", "accelerator"), "accel")
OTHER_WORDS |= {"braking": "brake"}
LIKENESS = 0.75  # of a misspelt control to the right one; "prev_steer" has less
_NO_CONTROLS = make_controls().tolist()
_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__))


def _failure(name: str, error: BaseException, advice: str = "") -> RacerError:
    """With the traceback of the user's code, and without the frames of ours and Python's that led to it."""
    story = traceback.TracebackException.from_exception(error)
    story.stack[:] = [frame for frame in story.stack if not frame.filename.startswith((_OUR_FOLDER, "<frozen import"))]
    return RacerError(f"The pilot {name} failed.\n{''.join(story.format()).rstrip()}\n{advice}".rstrip())


@lru_cache(maxsize=64)
def _checked_angles(angles: Any) -> tuple[float, ...]:
    return overlay(Interface(), {"angles": list(angles) if isinstance(angles, tuple) else angles}).angles


@lru_cache(maxsize=256)
def control_meant_by(key: object) -> str:
    word = str(key).lower()
    return OTHER_WORDS.get(word) or "".join(difflib.get_close_matches(word, CONTROL_NAMES, 1, LIKENESS))


def _number(name: str, value: Any) -> float:
    if isinstance(value, float | int):
        return float(value)
    numbers = np.asarray(value, float).ravel()
    return float(numbers[0] if name == "focus" else numbers.item())  # a server reads only the first direction


class OwnPilot(Pilot):
    """It gets a copy of the state, and its mistakes are named. What it prints goes to standard error."""

    _turn: AbstractContextManager[None] = nullcontext()  # surrounds the user's code
    has_stopped = False  # it has given up, and its car only brakes

    def __init__(
        self, drive: Callable[[Any], Any], name: str, angles: Any = None, variables: Mapping[str, Any] | None = None
    ) -> None:
        """`variables` are the global ones of the file that offers the function."""
        self._drive, self._name = drive, name
        self._takes_a_client = snakeoil_source.takes_a_client(drive)
        self._client: snakeoil.Client | None = None
        self._sent: dict[str, Any] = {}  # the client's latest controls
        self._sets_controls = self.has_stopped = False
        function = inspect.unwrap(getattr(drive, "func", drive))
        self._their_client = snakeoil_source.client_class(variables or {}, getattr(function, "__globals__", {}))
        if angles is None:
            angles = drive.angles if hasattr(drive, "angles") else self._greeting_angles()
        try:
            self.angles = _checked_angles(tuple(angles) if isinstance(angles, Iterable) else angles)
        except (RacerError, TypeError):
            raise RacerError(
                f"The pilot {name} has `angles` = {angles!r}. That name sets the range finders, so it must hold 19 "
                "numbers from -90 to 90."
            ) from None

    def _greeting_angles(self) -> tuple[float, ...]:
        angles = snakeoil_source.greeting_angles(self._their_client) if self._their_client else self.angles
        if angles is None:
            warn_once(
                f"The snakeoil client of {self._name} does not show which range finders it asks for, so it gets "
                "snakeoil's usual ones. To choose others, set `angles` to their 19 directions."
            )
        return angles or self.angles

    def _client_at(self, state: Telemetry) -> snakeoil.Client:
        if not self._client:
            action = self._their_client and snakeoil_source.action_class(self._their_client)
            self._client = snakeoil.Client((action or snakeoil.DriverAction)())
            self._client.S.d.update(snakeoil.readings_of(state))
            self._sent = dict(self._client.R.d)
        return self._client

    def _ask(self, state: Telemetry) -> Any:
        if self._client or self._takes_a_client:
            client = self._client_at(state)
            client.S.d.update(snakeoil.readings_of(state))
            return self._clipped(client, self._drive(client))
        sensors = snakeoil.Sensors(state, self._client_at)
        reply = self._drive(sensors)
        if not self._client:
            return reply
        vars(self._client).update(sensors.notes())
        return self._clipped(self._client, reply)

    def _clipped(self, client: snakeoil.Client, reply: Any) -> Mapping[str, Any]:
        """The controls as snakeoil would send them. It ignores what a function returns, but here some only return."""
        controls = client.R.d
        self._sets_controls = self._sets_controls or any(self._sent.get(key) is not controls[key] for key in controls)
        is_answer = isinstance(reply, Mapping) and reply is not controls
        if is_answer and (not self._sets_controls or set(reply) <= set(CONTROL_NAMES)):
            controls.update(reply)
        with suppress(TypeError):  # what is no number is named later
            client.R.clip_to_limits()
        self._sent = dict(client.R.d)
        return reply if is_answer and not self._sets_controls else self._sent

    def _advice(self, error: BaseException, state: Telemetry) -> str:
        return OWN_PILOT_CONTRACT if isinstance(error, TypeError) and state.counting_down else ""

    def __call__(self, state: Telemetry) -> Array:
        if self.has_stopped:
            return make_controls(brake=1)
        try:
            with prints_diverted, self._turn:
                reply = self._ask(state)
        except (Exception, SystemExit, Overreach) as error:  # in the user's own code
            raise _failure(self._name, error, self._advice(error, state)) from error
        controls = self._controls_in(reply)
        if controls[META]:
            warn_once(f"The pilot {self._name} asked for a restart, so its car stops.")
            self.has_stopped = True
            return make_controls(brake=1)
        return controls

    def _controls_in(self, reply: Any) -> Array:
        rounds = reply is self._sent
        try:
            values = self._by_name(reply) if isinstance(reply, Mapping) else np.array(reply, float).tolist()
            if len(values) == len(CONTROL_NAMES) and math.isfinite(sum(values)):
                return np.array([round(value, snakeoil.DECIMALS) for value in values] if rounds else values)
        except (TypeError, ValueError, IndexError, OverflowError, RuntimeError):  # the last, a tensor with a gradient
            pass
        raise RacerError(f"The pilot {self._name} {self._told(reply)}. {OWN_PILOT_CONTRACT}")

    def _told(self, reply: Any) -> str:
        return f"left c.R.d as {reply!r}" if reply is self._sent else f"returned {reply!r}"

    def _by_name(self, reply: Mapping[Any, Any]) -> list[float]:
        values: list[float] = _NO_CONTROLS.copy()
        for key, value in reply.items():
            if key in CONTROL_NAMES:
                values[CONTROL_NAMES.index(key)] = _number(key, value)
            elif (meant := control_meant_by(key)) or reply is not self._sent:
                hint = f"Did you mean {meant!r}?" if meant else OWN_PILOT_CONTRACT
                raise RacerError(f"The pilot {self._name} {self._told(reply)}, but {key!r} is no control. {hint}")
            else:  # snakeoil drivers keep notes there, which a server skips
                warn_once(f"The pilot {self._name} sets c.R.d[{key!r}], which is no control and has no effect.")
        return values


class _FilePilot(OwnPilot):
    def __init__(self, file: Path, name: str) -> None:
        self._file, self._name = file, name
        self._load()

    def _load(self) -> None:
        self._turn = self._program = program = OwnProgram(self._file)
        try:
            try:
                variables = program.run()
            except Greeted:
                raise RacerError(f"{self._file} connects to a server as soon as it is run. {self._as_client}") from None
            except Overreach:
                raise RacerError(
                    f"The pilot {self._name} starts a race as soon as it is run. Put that under "
                    '`if __name__ == "__main__":`.'
                ) from None
            except (Exception, SystemExit) as error:  # in the user's own code
                raise _failure(self._name, error, self._file_advice(error)) from error
            super().__init__(self._function_in(variables), self._name, variables.get("angles"), variables)
        except BaseException:
            self._close()
            raise
        self._is_loaded = True

    @property
    def _as_client(self) -> str:
        command = shlex.quote(f"client:python {shlex.quote(str(self._file))}")
        return f"To run it whole, as a program with its own socket, give {command}; add {{port}} where it takes a port."

    def _function_in(self, variables: dict[str, Any]) -> Callable[[Any], Any]:
        """`drive`; or else what a snakeoil script's main loop calls; or else its one function such as drive_example."""
        loop = snakeoil_source.main_loop(self._program.source)
        looped = {name: snakeoil_source.named(name, variables) for name in loop.drivers} if loop else {}
        if callable(drive := variables.get("drive")):
            if any(map(callable, looped.values())) and drive not in looped.values():
                warn_once(f"{self._name} races with its function drive, although its main loop calls another.")
            return drive
        offered = looped if loop else {name: value for name, value in variables.items() if name.startswith("drive_")}
        names = [name for name, value in offered.items() if callable(value)]
        prepared = loop.preparations(variables) if loop else []
        if len(names) == 1 and len(looped) <= 1 and not prepared:
            warn_once(f"{self._name} races with its function {names[0]}. Its main block does not run.")
            return offered[names[0]]
        advice = f" Its main block, which sets up {', '.join(prepared)}, would not run." if prepared else ""
        if names:
            advice += f" To race {' or '.join(names)} alone, add a line such as `drive = {names[-1]}`."
        raise RacerError(f"{self._file} has no function drive(state).{advice} {self._as_client}")

    def _file_advice(self, error: BaseException) -> str:
        missing = error.filename if isinstance(error, FileNotFoundError) else None
        if isinstance(missing, str | Path) and (self._program.file.parent / missing).exists():
            return (
                f"{missing} lies beside {self._file.name}, but a relative path starts in the current folder. Race from "
                f"that folder, or open Path(__file__).parent / {str(missing)!r}."
            )
        is_script = b"get_servers_input" in self._program.source  # whose main block may have set something up
        return self._as_client if is_script and isinstance(error, NameError | AttributeError | TypeError) else ""

    def _advice(self, error: BaseException, state: Telemetry) -> str:
        if isinstance(error, Greeted):
            return f"It connects to a server by itself. {self._as_client}"
        return self._file_advice(error) or super()._advice(error, state)

    def _close(self) -> None:
        self._is_loaded, self._client = False, None
        try:
            self._program.close()
        except (Exception, SystemExit) as error:  # in a function that it gave to atexit; the race itself stands
            warn_once(str(_failure(self._name, error)))

    @contextmanager
    def started(self) -> Iterator[None]:
        if not self._is_loaded:
            self._load()
        try:
            yield
        finally:
            self._close()


def pilot_from_file(file: Path, name: str) -> OwnPilot:
    """Runs the file afresh, so that each car and each race has its own global variables and its own modules."""
    return _FilePilot(file, name)
