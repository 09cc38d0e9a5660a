"""One run of a sweep, as a script: trains or resumes it, evaluates it, and prints one JSON line."""

import json
import os
import signal
import sys
import threading
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from racer.api import evaluate
from racer.config.conflicts import config_from
from racer.config.file import read_values
from racer.consent import remember, requests_in, trusting
from racer.training import runs
from racer.training.run_folder import RunFolder
from sim_bridge.errors import RacerError, unexpected


def _take_standard_input() -> int:
    """On Windows, loading a library or starting a program may hang for as long as a thread waits on standard input."""
    line = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return line


def _follow_sweep(line: int) -> None:
    while os.read(line, 1):
        pass
    signal.raise_signal(signal.SIGTERM)  # training saves on it; on Windows, os.kill would leave it no time to


def _finish(folder: Path, config_file: Path) -> dict[str, Any]:
    config = config_from(read_values(config_file, "surrogateescape"))
    remember(requests_in(asdict(config)))  # the sweep has just written it, from the user's command
    config = replace(config, collectors=config.collectors or 1)  # the other cores are the other runs'
    run = runs.resume(folder, {}) if RunFolder(folder).config_file.exists() else runs.start(config, folder)
    if not run.finished:
        sys.exit(1)
    return evaluate(folder, robots=False)[0]


if __name__ == "__main__":
    threading.Thread(target=_follow_sweep, args=[_take_standard_input()], daemon=True).start()
    try:
        with trusting("--trust" in sys.argv[3:]):
            row = _finish(Path(sys.argv[1]), Path(sys.argv[2]))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        row = {"error": str(error if isinstance(error, RacerError) else unexpected(error))}
    print(json.dumps(row))
