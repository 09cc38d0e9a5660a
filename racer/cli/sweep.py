"""racer sweep"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from racer.cli.config_flags import layered, parse_with_settings
from racer.cli.terminal import notes, print_table, printable
from racer.resources import usable_cores
from racer.sweeps.plan import Plan
from racer.sweeps.summary import IQM_NOTE, by_group, figure_of, short_name, summary_table, write_tables
from racer.sweeps.sweep import CORES_PER_RUN, Row, Sweep, cost
from sim_bridge.errors import RacerError

if TYPE_CHECKING:
    from racer.sweeps.curves import Measure


@dataclass(frozen=True)
class Options:
    """Train every --track with every preset and seed. Repeat the command to resume. Other flags are those of train."""

    presets: tuple[str, ...] = ()
    """Presets; fast if none is named."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """Seeds."""
    vary: tuple[str, ...] = ()
    """Any settings, as NAME=A,B,C. Every combination is run."""
    search: tuple[str, ...] = ()
    """Settings for Optuna to search: NAME=LOW:HIGH, NAME=LOW:HIGH:log or NAME=A,B,C."""
    trials: int = 10
    """Points that the search tries."""
    jobs: int = max(1, usable_cores() // CORES_PER_RUN)
    """Runs at a time; each uses two cores. With --ray they run on the cluster, in a folder that all nodes share."""
    plot: tuple[str, ...] = ()
    """What the learning curves show: lap, return, distance, damage, length, trial_return, or any logged tag."""
    curves_by: Literal["steps", "seconds"] = "steps"
    """What the learning curves are drawn against."""
    figures: tuple[Literal["svg", "pdf", "png"], ...] = ("svg", "pdf")
    """Their formats."""
    config: Path | None = None
    """A TOML file of settings."""
    out: Path = Path("runs/sweep")
    """The sweep's folder."""


def _tell(row: Row) -> None:
    figure = figure_of(row)
    words = "return {:.3f}" if "mean_return" in row else "best lap {:.3f} s"
    outcome = row.get("error") or ("no valid lap" if figure is None else words.format(figure))
    notes.print(printable(f"{row['group']}, seed {row['seed']}: {outcome}"))


def _measures(options: Options) -> list["Measure"]:
    from racer.sweeps.curves import measure_named

    return list(dict.fromkeys(map(measure_named, options.plot)))


def _show_results(options: Options, rows: list[Row], done: list[Row]) -> None:
    headings, groups = summary_table(rows)
    print_table(headings, groups)
    print(IQM_NOTE)

    # The chart libraries are slow to import.
    from racer.outputs.report.markup import section, table
    from racer.outputs.report.page import MOST_DRIVERS, write_study_report
    from racer.sweeps.curves import write_curves

    write_tables(options.out, rows)
    if not done:
        return
    write_curves(options.out, done, options.curves_by, options.figures, _measures(options))
    figures = ", ".join(f"curves.{kind}" for kind in ("csv", *options.figures))
    print(f"{options.out} has runs.csv, summary.csv, {figures}.")
    ranked = sorted(done, key=cost)[:MOST_DRIVERS]
    leaders = [rows[0] for rows in by_group(ranked).values()]  # first, since the report compares its first two
    best = leaders + [row for row in ranked if row not in leaders]
    runs = {str(options.out / row["name"]): short_name(row, rows) for row in best}
    note = f"{IQM_NOTE} The rest of this page shows the best {len(best)} runs, and runs.csv names their folders."
    summary = section("All runs", note, table(headings, groups, "sweep"))
    write_study_report(options.out.resolve().name, summary, runs, options.out / "report.html")
    print(f"The best {len(best)} runs are in {options.out / 'report.html'}")


def run(arguments: list[str]) -> None:
    options, flags = parse_with_settings(Options, "sweep", arguments)
    preset, values = layered("", options.config, flags)
    if "seed" in flags:
        raise RacerError("A sweep takes --seeds, not --seed.")
    if options.plot:
        _measures(options)  # a wrong name is refused before anything is trained
    ray = str(values.pop("ray", ""))
    plan = Plan(options.presets or (preset,), options.seeds, values, options.search, options.trials, options.vary)
    try:
        rows = Sweep(options.out, plan, _tell).run(options.jobs, ray)
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            notes.print("Stopped. Repeat the command to resume.")
        os._exit(130)  # at once: the runs notice, save and end
    done = [row for row in rows if "error" not in row]
    _show_results(options, rows, done)
    if failed := len(rows) - len(done):
        raise RacerError(
            f"{failed} runs failed, as shown above. Mend the cause, and repeat the command to try them again."
        )
