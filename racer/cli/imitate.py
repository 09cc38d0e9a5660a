"""racer imitate"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

from racer.cli.config_flags import layered
from racer.cli.race_options import TorcsNames
from racer.cli.terminal import CarName, OptionalFile, TrackNames, command_line, notes, parse
from racer.drivers.driver import DRIVER_FILE
from racer.imitation import CRITIC_STEPS, LAPS, UPDATES
from racer.imitation.demonstrations import teachers_of
from racer.outputs.destination import check_writable
from racer.training.signals import ending_at_once
from sim_bridge.errors import RacerError


@dataclass(frozen=True)
class Options:
    """Clone a robot, a driver or a recorded race into a driver, with no reinforcement learning."""

    teachers: Positional[Annotated[tuple[str, ...], arg(metavar="TEACHER [TEACHER ...]")]]
    """Robots by name, drivers, or files from --record."""
    out: Annotated[Path, arg(metavar="FOLDER")] = Path("runs/clone")
    """The driver folder to write."""
    track: TrackNames = ()
    """Tracks on which robots and drivers teach; by default the first teacher's own."""
    car: CarName = ""
    """The car; by default the first teacher's own."""
    torcs: TorcsNames = ()
    """1.3.7, 1.3.4 or the folder of your own TORCS; by default the first teacher's own."""
    setup: OptionalFile = None
    """A TORCS car set-up file for the clone, and for its teachers but robots and recordings."""
    fuel: float = 0
    """Litres at the start, for the same; by default the clone gets its teachers' load."""
    laps: int = LAPS
    """Laps that they drive on each."""
    preset: Annotated[str, arg(metavar="PRESET")] = ""
    """The preset whose observation, actions and network the clone gets; fast if none is named."""
    config: OptionalFile = None
    """A TOML file of settings over that preset, as for `racer train`."""
    updates: int = UPDATES
    """Gradient steps on the teachers' actions."""
    critic_steps: int = CRITIC_STEPS
    """Steps that the clone then drives to fit its critic, for --start-from. They do not change how it drives."""
    seed: int | None = None
    """Seed of all randomness; by default the config's, or 0."""


def _require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RacerError(f"{folder} is in use, and a clone replaces nothing. Choose another --out.")
    check_writable(folder / f"{DRIVER_FILE}.partial")


def _flags(options: Options) -> dict[str, Any]:
    given = {"track": options.track, "car": options.car, "setup": str(options.setup or ""), "fuel": options.fuel}
    given["torcs"] = options.torcs
    sim = {name: value for name, value in given.items() if value}
    return {"sim": sim} if options.seed is None else {"sim": sim, "seed": options.seed}


def run(arguments: list[str]) -> None:
    options = parse(Options, "imitate", arguments)
    _require_free(out := options.out.expanduser())
    preset, values = layered(options.preset, options.config, _flags(options))
    teachers = teachers_of(options.teachers)
    with ending_at_once():
        from racer.imitation.clone import clone  # torch takes seconds to import, so mistakes are reported first

    notes.print(f"Learning from {', '.join(teacher.name for teacher in teachers)}.")
    driver = clone(teachers, preset, values, options.laps, options.updates, options.critic_steps)
    driver.save(out)
    print(f"Cloned {driver.training['steps']:,} ticks in {driver.training['seconds']:.0f} s. Next:")
    same_settings = [preset, "--config", options.config] if options.config else [preset]
    print(f"  {command_line('evaluate', out)}")
    print(f"  {command_line('train', *same_settings, '--start-from', out, '--track', *driver.tracks)}")
