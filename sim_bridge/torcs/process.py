"""One TORCS child process: started in a private profile, ended by its id, and dead with its parent."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from sim_bridge.errors import RacerError, TorcsFault
from sim_bridge.torcs.install import PREFIX_VARIABLE
from sim_bridge.torcs.player import instructions
from sim_bridge.torcs.profile import write_profile
from sim_bridge.torcs.race import SCR_MODULE, Race
from sim_bridge.torcs.shared import describe_telemetry
from sim_bridge.torcs.track_model import provide_model
from sim_bridge.torcs.view import View, end_process, start_screen

START_PATIENCE = 120.0  # some robots plan their line for a long time on a long track
Event = dict[str, Any]

_REFUSALS = {
    "layout": "This TORCS is not the stock 1.3.7 build, so its memory cannot be read safely. Install Debian's or "
    f"Ubuntu's `torcs` package (or point {PREFIX_VARIABLE} at one), or reach this one with --connect.",
    "build": "The C module was built from another version of torcs-racer. Install the package again to rebuild it.",
    "cars": "TORCS could not put every car on the grid.",
    "race": "TORCS could not read the race file.",
    "camera": "This OpenGL cannot draw off screen, which a car's camera needs. Set LIBGL_ALWAYS_SOFTWARE=1.",
    "human": "This TORCS has no module for human drivers. Install Debian's or Ubuntu's whole `torcs` package.",
    "memory": "TORCS ran out of memory. Use fewer cars.",
    "disk": "TORCS could not write to the temporary folder. Free some space, or set TMPDIR.",
}


def last_lines(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 2000))
        if lines := file.read().decode(errors="replace").strip().splitlines()[-8:]:
            return " Its last output:\n  " + "\n  ".join(lines)
    return " It printed nothing."


def _release(resources: ExitStack, owner: int) -> None:
    if os.getpid() == owner:  # a forked copy must leave the TORCS of its parent alone
        resources.close()


class TorcsProcess:
    def __init__(
        self, race: Race, settings: Mapping[str, object], descriptors: Sequence[int] = (), view: View | None = None
    ) -> None:
        torcs = race.track.torcs
        self.events: list[Event] = []
        self._events_read = 0
        with ExitStack() as resources:
            self.folder = Path(tempfile.mkdtemp(prefix="torcs-racer-"))
            resources.callback(shutil.rmtree, self.folder, ignore_errors=True)
            write_profile(self.folder, race, view)
            environment = {name: text for name, text in os.environ.items() if not name.startswith("RACER_")}
            rules = {
                "CARS": len(race.grid),
                "NO_DAMAGE": int(not race.count_damage),
                "NO_LAP_LIMIT": int(not race.lap_limit),
            }
            rules["NOISE_SEED"] = -1 if race.noise_seed is None else race.noise_seed
            settings = {**rules, "SHARED_TELEMETRY": describe_telemetry(), **settings}
            settings |= view.module_settings() if view else {}
            if view and view.with_person:
                settings |= {"PERSON": view.followed, "INSTRUCTIONS": "\n".join(instructions(torcs))}
            environment |= {f"RACER_{name}": str(setting) for name, setting in settings.items()}
            # An unpacked TORCS finds its unpacked dependencies in the two folders above its own.
            libraries = [torcs.library / "lib", *torcs.library.parents[:2]]
            environment["LD_LIBRARY_PATH"] = ":".join(
                filter(None, [*map(str, libraries), os.environ.get("LD_LIBRARY_PATH")])
            )
            if view and not race.track.is_stock:
                provide_model(self.folder, torcs, race.track, environment)
            # Relative, because the loader cannot take a colon or a space in the temporary folder's name.
            environment["LD_PRELOAD"] = f"../lib/drivers/{SCR_MODULE}/{SCR_MODULE}.so"
            if view and not view.on_screen:
                screen, environment["DISPLAY"] = start_screen(view)
                resources.callback(end_process, screen, grace=2)
            if view and view.is_for_cameras_alone:
                environment["LP_NUM_THREADS"] = "0"  # Mesa's threads cost more than they save on a small picture
            command: list[str | Path] = [
                torcs.program,
                "-l",
                self.folder,
                "-L",
                self.folder / "lib",
                "-D",
                self.folder / "data",
            ]
            with (self.folder / "output.log").open("wb") as log:
                self._process = subprocess.Popen(
                    [*command, "-r", self.folder / "race.xml"],
                    cwd=self.folder / "data",
                    env=environment,
                    stdin=subprocess.PIPE,  # its end tells TORCS that we are gone
                    stdout=log,
                    stderr=log,
                    pass_fds=descriptors,
                    start_new_session=True,  # Ctrl-C is ours to handle
                )
            resources.callback(end_process, self._process)
            self.close = weakref.finalize(self, _release, resources.pop_all(), os.getpid())

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def new_events(self) -> list[Event]:
        """Reads what the module has announced since the last call; `events` keeps the current race's."""
        try:
            with (self.folder / "events.jsonl").open("rb") as file:
                file.seek(self._events_read)
                text = file.read()
        except FileNotFoundError:
            return []
        whole = text[: text.rfind(b"\n") + 1]
        self._events_read += len(whole)
        fresh = [
            json.loads(line.replace(b"-nan", b"NaN").replace(b"nan", b"NaN").replace(b"inf", b"Infinity"))
            for line in whole.splitlines()
        ]
        for event in fresh:
            if event["event"] == "ready":
                self.events = []
            self.events.append(event)
        return fresh

    def wait_for(self, kind: str, patience: float = START_PATIENCE) -> Event:
        deadline = time.monotonic() + patience
        while True:
            running = self.running
            self.new_events()
            for event in self.events:
                if event["event"] == kind:
                    return event
            if not running or time.monotonic() > deadline:
                raise self.fault(f"did not get ready in {patience:g} s")
            time.sleep(0.002)

    def wait(self, patience: float | None) -> list[Event]:
        """Waits for the race to end by itself, and returns the new events."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        return self.new_events()

    def stop(self) -> None:
        """Ends the race now, with its results announced and its clients told."""
        self._process.terminate()
        self.wait(5)

    def fault(self, symptom: str) -> RacerError:
        """The error for a TORCS that has failed us: how it ended or, if it still runs, the symptom."""
        self.wait(0.2)
        output = last_lines(self.folder / "output.log")
        for event in self.events:
            if event["event"] == "failed":
                return RacerError(_REFUSALS[event["reason"]] + output)
        if (status := self._process.poll()) is not None:
            symptom = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        return TorcsFault(f"TORCS {symptom}.{output}")
