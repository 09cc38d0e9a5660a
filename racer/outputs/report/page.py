"""Puts the report together as one HTML page, with no script and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from racer.outputs.report import laps, plots
from racer.policies.flat_env import play
from racer.racing.baseline import RobotLap, best_robot
from racer.racing.entrants import DEFAULT_CAR, Entrant
from racer.racing.evaluation import flat_env_of
from racer.storage import read_limited, write_text
from racer.training.run_folder import RunFolder, check_plain
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

MOST_SOURCES = 12
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: .3em } h2 { margin: 1.6em 0 0; border-bottom: 1px solid #ddd } p { color: #555; margin: .4em 0 }
img { width: 100% } table { border-collapse: collapse; margin: .8em 0; font-variant-numeric: tabular-nums }
th, td { padding: .25em 1.4em .25em 0; text-align: left; border-bottom: 1px solid #eee }
pre { columns: 3; font-size: 12px; white-space: pre-wrap }
"""


@dataclass(frozen=True)
class _Subject:
    name: str
    entrant: Entrant
    history: plots.History
    config: str


def _subjects(sources: Sequence[str]) -> list[_Subject]:
    entrants = [Entrant.named(source) for source in sources]
    names = [entrant.name for entrant in entrants]
    subjects = []
    for source, entrant in zip(sources, entrants, strict=True):
        folder = RunFolder(Path(source).expanduser())
        check_plain(folder.path, [folder.config_file])
        config = read_limited(folder.config_file).decode(errors="replace") if folder.config_file.is_file() else ""
        subjects.append(
            _Subject(
                entrant.name if names.count(entrant.name) == 1 else source,
                entrant,
                folder.history() if config else [],
                config,
            )
        )
    return subjects


def _section(title: str, note: str, figure: Figure) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # about letters that the font lacks
        figure.savefig(picture, format="png", dpi=150)
    data = base64.b64encode(picture.getvalue()).decode()
    return (
        f'<h2>{escape(title)}</h2><p>{escape(note)}</p><img alt="{escape(title)}" src="data:image/png;base64,{data}">'
    )


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        texts = ("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    return f"<table>{row(headings, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"


def _overview(subjects: list[_Subject], racing: bool) -> str:
    rows = []
    for subject in subjects:
        if driver := subject.entrant.driver:
            notes, where = driver.training, driver.env or f"{', '.join(driver.tracks)} in {driver.car}"
            found = f"{notes.get('steps', 0):,} steps, {notes.get('seconds', 0):.0f} s"
            rows.append(
                (
                    subject.name,
                    where,
                    notes.get("preset"),
                    notes.get("seed"),
                    notes.get("eval/lap_time" if racing else "eval/mean_reward"),
                    found,
                )
            )
    return (
        _table(
            [
                "Driver",
                "Trained on",
                "Preset",
                "Seed",
                "Best lap in trials (s)" if racing else "Best return",
                "Found after",
            ],
            rows,
        )
        if rows
        else ""
    )


def _race_sections(
    subjects: list[_Subject], track_name: str, car: str, against: str, robot: RobotLap | None
) -> Iterator[str]:
    first, track = subjects[0], find_track(track_name)
    track_map = survey(track, ScrCar(car)).map
    lap = laps.drive(first.entrant, track_name, car, first.name)
    rivals = (
        [(Entrant.named(against), against)]
        if against
        else [(other.entrant, other.name) for other in subjects[1:] if other.entrant.tracks == first.entrant.tracks]
    )
    rivals += [(Entrant.named(f"robot:{robot.robot}"), f"robot:{robot.robot}")] if robot else []
    rival = laps.drive(rivals[0][0], track_name, car, rivals[0][1]) if rivals else None
    rows = [
        (
            own.name,
            own.time,
            " ".join(f"{each.time:.3f}{'' if each.valid else ' (void)'}" for each in own.result.laps),
            f"{own.result.top_speed:.0f}",
            own.result.damage,
        )
        for own in filter(None, (lap, rival))
    ]
    yield f"<h2>{escape(f'Race on {track.title} in {car}')}</h2>" + _table(
        ["Driver", "Best lap (s)", "Laps from rest", "Top speed (km/h)", "Damage"], rows
    )
    which = f"{lap.name}'s best lap" if lap.time else f"{lap.name} set no valid lap, so this is its first attempt"
    yield _section("Driven line", f"{which}.", plots.driven_line(track_map, lap))
    yield _section(
        "Telemetry",
        f"{which}{f', against that of {rival.name}. Green is time ahead' if rival else ''}.",
        plots.channels(lap, rival),
    )
    own_track = [index for index, name in enumerate(first.entrant.tracks) if Path(name).name == track.name]
    episodes = [
        own | {"seconds": record["seconds"]}
        for record in first.history
        for own in record.get("episodes", ())
        if own.get("track") in own_track and {"ending", "from_start"} <= set(own)
    ]
    if episodes:
        yield _section(
            "Where episodes ended",
            "Training episodes that failed, from a sample of up to 20 episodes a second.",
            plots.endings(track_map, episodes),
        )


def _episode_section(subject: _Subject) -> str:
    driver = subject.entrant.driver
    assert driver
    shapes, steps = driver.policy.shapes, []

    def keep(observation: Array, action: Array) -> None:
        frame = observation[-shapes.frame :]
        steps.append(
            (
                frame[shapes.pixels :] if shapes.frame > shapes.pixels else frame.mean(keepdims=True),
                shapes.to_env(action),
            )
        )

    flat_env = flat_env_of(driver, 1)
    with closing(flat_env.env):
        returns, _ = play(flat_env, driver.policy, 0, keep)
    observations, actions = map(np.array, zip(*steps, strict=True))
    return _section(
        "One episode",
        f"{subject.name} without noise; return {returns[0]:.1f}. The first ten numbers of each.",
        plots.episode(observations, actions),
    )


@style.context("default")  # a matplotlibrc in the current folder could have LaTeX run
def write_report(sources: Sequence[str], out: Path, track: str = "", against: str = "") -> None:
    require(1 <= len(sources) <= MOST_SOURCES, "The number of runs", len(sources), f"from 1 to {MOST_SOURCES}")
    subjects = _subjects(sources)
    first = subjects[0].entrant
    kinds = {not (subject.entrant.driver and subject.entrant.driver.env) for subject in subjects}
    if len(kinds) > 1:
        raise RacerError("Racing drivers and --env runs have no common measure. Report them apart.")
    racing, track, car = kinds.pop(), track or first.tracks[0], first.driver.car if first.driver else DEFAULT_CAR
    robot = best_robot(find_track(track), car) if racing and has_engine() else None
    parts = [_overview(subjects, racing)]
    if runs := {subject.name: subject.history for subject in subjects if subject.history}:
        same_track = all(
            [Path(name).name for name in subject.entrant.tracks] == [Path(track).name] for subject in subjects
        )
        note = "Dots are measurements, lines their moving mean. A trial is a test without noise."
        parts.append(_section("Learning", note, plots.learning_curves(runs, racing, robot if same_track else None)))
    if not racing:
        parts.append(_episode_section(subjects[0]))
    else:
        parts += (
            _race_sections(subjects, track, car, against, robot)
            if has_engine()
            else ["<p>Lap telemetry needs the local engine.</p>"]
        )
    configs = [
        "<details "
        f"{'open' * (index == 0)}><summary>{escape(own.name)}</summary><pre>{escape(own.config)}</pre></details>"
        for index, own in enumerate(subjects)
        if own.config
    ]
    parts += ["<h2>Config</h2>", *configs] if configs else []
    title = escape(subjects[0].name + (f" and {len(subjects) - 1} more" if len(subjects) > 1 else ""))
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f'<link rel="icon" href="data:,"><title>{title}</title><style>{STYLE}</style>'
    write_text(
        out, f'<!doctype html><html lang="en"><head>{head}</head><body><h1>{title}</h1>{"".join(parts)}</body></html>\n'
    )
