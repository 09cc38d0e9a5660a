"""Puts the report together as one HTML page, with nothing to fetch."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style

from racer.drivers.driver import Driver
from racer.navigation.sketches import SKETCH_NAME
from racer.outputs.destination import writing
from racer.outputs.report import plots, races
from racer.outputs.report.analysis import race_sections
from racer.outputs.report.markup import document, paragraph, picture_section, table
from racer.policies.flat_env import play
from racer.racing.baseline import RobotLap, best_robot
from racer.racing.entrants import DriverLike, RecordedEntrant, driver_of, entrant_of, env_driver_of
from racer.racing.replays import completed
from racer.racing.runner import RaceSettings
from racer.racing.series import first_race
from racer.storage import read_limited, write_text
from racer.training.run_folder import RunFolder, check_plain
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, require
from sim_bridge.field.entrants import Entrant
from sim_bridge.field.naming import split_name
from sim_bridge.field.seats import DEFAULT_TRACK
from sim_bridge.road.track_map import TrackMap
from sim_bridge.torcs.catalog import find_track
from sim_bridge.torcs.install import has_engine
from sim_bridge.torcs.race import ScrCar
from sim_bridge.torcs.survey import survey

MOST_DRIVERS = 12


@dataclass(frozen=True)
class Choices:
    """Which race is analysed, and which of its laps."""

    track: str = ""
    against: DriverLike = ""
    car: str = ""
    laps: int = 5
    lap: int = 0  # 0 is the best
    opponents: Any = ()
    grid: int = 1
    setup: str | Path | None = None
    fuel: float = 0
    torcs: str = ""


@dataclass(frozen=True)
class _Subject:
    name: str
    entrant: Entrant
    history: plots.History
    config: str

    @property
    def driver(self) -> Driver | None:
        return driver_of(self.entrant)

    @property
    def tracks(self) -> tuple[str, ...]:
        return self.entrant.tracks or (DEFAULT_TRACK,)


def _subject(given: DriverLike) -> _Subject:
    entrant = entrant_of(given)
    if not (driver_of(entrant) and isinstance(given, str | Path)):
        return _Subject(entrant.name, entrant, [], "")
    folder = RunFolder(Path(split_name(str(given))[1]).expanduser())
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
        driver = subject.driver
        if driver and driver.training:
            notes = driver.training
            where = driver.env or f"{', '.join(driver.tracks)} in {driver.car}, TORCS {' and '.join(driver.torcs)}"
            found = f"{notes.get('steps', 0):,} steps, {notes.get('seconds', 0):.0f} s"
            rows.append((subject.name, where, notes.get("preset"), notes.get("seed"), notes.get(best), found))
    return table(["Driver", "Trained on", "Preset", "Seed", best_heading, "Found after"], rows) if rows else ""


def _learning_section(subjects: list[_Subject], racing: bool, robot: RobotLap | None = None) -> str:
    runs = {subject.name: subject.history for subject in subjects if subject.history}
    note = "Dots are measurements, lines their moving mean. A trial is a test without noise."
    return picture_section("Learning", note, plots.learning_curves(runs, racing, robot)) if runs else ""


def _reference(subjects: list[_Subject], against: DriverLike, robot: RobotLap | None) -> _Subject | None:
    """The one asked for, or else another of the same tracks, or else the best robot."""
    if against:
        entrant = entrant_of(against)
        is_a_namesake = entrant.name == subjects[0].name and isinstance(against, str | Path)
        return _Subject(str(against) if is_a_namesake else entrant.name, entrant, [], "")
    for other in subjects[1:]:
        if other.tracks == subjects[0].tracks or not other.driver:
            return other
    return _subject(f"robot:{robot.robot}") if robot else None


def _race_of(subject: _Subject, choices: Choices) -> races.RaceData:
    entrant = subject.entrant
    if isinstance(entrant, RecordedEntrant):
        return races.race_data(completed(entrant.record), subject.name)
    settings = RaceSettings(choices.laps, choices.car, str(choices.setup or ""), choices.fuel, choices.grid)
    settings = replace(settings, torcs=(choices.torcs,) if choices.torcs else ())
    record = first_race(entrant, choices.track, settings, choices.opponents).run()
    if record.interrupted:
        raise KeyboardInterrupt
    return races.race_data(record, subject.name)


def _for_reference(reference: _Subject, choices: Choices) -> Choices:
    """A robot chooses its own set-up and fuel."""
    return replace(choices, setup=None, fuel=0) if reference.entrant.is_robot else choices


def _endings_section(subject: _Subject, track_map: TrackMap) -> str:
    trained_on = [name for name in subject.tracks for _ in subject.entrant.torcs]
    own_track = [index for index, name in enumerate(trained_on) if Path(name).name == track_map.name]
    episodes = [
        episode | {"seconds": record["seconds"]}
        for record in subject.history
        for episode in record.get("episodes", ())
        if episode.get("track") in own_track and {"ending", "from_start"} <= set(episode)
    ]
    note = "Training episodes that failed, from a sample of up to 20 episodes a second."
    return picture_section("Where episodes ended", note, plots.endings(track_map, episodes)) if episodes else ""


def _is_at_hand(track: str, torcs: str, car: str, recorded_map: TrackMap) -> bool:
    """A recording's track may be gone, or have changed."""
    with suppress(RacerError):
        return recorded_map.matches(survey(find_track(track, torcs), ScrCar(car)).map)
    return False


def _racing_sections(subjects: list[_Subject], choices: Choices) -> Iterator[str]:
    first = subjects[0]
    recorded = isinstance(first.entrant, RecordedEntrant)
    if recorded and (
        choices.track or choices.car or choices.opponents or choices.setup or choices.fuel or choices.torcs
    ):
        raise RacerError(
            f"{first.name} is a recording, which brings its own track, TORCS, car and opponents. Leave them out."
        )
    yield _overview(subjects, racing=True)
    if not (has_engine() or recorded):
        yield _learning_section(subjects, racing=True)
        yield paragraph("Lap telemetry needs the local engine, or a recording.")
        return
    race = _race_of(first, choices)
    track, torcs = choices.track or first.tracks[0], race.record.torcs or first.entrant.torcs[0]
    alone = replace(choices, track=track, torcs=torcs, car=race.result.car, opponents=(), grid=1)
    wants_robot = any(subject.history for subject in subjects) or not choices.against
    robot = None
    if (
        wants_robot
        and has_engine()
        and race.track.name != SKETCH_NAME
        and _is_at_hand(track, torcs, race.result.car, race.track)
    ):
        robot = best_robot(find_track(track, torcs), race.result.car)
    same_track = all(
        [Path(name).name for name in own.tracks] == [race.track.name] and own.entrant.torcs == (torcs,)
        for own in subjects
    )
    yield _learning_section(subjects, racing=True, robot=robot if same_track else None)
    reference = _reference(subjects, choices.against, robot)
    yield from race_sections(
        race, _race_of(reference, _for_reference(reference, alone)) if reference else None, choices.lap
    )
    yield _endings_section(first, race.track)


def _episode_section(subject: _Subject) -> str:
    driver = subject.driver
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


def _page(drivers: Sequence[DriverLike], choices: Choices) -> str:
    require(choices.lap >= 0, "--lap", choices.lap, "0 for the best, or a lap's number")
    require(1 <= len(drivers) <= MOST_DRIVERS, "The number of runs", len(drivers), f"from 1 to {MOST_DRIVERS}")
    subjects = _subjects(drivers)
    racing = {not env_driver_of(subject.entrant) for subject in subjects}
    if len(racing) > 1:
        raise RacerError("Racing drivers and --env runs have no common measure. Report them apart.")
    if not isinstance(subjects[0].entrant, RecordedEntrant):
        require(choices.lap <= choices.laps, "--lap", choices.lap, f"at most --laps, which is {choices.laps}")
    sections = _racing_sections(subjects, choices) if racing.pop() else _environment_sections(subjects)
    title = subjects[0].name + (f" and {len(subjects) - 1} more" if len(subjects) > 1 else "")
    return document(title, "".join(sections) + _configs(subjects))


@style.context("default")  # a matplotlibrc in the current folder could have LaTeX run
def write_report(drivers: Sequence[DriverLike], out: Path, choices: Choices | None = None) -> None:
    choices = choices or Choices()
    with writing([out], drivers, vars(choices)):
        write_text(out, _page(drivers, choices))
