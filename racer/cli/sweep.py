"""racer sweep"""

import os
import statistics
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from racer.cli.config_flags import layered, parse_with_settings
from racer.cli.terminal import notes, print_table, printable
from racer.sweeps.sweep import Plan, Row, Sweep, cost
from sim_bridge.errors import RacerError


@dataclass(frozen=True)
class Options:
    """Train every --track with every preset and seed. Repeat the command to resume. Other flags are those of train."""

    presets: tuple[str, ...] = ()
    """Presets; fast if none is named."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """Seeds."""
    search: tuple[str, ...] = ()
    """Settings for Optuna to search: NAME=LOW:HIGH, NAME=LOW:HIGH:log or NAME=A,B,C."""
    trials: int = 10
    """Points that the search tries."""
    jobs: int = max(1, (os.cpu_count() or 2) // 2)
    """Runs at a time; each uses two cores. With --ray they run on the cluster, in a folder that all nodes share."""
    config: Path | None = None
    """A TOML file of settings."""
    out: Path = Path("runs/sweep")
    """The sweep's folder."""


def _figure(row: Row) -> float | None:
    return row.get("mean_return", row.get("best_lap"))


def _tell(row: Row) -> None:
    figure = _figure(row)
    outcome = row.get("error") or ("no valid lap" if figure is None else f"{figure:.3f}")
    notes.print(printable(f"{row['name']}: {outcome}"))


def run(arguments: list[str]) -> None:
    options, flags = parse_with_settings(Options, "sweep", arguments)
    preset, values = layered("", options.config, flags)
    if "seed" in flags:
        raise RacerError("A sweep takes --seeds, not --seed.")
    ray = str(values.pop("ray", ""))
    plan = Plan(options.presets or (preset,), options.seeds, values, options.search, options.trials)
    try:
        rows = Sweep(options.out, plan, _tell).run(options.jobs, ray)
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            notes.print("Stopped. Repeat the command to resume.")
        os._exit(130)  # at once: the runs notice, save and end
    table = []
    for group in dict.fromkeys(row["group"] for row in rows):
        own = [row for row in rows if row["group"] == group]
        figures = [figure for row in own if (figure := _figure(row)) is not None]
        spread = statistics.stdev(figures) if len(figures) > 1 else None
        table.append((group, f"{len(figures)} of {len(own)}", statistics.fmean(figures) if figures else None, spread))
    print_table(
        [
            "Runs",
            "With a result",
            "Mean return" if any("mean_return" in row for row in rows) else "Mean best lap",
            "Std dev",
        ],
        table,
    )
    from racer.outputs.report.page import MOST_DRIVERS, write_report

    done = sorted((row for row in rows if "error" not in row), key=cost)
    if done:
        write_report([str(options.out / row["name"]) for row in done[:MOST_DRIVERS]], options.out / "report.html")
        print(f"The best {min(len(done), MOST_DRIVERS)} runs are in {options.out / 'report.html'}")
    if failed := len(rows) - len(done):
        raise RacerError(
            f"{failed} runs failed, as shown above. Mend the cause, and repeat the command to try them again."
        )
