"""racer evaluate"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from tyro.conf import Positional

from racer.cli.live import live_view
from racer.cli.race_options import RaceOptions
from racer.cli.results import print_summaries
from racer.cli.terminal import (
    DriverName,
    TrackNames,
    parse,
)
from racer.drivers.driver import Driver
from racer.outputs.destination import writing
from racer.racing.entrants import RecordedEntrant, entrant_of, env_driver_of
from racer.racing.evaluation import episode_summary, evaluated, robots_beside, with_robot_lap
from racer.racing.runner import Display, Runner
from racer.racing.series import series_of
from racer.records.recording import save_record
from racer.records.summary import Summary, summary_of, was_stopped
from sim_bridge.errors import RacerError
from sim_bridge.field.entrants import Entrant


@dataclass(frozen=True)
class Options(RaceOptions):
    """Race from a standing start in TORCS's race engine, and compare with the built-in robots' best of five laps."""

    driver: Positional[DriverName] = field(kw_only=True)
    """A run folder, a shipped driver, FILE.py, client:COMMAND, a recording, scripted or robot:NAME."""
    track: TrackNames = ()
    """Tracks; by default those that the driver was trained on."""
    laps: int = 5
    """Laps per race."""
    races: int = 1
    """Races per track. After the first, the opponents are shuffled; the driver keeps its place."""
    episodes: int = 10
    """Episodes, for a driver trained with --env."""
    json: bool = False
    """Print one JSON object per race."""
    no_robots: bool = False
    """Skip the comparison with the robots' best of five laps."""


def _play_episodes(driver: Driver, options: Options) -> None:
    racing = (options.track, options.car, options.connect, options.record, options.late_replies, options.opponents)
    if any(racing) or options.torcs or options.setup or options.fuel or options.races != 1 or options.shows_dashboard:
        raise RacerError(f"{driver.name} was trained on {driver.env}, so only --episodes, --seed and --json apply.")
    summary = episode_summary(driver, options.episodes, options.seed)
    text = "{env}: return {mean_return:.1f} ± {std_return:.1f} over {episodes} episodes".format(**summary)
    if "success_rate" in summary:
        text += f", success rate {summary['success_rate']:.0%}"
    print(json.dumps(summary) if options.json else text)


def _attended(runner: Runner, options: Options) -> Summary:
    """A race with a dashboard or a recording. A dashboard is for people, so with one it runs in real time."""
    shown = options.shows_dashboard
    with robots_beside(runner, not options.no_robots) as robot_lap:
        with options.dashboard(runner.feed()) as (observers, panel), live_view(panel):
            record = runner.run(observers if shown else (), Display(speed=float(shown)))
        if options.record:
            save_record(record, options.record)
        return with_robot_lap(summary_of(record), None if record.interrupted else robot_lap())


def _summaries(entrant: Entrant, options: Options) -> Iterator[Summary]:
    races = (entrant, options.track, options.race_settings(options.laps), options.opponents, options.races)
    if options.connect and (len(options.track) > 1 or options.races > 1):
        raise RacerError("--connect covers one race. Name one --track, and leave out --races.")
    if not (options.record or options.shows_dashboard):
        yield from evaluated(*races, robots=not options.no_robots)
        return
    runners = series_of(*races)
    if options.record and len(runners) > 1:
        raise RacerError("--record covers one race. Name one --track and one --torcs, and leave out --races.")
    yield from (_attended(runner, options) for runner in runners)


def _evaluate(options: Options) -> None:
    entrant = entrant_of(options.driver)
    if driver := env_driver_of(entrant):
        _play_episodes(driver, options)
        return
    summaries, interrupted = [], False
    try:
        for summary in _summaries(entrant, options):
            summaries.append(summary)
            if options.json:
                print(json.dumps(summary), flush=True)
            if interrupted := was_stopped(summary) and not isinstance(entrant, RecordedEntrant):
                break
    except KeyboardInterrupt:  # the races that have ended are still worth showing
        interrupted = True
    if summaries and not options.json:
        print_summaries(summaries)
    if interrupted:
        raise KeyboardInterrupt


def run(arguments: list[str]) -> None:
    options = parse(Options, "evaluate", arguments)
    with writing([options.record], options.driver, options.track, options.inputs):
        _evaluate(options)
