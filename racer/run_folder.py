"""A run's folder: its config, checkpoint, best driver and history."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from racer.config import Config
from racer.config_file import read_values
from racer.driving.driver import BEST_FOLDER
from sim_bridge.errors import RacerError
from sim_bridge.settings import overlay


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file, self.checkpoint = path / "config.toml", path / "checkpoint.safetensors"
        self.best, self.history_file, self.tensorboard = (
            path / BEST_FOLDER,
            path / "history.jsonl",
            path / "tensorboard",
        )

    @classmethod
    def create(cls, path: Path | None, label: str) -> "RunFolder":
        """The given folder if it is new or empty, or else the first free runs/LABEL-N."""
        try:
            if path is None:
                for number in count(1):
                    with suppress(FileExistsError):
                        (path := Path("runs", f"{label}-{number}")).mkdir(parents=True)
                        break
            assert path
            path.mkdir(parents=True, exist_ok=True)
            if any(child.name != ".lock" for child in path.iterdir()):
                raise RacerError(
                    f"{path} is not empty, and a run is never overwritten. Choose another --out, or continue with "
                    f"--resume {path}."
                )
        except OSError as error:
            raise RacerError(f"Cannot make the run folder {path}: {error.strerror}. Choose another --out.") from None
        return cls(path)

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system drops the lock when its process dies."""
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise RacerError(
                f"Another process is training in {self.path}. Stop it first, or choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def config(self) -> Config:
        if not self.config_file.is_file():
            raise RacerError(f"{self.path} is no run folder: it has no {self.config_file.name}.")
        return overlay(Config(), read_values(self.config_file))

    def history(self) -> list[dict[str, Any]]:
        records = []
        with suppress(FileNotFoundError), self.history_file.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                with suppress(ValueError):  # a kill may have cut the last line
                    records.append(json.loads(line))
        return records
