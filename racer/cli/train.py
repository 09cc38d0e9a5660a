"""racer train"""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from racer.cli.config_flags import layered, parse_with_settings
from racer.cli.progress import ProgressDisplay
from racer.cli.terminal import command_line
from racer.collect.pools import head_start
from racer.drivers.driver import load
from racer.importing import without_garbage_collection
from racer.resources import require_torch
from racer.training.layers import build_config
from racer.training.run_folder import RunFolder
from racer.training.signals import ending_at_once
from sim_bridge.errors import RacerError
from sim_bridge.programs import command_of


@dataclass(frozen=True)
class Options:
    """Train a driver. Flags outrank the config file, which outranks the preset."""

    preset: str = ""
    """A preset from `racer list presets`; fast if none is named."""
    config: Path | None = None
    """A TOML file of settings."""
    out: Path | None = None
    """The run folder; by default the next free runs/TRACK-N."""
    resume: Path | None = None
    """Continue this run: to the end of its budget, or for --minutes or --steps more."""


def run(arguments: list[str]) -> None:
    options, flags = parse_with_settings(Options, "train", arguments)
    if options.resume and (options.preset or options.config or options.out):
        raise RacerError(
            "A resumed run keeps its preset, config and folder. Leave them out, or start a new run with --start-from."
        )
    preset, values = layered(options.preset, options.config, flags)
    config = (
        RunFolder(options.resume.expanduser()).config_to_resume()
        if options.resume
        else build_config(preset, values).resolved()
    )

    require_torch()
    leading = os.environ.get("RANK", "0") == "0"
    display = ProgressDisplay(config)
    with head_start(config):
        with ending_at_once(), without_garbage_collection():
            from racer.training import runs  # torch takes seconds to import, so mistakes are reported first

        with display if leading else nullcontext():
            if options.resume:
                result = runs.resume(options.resume, flags, display)
            else:
                result = runs.start(config, options.out, display)
    if not leading:
        return
    folder = result.folder
    ending = "Trained" if result.finished else "Stopped and saved after"
    print(
        f"{ending} {result.steps:,} steps in {result.seconds:.0f} s: {display.standing(load(folder).training)}. Next:"
    )
    server = ["--connect", config.sim.connect] if config.sim.connect else []
    print(f"  {command_line('evaluate', folder, *server)}\n  {command_line('watch', folder, *server)}")
    print(f"  {command_line('report', folder, '--out', folder / 'report.html')}")
    print(f"  {command_line('train', '--resume', folder, *(['--minutes', 2] if result.finished else []))}")
    print(f"  {os.environ.get('RACER_TOOLS', '')}tensorboard --logdir {command_of([folder])}")
