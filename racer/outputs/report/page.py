"""Puts the report together as one HTML page, with nothing to fetch."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from racer.drivers.driver import Driver
from racer.navigation.sketches import SKETCH_NAME
from racer.outputs.colours import colours_in, colours_of
from racer.outputs.destination import writing
from racer.outputs.report import races, training
from racer.outputs.report.analysis import race_sections
from racer.outputs.report.markup import PARTS, Section, document, driver_label, section, table
from racer.policies.flat_env import play
from racer.racing.baseline import best_robot
from racer.racing.entrants import DriverLike, RecordedEntrant, driver_of, entrant_of, env_driver_of
from racer.racing.replays import completed
from racer.racing.runner import LocalRunner, RaceSettings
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
MOST_TRACK_NAMES = 3  # in a table's cell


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
    follow: str = ""  # the name of a car in a recording, in place of the one that it follows


@dataclass(frozen=True)
class _Subject:
    name: str
    entrant: Entrant
    history: training.History
    config: str

    @property
    def driver(self) -> Driver | None:
        return driver_of(self.entrant)

    @property
    def tracks(self) -> tuple[str, ...]:
        """All that it was trained on, although one that goes anywhere races only on the first by default."""
        return (self.driver or self.entrant).tracks or (DEFAULT_TRACK,)


def _subject(given: DriverLike) -> _Subject:
    entrant = entrant_of(given)
    if not (driver_of(entrant) and isinstance(given, str | Path)):
        return _Subject(entrant.name, entrant, [], "")
    folder = RunFolder(Path(split_name(str(given))[1]).expanduser())
    check_plain(folder.path, [folder.config_file])
    config = read_limited(folder.config_file).decode(errors="replace") if folder.config_file.is_file() else ""
    return _Subject(entrant.name, entrant, folder.whole_history() if config else [], config)


def _subjects(drivers: Sequence[DriverLike], names: Sequence[str] = ()) -> list[_Subject]:
    """Without `names` they have their own. Those that share a name go by their paths, or are numbered."""
    subjects = [_subject(given) for given in drivers]
    names = names or [subject.name for subject in subjects]
    for index, (given, name) in enumerate(zip(drivers, names, strict=True)):
        if names.count(name) > 1:
            name = str(given) if isinstance(given, str | Path) else f"{name} {index + 1}"
        subjects[index] = replace(subjects[index], name=name)
    return subjects


def _overview(subjects: list[_Subject], colours: Mapping[str, str], racing: bool) -> Section | None:
    """Of those that were trained here."""
    best_heading, best = ("Best lap in trials (s)", "eval/lap_time") if racing else ("Best return", "eval/mean_reward")
    rows = []
    for subject in subjects:
        driver = subject.driver
        if driver and "steps" in driver.training:
            notes = driver.training
            tracks = (
                ", ".join(driver.tracks) if len(driver.tracks) <= MOST_TRACK_NAMES else f"{len(driver.tracks)} tracks"
            )
            where = driver.env or f"{tracks} in {driver.car}, TORCS {' and '.join(driver.torcs)}"
            found = f"{notes['steps']:,} steps, {notes.get('seconds', 0):.0f} s"
            label = driver_label(subject.name, colours[subject.name])
            rows.append((label, notes.get(best), found, notes.get("preset"), notes.get("seed"), where))
    headings = ["Driver", best_heading, "Found after", "Preset", "Seed", "Trained on"]
    return section("Training", "", table(headings, rows, "training")) if rows else None


def _histories(subjects: list[_Subject]) -> dict[str, training.History]:
    return {subject.name: subject.history for subject in subjects if subject.history}


def _chosen_reference(subjects: list[_Subject], against: DriverLike) -> _Subject | None:
    """The one asked for, or else another of the same tracks."""
    if against:
        entrant = entrant_of(against)
        is_a_namesake = entrant.name == subjects[0].name and isinstance(against, str | Path)
        return _Subject(str(against) if is_a_namesake else entrant.name, entrant, [], "")
    return next((other for other in subjects[1:] if other.tracks == subjects[0].tracks or not other.driver), None)


def _seat_of(entrant: Entrant, race: races.RaceData, sources: Sequence[Hashable]) -> int | None:
    """Among the opponents. A recording tells only their names."""
    for seat in race.rivals:
        if sources[seat] == entrant.source if sources else race.record.names[seat] == entrant.name:
            return seat
    return None


def _race_of(subject: _Subject, choices: Choices) -> tuple[races.RaceData, list[Hashable]]:
    """With the source of each seat's driver, where that is known."""
    entrant = subject.entrant
    if isinstance(entrant, RecordedEntrant):
        record = completed(entrant.record)
        return races.race_data(record.following(choices.follow) if choices.follow else record, subject.name), []
    settings = RaceSettings(choices.laps, choices.car, str(choices.setup or ""), choices.fuel, choices.grid)
    settings = replace(settings, torcs=(choices.torcs,) if choices.torcs else ())
    runner = first_race(entrant, choices.track, settings, choices.opponents)
    record = runner.run()
    if record.interrupted:
        raise KeyboardInterrupt
    assert isinstance(runner, LocalRunner)
    return races.race_data(record, subject.name), [seat.entrant.source for seat in runner.field.seats]


def _alone(reference: _Subject, choices: Choices) -> races.RaceData:
    """A robot chooses its own set-up and fuel."""
    choices = replace(choices, opponents=(), grid=1, follow="")
    return _race_of(reference, replace(choices, setup=None, fuel=0) if reference.entrant.is_robot else choices)[0]


def _reference(
    subjects: list[_Subject], race: races.RaceData, sources: Sequence[Hashable], choices: Choices
) -> races.RaceData | None:
    """A driver that was in the race gives its laps of that race. By default it is the best placed of them."""
    for seat in race.rivals:
        if race.record.names[seat] == choices.against:
            return race.of_seat(seat)
    if not (chosen := _chosen_reference(subjects, choices.against)):
        return race.best_rival()
    own_seat = _seat_of(chosen.entrant, race, sources)
    if own_seat is None:
        return _alone(chosen, choices)
    return race.of_seat(own_seat)


def _endings_section(subject: _Subject, track_map: TrackMap, colour: str) -> Section | None:
    trained_on = [name for name in subject.tracks for _ in subject.entrant.torcs]
    own_track = [index for index, name in enumerate(trained_on) if Path(name).name == track_map.name]
    episodes = [
        episode | {"steps": record["steps"]}
        for record in subject.history
        for episode in record.get("episodes", ())
        if episode.get("track") in own_track and {"ending", "from_start"} <= set(episode)
    ]
    return training.endings_section(subject.name, track_map, episodes, colour) if episodes else None


def _is_at_hand(track: str, torcs: str, car: str, recorded_map: TrackMap) -> bool:
    """A recording's track may be gone, or have changed."""
    with suppress(RacerError):
        return recorded_map.matches(survey(find_track(track, torcs), ScrCar(car)).map)
    return False


def _racing_sections(subjects: list[_Subject], choices: Choices) -> Iterator[Section | None]:
    first = subjects[0]
    recorded = isinstance(first.entrant, RecordedEntrant)
    if recorded and (
        choices.track or choices.car or choices.opponents or choices.setup or choices.fuel or choices.torcs
    ):
        raise RacerError(
            f"{first.name} is a recording, which brings its own track, TORCS, car and opponents. Leave them out."
        )
    names = [subject.name for subject in subjects]
    if not (has_engine() or recorded):
        colours = colours_of(names)
        yield _overview(subjects, colours, racing=True)
        yield training.learning_section(_histories(subjects), colours, racing=True)
        yield section("Telemetry", "Lap telemetry needs the local engine, or a recording.")
        return
    race, sources = _race_of(first, choices)
    track, torcs = choices.track or first.tracks[0], race.record.torcs or first.entrant.torcs[0]
    choices = replace(choices, track=track, torcs=torcs, car=race.result.car)
    reference, robot = _reference(subjects, race, sources, choices), None
    wants_robot = (_histories(subjects) or not reference) and has_engine() and race.track.name != SKETCH_NAME
    if wants_robot and _is_at_hand(track, torcs, race.result.car, race.track):
        robot = best_robot(find_track(track, torcs), race.result.car)
    if robot and not reference:
        reference = _alone(_subject(f"robot:{robot.robot}"), choices)
    colours = colours_in(race.record, [*names, *([reference.name] if reference else [])])
    yield from race_sections(race, reference, choices.lap, colours)
    same_track = all(
        [Path(name).name for name in own.tracks] == [race.track.name] and own.entrant.torcs == (torcs,)
        for own in subjects
    )
    yield _overview(subjects, colours, racing=True)
    yield training.learning_section(_histories(subjects), colours, racing=True, robot=robot if same_track else None)
    yield _endings_section(first, race.track, colours[race.name])


def _episode_section(subject: _Subject) -> Section:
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
    note = f"{subject.name} without noise; return {returns[0]:.1f}."
    return training.episode_section(np.array(observations), np.array(actions), note)


def _environment_sections(subjects: list[_Subject]) -> Iterator[Section | None]:
    colours = colours_of(subject.name for subject in subjects)
    yield _overview(subjects, colours, racing=False)
    yield training.learning_section(_histories(subjects), colours, racing=False)
    yield _episode_section(subjects[0])


def _configs(subjects: list[_Subject]) -> Section | None:
    parts = [PARTS.folded(subject.name, subject.config) for subject in subjects if subject.config]
    return section("Config", "", *parts) if parts else None


def _sections(subjects: list[_Subject], choices: Choices) -> list[Section | None]:
    racing = {not env_driver_of(subject.entrant) for subject in subjects}
    if len(racing) > 1:
        raise RacerError("Racing drivers and --env runs have no common measure. Report them apart.")
    sections = _racing_sections(subjects, choices) if racing.pop() else _environment_sections(subjects)
    return [*sections, _configs(subjects)]


def _page(drivers: Sequence[DriverLike], out: Path, choices: Choices) -> str:
    require(choices.lap >= 0, "--lap", choices.lap, "0 for the best, or a lap's number")
    require(1 <= len(drivers) <= MOST_DRIVERS, "The number of runs", len(drivers), f"from 1 to {MOST_DRIVERS}")
    subjects = _subjects(drivers)
    names = [subject.name for subject in subjects]
    title = " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"
    if not isinstance(first := subjects[0].entrant, RecordedEntrant):
        require(choices.lap <= choices.laps, "--lap", choices.lap, f"at most --laps, which is {choices.laps}")
        require(not choices.follow, "--follow", choices.follow, "left out, since only a recording can be followed anew")
    elif len(first.record.cars) > 1:  # its car keeps the name that it has among the others
        subjects[0] = replace(subjects[0], name=first.record.followed.name)
    return document(title, _sections(subjects, choices), out)


def write_report(drivers: Sequence[DriverLike], out: Path, choices: Choices | None = None) -> None:
    choices = choices or Choices()
    with writing([out], drivers, vars(choices)):
        write_text(out, _page(drivers, out, choices))


def write_study_report(title: str, summary: Section, runs: Mapping[str, str], out: Path) -> None:
    """The summary of many runs, above the report of a few. `runs` has the name to show for each of their folders."""
    with writing([out], list(runs), {}):
        subjects = _subjects(list(runs), list(runs.values()))
        write_text(out, document(title, [summary, *_sections(subjects, Choices())], out))
