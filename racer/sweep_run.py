"""One run of a sweep, as a script: trains or resumes it, evaluates it, and prints one JSON line."""

import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from racer import training
from racer.api import evaluate
from racer.config import Config
from racer.config_file import read_values
from racer.run_folder import RunFolder
from sim_bridge.errors import RacerError
from sim_bridge.settings import overlay


def _follow_sweep() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)  # training saves on it


def _finish(folder: Path, config_file: Path) -> dict[str, Any]:
    begun = RunFolder(folder).config_file.exists()
    run = training.resume(folder, {}) if begun else training.start(overlay(Config(), read_values(config_file)), folder)
    if not run.finished:
        sys.exit(1)
    return evaluate(folder, robots=False)[0]


if __name__ == "__main__":
    threading.Thread(target=_follow_sweep, daemon=True).start()
    try:
        print(json.dumps(_finish(*map(Path, sys.argv[1:]))))
    except RacerError as error:
        print(json.dumps({"error": str(error)}))
