"""Puts the report together as one HTML page, with nothing to fetch."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

import numpy as np
from matplotlib import style

from racer.navigation.sketches import SKETCH_NAME
from racer.outputs.destination import check_writable
from racer.outputs.report import plots, races
from racer.outputs.report.analysis import race_sections
from racer.outputs.report.markup import document, paragraph, picture_section, table
from racer.policies.flat_env import play
from racer.racing.baseline import RobotLap, best_robot
from racer.racing.entrants import DriverLike, Entrant, entrant_of, opponent_of
from racer.racing.runner import LocalRunner, RaceSettings
from racer.racing.series import first_race
from racer.storage import read_limited, write_text
from racer.training.run_folder import RunFolder, check_plain
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require
from sim_bridge.road.track_map import TrackMap
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import has_engine

MOST_DRIVERS = 12


@dataclass(frozen=True)
class Choices:
    """Which race is analysed, and which of its laps."""

    track: str = ""
    against: DriverLike = ""
    car: str = ""
    laps: int = 5
    lap: int = 0  # 0 is the best
    opponents: Sequence[DriverLike] = ()
    grid: int = 1


@dataclass(frozen=True)
class _Subject:
    name: str
    entrant: Entrant
    history: plots.History
    config: str


def _subject(given: DriverLike) -> _Subject:
    entrant = entrant_of(given)
    if not (entrant.driver and isinstance(given, str | Path)):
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
    return table(["Driver", "Trained on", "Preset", "Seed", best_heading, "Found after"], rows) if rows else ""


def _learning_section(subjects: list[_Subject], racing: bool, robot: RobotLap | None = None) -> str:
    runs = {subject.name: subject.history for subject in subjects if subject.history}
    note = "Dots are measurements, lines their moving mean. A trial is a test without noise."
    return picture_section("Learning", note, plots.learning_curves(runs, racing, robot)) if runs else ""


def _rival(subjects: list[_Subject], against: DriverLike, robot: RobotLap | None) -> _Subject | None:
    """The one asked for, or else another of the same tracks, or else the best robot."""
    if against:
        entrant = opponent_of(against)
        is_a_namesake = entrant.name == subjects[0].name and isinstance(against, str | Path)
        return _Subject(str(against) if is_a_namesake else entrant.name, entrant, [], "")
    for other in subjects[1:]:
        if other.entrant.tracks == subjects[0].entrant.tracks or not other.entrant.driver:
            return other
    return _subject(f"robot:{robot.robot}") if robot else None


def _race_of(subject: _Subject, choices: Choices) -> races.RaceData:
    entrant = subject.entrant
    if entrant.recording:
        return races.recorded(entrant, subject.name)
    in_practice = entrant.is_robot and not choices.opponents  # as for the robots' best lap
    settings = RaceSettings(choices.laps, choices.car, choices.grid - 1, practice=in_practice)
    runner = first_race(entrant, choices.track, settings, choices.opponents)
    assert isinstance(runner, LocalRunner)
    return races.driven(runner, subject.name)


def _endings_section(subject: _Subject, track_map: TrackMap) -> str:
    own_track = [index for index, name in enumerate(subject.entrant.tracks) if Path(name).name == track_map.name]
    episodes = [
        episode | {"seconds": record["seconds"]}
        for record in subject.history
        for episode in record.get("episodes", ())
        if episode.get("track") in own_track and {"ending", "from_start"} <= set(episode)
    ]
    note = "Training episodes that failed, from a sample of up to 20 episodes a second."
    return picture_section("Where episodes ended", note, plots.endings(track_map, episodes)) if episodes else ""


def _racing_sections(subjects: list[_Subject], choices: Choices) -> Iterator[str]:
    first = subjects[0]
    if first.entrant.recording and (choices.track or choices.car or choices.opponents):
        raise RacerError(f"{first.name} is a recording, which brings its own track, car and opponents. Leave them out.")
    yield _overview(subjects, racing=True)
    if not (has_engine() or first.entrant.recording):
        yield _learning_section(subjects, racing=True)
        yield paragraph("Lap telemetry needs the local engine, or a recording.")
        return
    race = _race_of(first, choices)
    track = choices.track or first.entrant.tracks[0]
    alone = replace(choices, track=track, car=race.car, opponents=(), grid=1)
    wants_robot = any(subject.history for subject in subjects) or not choices.against
    robot = best_robot(find_track(track), race.car) if wants_robot and race.track.name != SKETCH_NAME else None
    same_track = all([Path(name).name for name in own.entrant.tracks] == [race.track.name] for own in subjects)
    yield _learning_section(subjects, racing=True, robot=robot if same_track else None)
    rival = _rival(subjects, choices.against, robot)
    yield from race_sections(race, _race_of(rival, alone) if rival else None, choices.lap)
    yield _endings_section(first, race.track)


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
    return picture_section("One episode", note, plots.episode(np.array(observations), np.array(actions)))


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
def write_report(drivers: Sequence[DriverLike], out: Path, choices: Choices | None = None) -> None:
    choices = choices or Choices()
    check_writable(out, *(given for given in (*drivers, choices.against) if isinstance(given, str | Path)))
    require(choices.lap >= 0, "--lap", choices.lap, "0 for the best, or a lap's number")
    require(1 <= len(drivers) <= MOST_DRIVERS, "The number of runs", len(drivers), f"from 1 to {MOST_DRIVERS}")
    subjects = _subjects(drivers)
    first = subjects[0].entrant
    if any(bool(subject.entrant.env) != bool(first.env) for subject in subjects):
        raise RacerError("Racing drivers and --env runs have no common measure. Report them apart.")
    if not first.recording:
        require(choices.lap <= choices.laps, "--lap", choices.lap, f"at most --laps, which is {choices.laps}")
    sections = _environment_sections(subjects) if first.env else _racing_sections(subjects, choices)
    title = subjects[0].name + (f" and {len(subjects) - 1} more" if len(subjects) > 1 else "")
    write_text(out, document(title, "".join(sections) + _configs(subjects)))
