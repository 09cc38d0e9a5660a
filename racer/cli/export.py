"""racer export"""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from racer.cli.terminal import check_writable, parse
from racer.outputs.export.onnx_model import write_onnx
from racer.outputs.export.standalone import write_standalone
from racer.racing.driver import load
from sim_bridge.errors import RacerError


@dataclass(frozen=True)
class Options:
    """Write a driver as one Python file that needs only numpy and drives any SCR server, or its network as ONNX."""

    driver: Positional[str]
    """A run folder, a driver folder or a shipped driver."""
    out: Path = Path("driver.py")
    """The file to write: FILE.py or FILE.onnx."""
    track: str = ""
    """The track whose map the Python file carries; by default the driver's first."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "export", arguments)
    driver, kind = load(options.driver), options.out.suffix.lower()
    check_writable(options.out)
    if kind == ".py":
        write_standalone(driver, options.track or driver.tracks[0], options.out)
        print(f"Wrote {options.out}. Run it with: python {options.out} --host localhost --port 3001")
    elif kind == ".onnx":
        print(
            f"Wrote {options.out}; onnxruntime agrees with the driver to {write_onnx(driver.policy, options.out):.1e}."
        )
    else:
        raise RacerError(f"--out is {options.out}, but must end in .py or .onnx.")
