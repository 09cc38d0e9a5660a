"""racer evaluate"""

import json
from dataclasses import dataclass, field
from typing import Any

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
from racer.racing.entrants import entrant_of
from racer.racing.evaluation import episode_summary, race_summary, robots_beside
from racer.racing.runner import Display, Runner
from racer.racing.series import series_of
from sim_bridge.errors import RacerError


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
    if any(racing) or options.races != 1 or options.shows_dashboard:
        raise RacerError(f"{driver.name} was trained on {driver.env}, so only --episodes, --seed and --json apply.")
    summary = episode_summary(driver, options.episodes, options.seed)
    text = "{env}: return {mean_return:.1f} ± {std_return:.1f} over {episodes} episodes".format(**summary)
    if "success_rate" in summary:
        text += f", success rate {summary['success_rate']:.0%}"
    print(json.dumps(summary) if options.json else text)


def _race(runner: Runner, options: Options) -> dict[str, Any]:
    shown = options.shows_dashboard  # a dashboard is for people, so with one the race runs in real time
    with robots_beside(runner, not options.no_robots) as robot_lap:
        with options.dashboard(runner.feed()) as (observers, panel), live_view(None, panel):
            results = runner.run(observers if shown else (), bool(options.record), Display(speed=float(shown)))
        if options.record and results.recording:
            results.recording.save(options.record)
        return race_summary(runner, results, None if results.interrupted else robot_lap())


def run(arguments: list[str]) -> None:
    options = parse(Options, "evaluate", arguments)
    entrant = entrant_of(options.driver)
    if entrant.driver and entrant.env:
        _play_episodes(entrant.driver, options)
        return
    runners = series_of(entrant, options.track, options.race_settings(options.laps), options.opponents, options.races)
    if len(runners) > 1 and (options.record or options.connect):
        raise RacerError("--record and --connect cover one race. Name one --track, and leave out --races.")
    summaries = []
    for runner in runners:
        summaries.append(summary := _race(runner, options))
        if options.json:
            print(json.dumps(summary), flush=True)
        interrupted = summary["outcome"] == "stopped"
        if interrupted:
            break
    if not options.json:
        print_summaries(summaries)
    if interrupted:
        raise KeyboardInterrupt
