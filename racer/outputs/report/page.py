"""Puts the report together as one HTML page, with no script and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from racer.outputs.destination import check_writable
from racer.outputs.report import laps, plots
from racer.policies.flat_env import play
from racer.racing.baseline import RobotLap, best_robot
from racer.racing.entrants import DriverLike, Entrant, entrant_of
from racer.storage import read_limited, write_text
from racer.training.run_folder import RunFolder, check_plain
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require
from sim_bridge.task.track_map import TrackMap
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

MOST_DRIVERS = 12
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


def _subject(given: DriverLike) -> _Subject:
    entrant = entrant_of(given)
    if not isinstance(given, str | Path):
        return _Subject(entrant.name, entrant, [], "")
    folder = RunFolder(Path(given).expanduser())
    check_plain(folder.path, [folder.config_file])
    config = read_limited(folder.config_file).decode(errors="replace") if folder.config_file.is_file() else ""
    return _Subject(entrant.name, entrant, folder.history() if config else [], config)


def _subjects(drivers: Sequence[DriverLike]) -> list[_Subject]:
    """Those that share a name go by their paths, or are numbered."""
    subjects = [_subject(given) for given in drivers]
    names = [subject.name for subject in subjects]
    for index, given in enumerate(drivers):
        if names.count(names[index]) > 1:
            name = str(given) if isinstance(given, str | Path) else f"{names[index]} {index + 1}"
            subjects[index] = replace(subjects[index], name=name)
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
    """Of those that were trained here."""
    best_heading, best = ("Best lap in trials (s)", "eval/lap_time") if racing else ("Best return", "eval/mean_reward")
    rows = []
    for subject in subjects:
        driver = subject.entrant.driver
        if driver and driver.training:
            notes = driver.training
            where = driver.env or f"{', '.join(driver.tracks)} in {driver.car}"
            found = f"{notes.get('steps', 0):,} steps, {notes.get('seconds', 0):.0f} s"
            rows.append((subject.name, where, notes.get("preset"), notes.get("seed"), notes.get(best), found))
    return _table(["Driver", "Trained on", "Preset", "Seed", best_heading, "Found after"], rows) if rows else ""


def _learning_section(subjects: list[_Subject], racing: bool, robot: RobotLap | None = None) -> str:
    runs = {subject.name: subject.history for subject in subjects if subject.history}
    note = "Dots are measurements, lines their moving mean. A trial is a test without noise."
    return _section("Learning", note, plots.learning_curves(runs, racing, robot)) if runs else ""


def _rival(subjects: list[_Subject], against: DriverLike, robot: RobotLap | None) -> tuple[Entrant, str] | None:
    """With its name: the one asked for, or else another of the same tracks, or else the best robot."""
    if against:
        entrant = entrant_of(against)
        return entrant, against if isinstance(against, str) else entrant.name
    for other in subjects[1:]:
        if other.entrant.tracks == subjects[0].entrant.tracks:
            return other.entrant, other.name
    return (entrant_of(f"robot:{robot.robot}"), f"robot:{robot.robot}") if robot else None


def _laps_table(driven: list[laps.DrivenLap]) -> str:
    rows = []
    for own in driven:
        times = " ".join(f"{lap.time:.3f}{'' if lap.valid else ' (void)'}" for lap in own.result.laps)
        rows.append((own.name, own.time, times, f"{own.result.top_speed:.0f}", own.result.damage))
    return _table(["Driver", "Best lap (s)", "Laps from rest", "Top speed (km/h)", "Damage"], rows)


def _endings_section(subject: _Subject, track_map: TrackMap) -> str:
    own_track = [index for index, name in enumerate(subject.entrant.tracks) if Path(name).name == track_map.name]
    episodes = [
        episode | {"seconds": record["seconds"]}
        for record in subject.history
        for episode in record.get("episodes", ())
        if episode.get("track") in own_track and {"ending", "from_start"} <= set(episode)
    ]
    note = "Training episodes that failed, from a sample of up to 20 episodes a second."
    return _section("Where episodes ended", note, plots.endings(track_map, episodes)) if episodes else ""


def _racing_sections(subjects: list[_Subject], track_name: str, against: DriverLike) -> Iterator[str]:
    yield _overview(subjects, racing=True)
    if not has_engine():
        yield _learning_section(subjects, racing=True)
        yield "<p>Lap telemetry needs the local engine.</p>"
        return
    first, track, car = subjects[0], find_track(track_name), subjects[0].entrant.own_car
    robot = best_robot(track, car)
    same_track = all([Path(name).name for name in own.entrant.tracks] == [track.name] for own in subjects)
    yield _learning_section(subjects, racing=True, robot=robot if same_track else None)

    rival = _rival(subjects, against, robot)
    lap = laps.drive(first.entrant, track_name, car, first.name)
    rival_lap = laps.drive(rival[0], track_name, car, rival[1]) if rival else None
    yield f"<h2>{escape(f'Race on {track.title} in {car}')}</h2>"
    yield _laps_table([lap, rival_lap] if rival_lap else [lap])

    track_map = survey(track, ScrCar(car)).map
    which = f"{lap.name}'s best lap" if lap.time else f"{lap.name} set no valid lap, so this is its first attempt"
    yield _section("Driven line", f"{which}.", plots.driven_line(track_map, lap))
    comparison = f", against that of {rival_lap.name}. Green is time ahead" if rival_lap else ""
    yield _section("Telemetry", f"{which}{comparison}.", plots.channels(lap, rival_lap))
    yield _endings_section(first, track_map)


def _episode_section(subject: _Subject) -> str:
    driver = subject.entrant.driver
    assert driver
    shapes, observations, actions = driver.policy.shapes, [], []

    def keep(observation: Array, action: Array) -> None:
        frame = observation[-shapes.frame :]
        observations.append(frame[shapes.pixels :] if shapes.frame > shapes.pixels else frame.mean(keepdims=True))
        actions.append(shapes.to_env(action))

    flat_env = driver.make_flat_env(1)
    with closing(flat_env.env):
        returns, _ = play(flat_env, driver.policy, 0, keep)
    note = f"{subject.name} without noise; return {returns[0]:.1f}. The first ten numbers of each."
    return _section("One episode", note, plots.episode(np.array(observations), np.array(actions)))


def _environment_sections(subjects: list[_Subject]) -> Iterator[str]:
    yield _overview(subjects, racing=False)
    yield _learning_section(subjects, racing=False)
    yield _episode_section(subjects[0])


def _configs(subjects: list[_Subject]) -> str:
    parts = []
    for subject in subjects:
        if subject.config:
            state = "open" if subject is subjects[0] else ""
            content = f"<summary>{escape(subject.name)}</summary><pre>{escape(subject.config)}</pre>"
            parts.append(f"<details {state}>{content}</details>")
    return "<h2>Config</h2>" + "".join(parts) if parts else ""


@style.context("default")  # a matplotlibrc in the current folder could have LaTeX run
def write_report(drivers: Sequence[DriverLike], out: Path, track: str = "", against: DriverLike = "") -> None:
    check_writable(out)
    require(1 <= len(drivers) <= MOST_DRIVERS, "The number of runs", len(drivers), f"from 1 to {MOST_DRIVERS}")
    subjects = _subjects(drivers)
    first = subjects[0].entrant
    if any(bool(subject.entrant.env) != bool(first.env) for subject in subjects):
        raise RacerError("Racing drivers and --env runs have no common measure. Report them apart.")
    if first.env:
        sections = _environment_sections(subjects)
    else:
        sections = _racing_sections(subjects, track or first.tracks[0], against)
    title = escape(subjects[0].name + (f" and {len(subjects) - 1} more" if len(subjects) > 1 else ""))
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f'<link rel="icon" href="data:,"><title>{title}</title><style>{STYLE}</style>'
    body = f"<h1>{title}</h1>{''.join(sections)}{_configs(subjects)}"
    write_text(out, f'<!doctype html><html lang="en"><head>{head}</head><body>{body}</body></html>\n')
