"""The `racer` command. Each subcommand is imported only when it is asked for."""

import os
import signal
import sys
from importlib import import_module
from importlib.metadata import version

COMMANDS = {
    "train": "Train a driver, or resume a run",
    "evaluate": "Time a driver's laps beside the built-in robots' best of five",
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
)


def main(arguments: list[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "help", "--version"):
        print(f"torcs-racer {version('torcs-racer')}" if command == "--version" else USAGE)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are too small for threads to pay
    from racer.cli.terminal import complain, show_warnings
    from sim_bridge.errors import RacerError, unknown

    show_warnings()
    for number in (signal.SIGINT, signal.SIGTERM):  # a script's background job inherits an ignored SIGINT
        signal.signal(number, signal.default_int_handler)
    try:
        if command not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        import_module(f"racer.cli.{'listing' if command == 'list' else command}").run(rest)
    except RacerError as error:
        complain(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        complain(f"{error.filename or 'The system refused'}: {error.strerror or error}.")
        sys.exit(1)
