"""Finds stock TORCS and our module for it, and says which TORCS it is to stand in for."""

import os
import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.torcs.own_torcs import Contents, find_contents, stated_version

STOCK, OLDER = VERSIONS = ("1.3.7", "1.3.4")
PREFIX_VARIABLE = "RACER_TORCS"
WAY_OUT = "Without a local engine, `--connect HOST:PORT` drives any TORCS that has an SCR server."


@dataclass(frozen=True)
class Installation:
    """The program and the robots are always stock TORCS's. The cars, tracks and rules may be another's."""

    library: Path
    data: Path
    version: str = STOCK
    folder: Path | None = None  # of the user's own TORCS
    own_data: Path | None = None  # within that folder

    def __str__(self) -> str:
        return f"the TORCS in {self.folder}" if self.folder else f"TORCS {self.version}"

    @property
    def reference(self) -> str:
        """The spelling to store: a version, or the full path of the user's own TORCS."""
        return str(self.folder or self.version)

    @property
    def is_stock(self) -> bool:
        return self.reference == STOCK

    @property
    def contents(self) -> Contents:
        return Contents(self.own_data or self.data)

    @property
    def program(self) -> Path:
        return self.library / "torcs-bin"


def torcs_reference(name: str) -> str:
    """The spelling to store, of a version or of the folder of a user's own TORCS. It needs no local engine."""
    if name in VERSIONS:
        return name
    path = Path(os.path.expanduser(name))
    if not (name and os.path.exists(path)):
        raise RacerError(f"Unknown TORCS {name!r}. Choose {STOCK} or {OLDER}, or name the folder of your own TORCS.")
    return str((path.parent if path.is_file() else path).resolve())


@lru_cache(maxsize=16)
def _own_torcs(stock: Installation, folder: Path) -> Installation:
    contents = find_contents(folder)
    stated = stated_version(contents)
    version = OLDER if int(stated.rpartition(".")[2]) <= 4 else STOCK
    if stated != version:
        warn_once(f"The TORCS in {folder} is {stated}. Its cars and tracks are raced by the rules of {version}.")
    return replace(stock, version=version, folder=folder, own_data=contents.data)


def find_torcs(which: str | Installation = STOCK) -> Installation:
    """By a version, or by the folder of a user's own TORCS."""
    if isinstance(which, Installation):
        return which
    reference, stock = torcs_reference(which), _stock_torcs()
    return replace(stock, version=reference) if reference in VERSIONS else _own_torcs(stock, Path(reference))


def _stock_torcs() -> Installation:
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
