"""The `racer` command. Each subcommand is imported only when it is asked for."""

import codecs
import io
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from racer.importing import without_garbage_collection
from racer.training.signals import ending_at_once, handling

COMMANDS = {
    "train": "Train a driver, or resume a run",
    "imitate": "Clone a robot, a driver or a recording into a driver",
    "evaluate": "Time a driver's laps beside the built-in robots' best of five",
    "compare": "Race drivers against each other, and tell a real difference from chance",
    "league": "Run a season of qualifying, heats and finals for many teams",
    "watch": "Watch a race in TORCS's 3D window, or film it",
    "report": "Write an HTML page of learning curves and telemetry",
    "export": "Write a driver as ONNX, or as one standalone Python file",
    "serve": "Run TORCS as an SCR server for other clients",
    "replay": "Drive a recording again, or export it as CSV",
    "dashboard": "Drive an LCD from telemetry sent over UDP",
    "sweep": "Train many runs, or search for good settings",
    "list": "Show tracks, cars, robots, presets and shipped drivers",
    "doctor": "Check the installation",
}
USAGE = (
    "usage: racer COMMAND [OPTIONS]\n\nTrain a driver in real TORCS, time it and watch it race.\n\n"
    + "".join(f"  {name:<10} {summary}\n" for name, summary in COMMANDS.items())
    + "\n`racer COMMAND --help` lists the options. Start with `racer train`."
    + "\nAny command takes --trust, which lets a file from someone else run, import or contact what it asks for."
)


def _spell(error: Any) -> tuple[str | bytes, int]:
    """A file name keeps its bytes, so that a printed command works. Other letters are written as escapes."""
    with suppress(UnicodeError):
        return codecs.lookup_error("surrogateescape")(error)
    return codecs.backslashreplace_errors(error)


def _mend_streams() -> None:
    """A closed stream becomes the null device, before another file takes its number, and no letter stops the output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, stream := open(os.devnull, mode))  # noqa: SIM115 (for as long as we run)
            os.set_inheritable(stream.fileno(), True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("racer", _spell)
        sys.stdout.reconfigure(errors="racer")


def _dispatch(command: str = "--help", *arguments: str) -> None:
    if command in ("-h", "--help", "help"):
        print(USAGE)
    elif command == "--version":
        print(f"torcs-racer {import_module('importlib.metadata').version('torcs-racer')}")
    elif command in COMMANDS:
        with ending_at_once(), without_garbage_collection():
            module = import_module(f"racer.cli.{'listing' if command == 'list' else command}")
        module.run(list(arguments))
    else:
        raise import_module("sim_bridge.errors").unknown("command", command, COMMANDS)


def _run(words: list[str]) -> int:
    """Gives the exit status."""
    with ending_at_once(), without_garbage_collection():
        from racer.cli.terminal import complain, explain, show_warnings
        from racer.consent import trusting

    show_warnings()
    try:
        with trusting("--trust" in words):
            _dispatch(*(word for word in words if word != "--trust"))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return 141
    except Exception as error:
        with suppress(OSError):
            complain(explain(error))
        return 1
    return 0


def main(arguments: list[str] | None = None) -> None:
    try:
        with handling(signal.default_int_handler):  # also where a script's background job inherits an ignored SIGINT
            _mend_streams()
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are too small for threads to pay
            status = _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        status = 130
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or Python would complain of it once more as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if status:
        sys.exit(status)
