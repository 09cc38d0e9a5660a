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
from racer.navigation.shipped_maps import SHIPPED_MAPS_FILE, shipped_maps, twins_of
from racer.outputs.export.carried_maps import map_to_carry
from racer.policies.network import NetworkPolicy
from racer.storage import write_text
from sim_bridge.errors import RacerError
from sim_bridge.plugins import is_plugin
from sim_bridge.road.track_map import TrackMap
from sim_bridge.scr.camera import VTORCS_CAMERA

MAIN_MODULES = (
    "racer.policies.racecraft",
    "racer.piloting.assembly",
    "racer.navigation.packed_maps",
    "racer.outputs.export.standalone_main",
)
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
    if "camera" in driver.interface.observation and driver.interface.camera != VTORCS_CAMERA:
        raise RacerError(
            f"{driver.name} sees through a camera that only the local engine can draw, so a standalone file could "
            "not drive. Export its network as FILE.onnx."
        )
    return driver.policy


def _as_text(content: bytes) -> str:
    return f'"""\n{base64.encodebytes(content).decode()}"""'


def _maps_in_the_file(driver: Driver, own: TrackMap | None) -> list[TrackMap]:
    """Beside the stock ones."""
    if not driver.goes_anywhere:
        return [own, *twins_of(own)] if own else []
    is_new = own and not any(carried.matches(own) for carried in driver.maps)
    return [own, *driver.maps] if own and is_new else list(driver.maps)


def _driver_source(driver: Driver, policy: NetworkPolicy, own: TrackMap | None) -> str:
    """Nothing is zipped or compressed here, since the bytes of that differ from system to system."""
    weights, stream = policy.acting_weights(), io.BytesIO()
    specialists = {name: specialist.acting_weights() for name, specialist in driver.specialists.items()}
    maps = _maps_in_the_file(driver, own)
    arrays = [array for network in (weights, *specialists.values()) for array in network.values()]
    for array in (*arrays, *(track.samples for track in maps)):
        np.save(stream, array)
    if driver.goes_anywhere:
        stock = f"STOCK_MAPS = unpack_maps(base64.b64decode({_as_text(SHIPPED_MAPS_FILE.read_bytes())}))\n"
        named_and_known = "None, [*maps, *STOCK_MAPS, *own_maps]"
        places = {
            track.name: index
            for index, track in enumerate([*maps, *shipped_maps()])
            if driver.has_specialist_for(track)
        }
    else:
        places = {}
        stock, named_and_known = "", "maps[0], maps[1:]" if maps else "None, []"
    return f"""# ---- the driver

{stock}WEIGHTS = {list(weights)!r}
SPECIALISTS = {[(places[name], list(network)) for name, network in specialists.items()]!r}  # each with its map's index
TRACKS = {[(track.name, track.length) for track in maps]!r}
ARRAYS = {_as_text(stream.getvalue())}


def make_pilot(own_maps=[]):
    stream = io.BytesIO(base64.b64decode(ARRAYS))
    weights = {{name: np.load(stream, allow_pickle=False) for name in WEIGHTS}}
    solos = {{index: {{name: np.load(stream, allow_pickle=False) for name in names}} for index, names in SPECIALISTS}}
    maps = [TrackMap(name, length, np.load(stream, allow_pickle=False)) for name, length in TRACKS]
    policy = NetworkPolicy({policy.head!r}, {policy.shapes!r}, weights, {policy.layer_norm!r})
    specialists = {{
        [*maps, *STOCK_MAPS][index]: with_solo(policy, replace(solo_of(policy), weights=own))
        for index, own in solos.items()
    }}
    blueprint = Blueprint(
        {driver.stages!r}, policy, {driver.interface!r}, {driver.car_spec!r}, {driver.track_limit!r}, specialists
    )
    return LearnedPilot(blueprint, {named_and_known})


if __name__ == "__main__":
    drive_from_command_line(make_pilot)
"""


def write_standalone(driver: Driver, track: str, path: Path) -> None:
    """With the map of this track, or of the driver's first. One that goes anywhere gets all the stock ones too."""
    policy = _exportable_policy(driver)
    if driver.env:
        raise RacerError(f"{driver.name} was trained on {driver.env}, so it cannot race. Export it as FILE.onnx.")
    ending = _driver_source(driver, policy, map_to_carry(driver, track))
    imports: dict[str, None] = {"from __future__ import annotations": None, "import base64": None, "import io": None}
    bodies: dict[str, str] = {}
    for module in MAIN_MODULES:
        _gather(module, imports, bodies)
    title = '"""A TORCS driver, exported by torcs-racer. It needs Python 3.10 and numpy; --help lists its options."""'
    write_text(path, "\n\n\n".join([title + "\n\n" + "\n".join(imports), *bodies.values(), ending]))
