"""racer doctor"""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

from racer.cli.terminal import parse
from racer.outputs.video import find_encoder
from racer.racing.entrants import entrant_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.resources import require_torch
from sim_bridge.cache import cache_folder
from sim_bridge.errors import RacerError
from sim_bridge.field.seats import DEFAULT_TRACK
from sim_bridge.scratch import replacing
from sim_bridge.torcs import catalog
from sim_bridge.torcs.install import find_module, find_torcs
from sim_bridge.torcs.view import has_display

Checks = dict[str, Callable[[], str]]


@dataclass(frozen=True)
class Options:
    """Check the installation, and name the fix for each fault."""


def _torcs() -> str:
    return f"{find_torcs().library}: {len(catalog.tracks())} tracks, {len(catalog.cars())} cars"


def _lap() -> str:
    lap = LocalRunner([entrant_of("scripted")], DEFAULT_TRACK, RaceSettings(laps=1)).run().followed.best_lap
    if lap is None:
        raise RacerError(
            "The scripted driver set no lap, so this TORCS is not the stock one. Reinstall the `torcs` and "
            "`torcs-data` packages."
        )
    return f"the scripted driver laps {DEFAULT_TRACK} over UDP in {lap:.3f} s"


def _torch() -> str:
    require_torch()
    try:
        import torch
    except (ImportError, OSError) as error:
        raise RacerError(f"It does not import ({error}). Run `pip install --force-reinstall torch`.") from None
    return f"{torch.__version__}, {'with' if torch.cuda.is_available() else 'without'} CUDA"


def _cache() -> str:
    try:
        with replacing(probe := cache_folder() / "doctor"):
            pass
        probe.unlink(missing_ok=True)
    except OSError as error:
        raise RacerError(
            f"Cannot write in {cache_folder()}: {error.strerror}. That only costs time, and changes no result. "
            "Set XDG_CACHE_HOME to a folder that you may write in."
        ) from None
    return str(cache_folder())


def _present(found: object, text: str, fix: str) -> str:
    if not found:
        raise RacerError(fix)
    return text


def _extra(package: str, extra: str) -> Callable[[], str]:
    def check() -> str:
        try:
            return f"{package} {version(package)}"
        except PackageNotFoundError:
            raise RacerError(f"In the project's folder, run `pip install -e '.[{extra}]'`.") from None

    return check


NEEDED: Checks = {"TORCS": _torcs, "module": lambda: find_module().name, "engine": _lap, "PyTorch": _torch}
OPTIONAL: Checks = {
    "cache": _cache,
    "window": lambda: _present(
        has_display(), "DISPLAY is set", "DISPLAY is not set; `racer watch --video` needs none."
    ),
    "off screen": lambda: _present(
        shutil.which("Xvfb"), "Xvfb", "Run `sudo apt-get install xvfb` for --video and rendering."
    ),
    "video": find_encoder,
    "ONNX": _extra("onnxruntime", "onnx"),
    "Ray": _extra("ray", "ray"),
    "search": _extra("optuna", "search"),
}
LINUX_ONLY = ("window", "off screen", "video")  # no use without TORCS


def _checks() -> tuple[Checks, Checks]:
    """The needed and the optional ones. Off Linux, the lack of a local engine is no fault that could be fixed."""
    if sys.platform == "linux":
        return NEEDED, OPTIONAL
    optional = {"TORCS": _torcs} | {name: check for name, check in OPTIONAL.items() if name not in LINUX_ONLY}
    return {"PyTorch": _torch}, optional


def run(arguments: list[str]) -> None:
    parse(Options, "doctor", arguments)
    faults: list[str] = []
    needed, optional = _checks()
    for name, check in (needed | optional).items():
        if name == "engine" and faults:
            continue
        try:
            print(f"ok       {name}: {check()}", flush=True)
        except RacerError as error:
            print(f"{'FAULT   ' if name in needed else 'optional'} {name}: {error}", flush=True)
            faults += [name] * (name in needed)
    sys.exit(1 if faults else 0)
