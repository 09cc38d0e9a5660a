"""A run's folder: its config, checkpoint, best driver and history."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from racer.config.conflicts import config_from
from racer.config.file import read_values
from racer.config.schema import Config
from racer.consent import requests_in, require_consent
from racer.drivers.driver import BEST_FOLDER, DRIVER_FILE, SOLO_FOLDER
from racer.resources import usable_cores
from sim_bridge.errors import RacerError

log = logging.getLogger("racer")


def check_plain(folder: Path, members: Iterable[Path]) -> None:
    """Before reading or writing these members of a folder, which may have come from someone else."""
    for member in members:
        if member.is_symlink():
            require_consent(folder, [f"follow the link {str(member)!r} to {os.path.realpath(member)!r}"])
        if member.exists() and not (member.is_file() or member.is_dir()):
            raise RacerError(f"{member} is a pipe or a device, not a file. Restore it from a copy.")


def _is_record(record: Any) -> bool:
    """Whether a line of the history has what its readers rely on."""
    if not (isinstance(record, dict) and isinstance(episodes := record.get("episodes", []), list)):
        return False
    if not all(isinstance(episode, dict) for episode in episodes):
        return False
    numbers = [record.get("steps"), record.get("seconds"), *(record[tag] for tag in record if "/" in tag)]
    numbers += [episode.get("from_start", 0) for episode in episodes]
    return all(isinstance(number, int | float) for number in numbers)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file, self.checkpoint = path / "config.toml", path / "checkpoint.safetensors"
        self.best, self.history_file, self.tensorboard = (
            path / BEST_FOLDER,
            path / "history.jsonl",
            path / "tensorboard",
        )
        self.lock = path / ".lock"

    @property
    def solo(self) -> "RunFolder":
        """In a run with racecraft, that of the first phase."""
        return RunFolder(self.path / SOLO_FOLDER)

    def specialist(self, track: str) -> "RunFolder":
        return RunFolder(self.path / "specialists" / track)

    @property
    def careful(self) -> "RunFolder":
        """Of a specialist, its second try."""
        return RunFolder(self.path / "careful")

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
            if any(child != cls(path).lock for child in path.iterdir()):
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
        check_plain(self.path, [self.lock])
        lock = FileLock(self.lock, timeout=0)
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
        """To look at. Training takes `config_to_resume`."""
        check_plain(self.path, [self.config_file, self.checkpoint])
        if not self.config_file.is_file():
            raise RacerError(f"{self.path} is no run folder: it has no {self.config_file.name}.")
        return config_from(read_values(self.config_file, "surrogateescape"))  # as it was written

    def config_to_resume(self) -> Config:
        """With consent to all that training would do. A run moves to Ray only when it is told to anew."""
        config = self.config()
        config = replace(config, ray="", collectors=0 if config.ray else min(config.collectors, usable_cores()))
        check_plain(self.path, [self.solo.path, self.solo.config_file, self.solo.checkpoint])
        for phase in (self, self.solo):
            check_plain(self.path, [phase.history_file, phase.best, phase.best / DRIVER_FILE, phase.tensorboard])
            check_plain(self.path, phase.tensorboard.glob("*"))
        acted_on = asdict(config) | {"start_from": ""}  # the checkpoint has taken that driver's place
        require_consent(self.config_file, requests_in(acted_on, self.path))
        return config

    def whole_history(self) -> list[dict[str, Any]]:
        """Of both phases, with the second's steps and seconds counted on from the first's."""
        check_plain(self.path, [self.solo.path])
        first = self.solo.history() if self.solo.path.is_dir() else []
        before = first[-1] if first else {"steps": 0, "seconds": 0}
        return first + [
            record | {name: before[name] + record[name] for name in ("steps", "seconds")} for record in self.history()
        ]

    def history(self) -> list[dict[str, Any]]:
        check_plain(self.path, [self.history_file])
        records, damaged = [], []
        with suppress(FileNotFoundError), self.history_file.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                record = None
                with suppress(ValueError, RecursionError):
                    record = json.loads(line)
                if record is not None and _is_record(record):
                    records.append(record)
                elif line.strip() and line.endswith("\n"):  # a kill may have cut the last line, which is no news
                    damaged.append(number)
        if damaged:
            log.warning("%s: %d damaged lines are left out, from line %d.", self.history_file, len(damaged), damaged[0])
        return records
