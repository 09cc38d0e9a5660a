"""Finds stock TORCS and our module for it."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from sim_bridge.errors import RacerError

PREFIX_VARIABLE = "RACER_TORCS"
WAY_OUT = "Without a local engine, `--connect HOST:PORT` drives any TORCS that has an SCR server."


@dataclass(frozen=True)
class Installation:
    library: Path
    data: Path

    @property
    def program(self) -> Path:
        return self.library / "torcs-bin"


def find_torcs() -> Installation:
    if sys.platform != "linux":
        raise RacerError(f"The local engine runs on Linux only (on Windows, inside WSL). {WAY_OUT}")
    chosen = os.environ.get(PREFIX_VARIABLE)
    roots = (
        [Path(chosen).expanduser().resolve() / part for part in ("usr", "")]
        if chosen
        else [Path("/usr"), Path("/usr/local")]
    )
    for root in roots:
        programs = [*sorted(root.glob("lib/*/torcs/torcs-bin")), *sorted(root.glob("lib*/torcs/torcs-bin"))]
        data = root / "share/games/torcs"
        if programs and (data / "tracks").is_dir():
            return Installation(programs[0].parent, data)
    if chosen:
        raise RacerError(
            f"{PREFIX_VARIABLE} is {chosen}, but no TORCS is there. Point it at the folder that holds "
            "usr/lib/*/torcs and usr/share/games/torcs, or unset it."
        )
    raise RacerError(
        f"TORCS is not installed. Run `sudo apt-get install torcs`, or set {PREFIX_VARIABLE} to an unpacked copy. "
        f"{WAY_OUT}"
    )


def find_module() -> Path:
    built = sorted((Path(__file__).parents[1] / "native").glob("scr_server*.so"))
    if not built:
        raise RacerError(
            "torcs-racer was installed without its TORCS module. On Linux, install a C compiler "
            f"(`sudo apt-get install gcc libc6-dev`) and reinstall the package with `--no-cache-dir`. {WAY_OUT}"
        )
    return built[0]


def has_engine() -> bool:
    try:
        find_torcs()
        find_module()
    except RacerError:
        return False
    return True
