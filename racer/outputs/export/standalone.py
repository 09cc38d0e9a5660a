"""One Python file that drives any SCR server with numpy alone.

It is made from the very modules that drive in `racer evaluate`, so the two cannot drift apart.
"""

import ast
import base64
import io
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from racer.drivers.driver import Driver
from racer.drivers.entrant import DriverEntrant
from racer.policies.network import NetworkPolicy
from racer.storage import write_text
from sim_bridge.errors import RacerError
from sim_bridge.plugins import is_plugin
from sim_bridge.road.track_map import TrackMap
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.stock_maps import stock_maps

MAIN_MODULES = ("racer.policies.network", "racer.piloting.assembly", "racer.outputs.export.standalone_main")
OWN_PACKAGES = ("racer.", "sim_bridge.")


def _gather(module: str, imports: dict[str, None], bodies: dict[str, str]) -> None:
    """Adds a module's source after that of the modules which it imports from."""
    spec = find_spec(module)
    assert spec and spec.origin
    source = Path(spec.origin).read_text("utf-8")
    lines, statements = source.splitlines(), ast.parse(source).body
    header = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    for node in header:
        origin = node.module or "" if isinstance(node, ast.ImportFrom) else ""
        if not origin.startswith(OWN_PACKAGES):
            imports[ast.unparse(node)] = None
        elif origin not in bodies:
            _gather(origin, imports, bodies)
    bodies[module] = f"# ---- {module}\n\n" + "\n".join(lines[header[-1].end_lineno :]).strip()


def _exportable_policy(driver: Driver) -> NetworkPolicy:
    """The file holds our own modules and numpy's arrays, and nobody else's code."""
    if not isinstance(driver.policy, NetworkPolicy):
        raise RacerError(
            f"{driver.name} acts through your own network, which a file that needs only numpy cannot run. "
            "Export it as FILE.onnx, or race it with --connect."
        )
    if own_terms := [name for name in driver.interface.observation if is_plugin(name)]:
        raise RacerError(
            f"{driver.name} observes through your own code ({', '.join(own_terms)}), which a standalone file cannot "
            "carry. Export its network as FILE.onnx, or race it with --connect."
        )
    return driver.policy


def _maps_to_carry(entrant: DriverEntrant, track: str) -> list[TrackMap]:
    driver = entrant.driver
    _, track_map = entrant.car_and_map(track or ("" if driver.goes_anywhere else driver.tracks[0]))
    named = [track_map] if track_map and driver.interface.needs_map else []
    return [*named, *stock_maps()] if driver.goes_anywhere and has_engine() else named


def write_standalone(driver: Driver, track: str, path: Path) -> None:
    """With the map of this track, or of the driver's first. One that goes anywhere gets all the installed ones too."""
    policy, entrant = _exportable_policy(driver), DriverEntrant(driver)
    if driver.env:
        raise RacerError(f"{driver.name} was trained on {driver.env}, so it cannot race. Export it as FILE.onnx.")
    maps = _maps_to_carry(entrant, track)
    # Column by column, a map packs smaller.
    arrays = policy.acting_weights() | {f"map{index}": own.samples.T.copy() for index, own in enumerate(maps)}
    packed = io.BytesIO()
    np.savez_compressed(packed, **arrays)  # type: ignore[arg-type]
    imports: dict[str, None] = {"from __future__ import annotations": None, "import base64": None, "import io": None}
    bodies: dict[str, str] = {}
    for module in MAIN_MODULES:
        _gather(module, imports, bodies)
    its_maps = "None, own_maps + maps" if driver.goes_anywhere else "maps[0]" if maps else "None"
    data = base64.encodebytes(packed.getvalue()).decode()
    ending = f'''# ---- the driver

TRACKS = {[(own.name, own.length) for own in maps]!r}
ARRAYS = """
{data}"""


def make_pilot(own_maps=[]):
    arrays = dict(np.load(io.BytesIO(base64.b64decode(ARRAYS)), allow_pickle=False))
    maps = [TrackMap(name, length, arrays.pop(f"map{{index}}").T) for index, (name, length) in enumerate(TRACKS)]
    policy = NetworkPolicy({policy.head!r}, {policy.shapes!r}, arrays, {policy.layer_norm!r})
    blueprint = Blueprint({driver.stages!r}, policy, {driver.interface!r}, {driver.car_spec!r}, {driver.track_limit!r})
    return LearnedPilot(blueprint, {its_maps})


if __name__ == "__main__":
    drive_from_command_line(make_pilot)
'''
    title = '"""A TORCS driver, exported by torcs-racer. It needs Python 3.10 and numpy; --help lists its options."""'
    write_text(path, "\n\n\n".join([title + "\n\n" + "\n".join(imports), *bodies.values(), ending]))
