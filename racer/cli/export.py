"""racer export"""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from racer.cli.terminal import (
    DriverName,
    File,
    TrackName,
    parse,
)
from racer.drivers.driver import Driver, load
from racer.outputs.destination import writing
from racer.outputs.export.onnx_model import write_onnx
from racer.outputs.export.standalone import write_standalone
from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once


@dataclass(frozen=True)
class Options:
    """Write a driver as one Python file that needs only numpy and drives any SCR server, or its network as ONNX."""

    driver: Positional[DriverName]
    """A run folder, a driver folder or a shipped driver."""
    out: File = Path("driver.py")
    """The file to write: FILE.py or FILE.onnx."""
    track: TrackName = ""
    """The track whose map the Python file carries; by default the driver's first. champion also has every stock one."""


def _export(driver: Driver, options: Options) -> None:
    kind = options.out.suffix.lower()
    if kind == ".py":
        write_standalone(driver, options.track, options.out)
        print(f"Wrote {options.out}. Run it with: python3 {options.out} --host localhost --port 3001")
        if driver.setup or driver.fuel:
            warn_once(
                f"{driver.name} was trained with its own set-up or fuel load, and SCR gives a client no way to ask for "
                "those. Set them on the server, as `racer serve --setup FILE --fuel LITRES` does."
            )
    elif kind == ".onnx":
        difference = write_onnx(driver.policy, options.out)
        print(f"Wrote {options.out}; onnxruntime agrees with the driver to {difference:.1e}.")
    else:
        raise RacerError(f"--out is {options.out}, but must end in .py or .onnx.")


def run(arguments: list[str]) -> None:
    options = parse(Options, "export", arguments)
    with writing([options.out], options.driver, options.track):
        _export(load(options.driver), options)
