"""racer evaluate"""

import json
from dataclasses import dataclass, field

from tyro.conf import Positional

from racer.cli.live import live_view
from racer.cli.race_options import RaceOptions
from racer.cli.results import print_summaries
from racer.cli.terminal import parse
from racer.racing.entrants import Entrant
from racer.racing.evaluation import episode_summary, race_summary, robots_beside, solo_events
from sim_bridge.errors import RacerError


@dataclass(frozen=True)
class Options(RaceOptions):
    """Race from a standing start in TORCS's race engine, and compare with the built-in robots' best of five laps."""

    driver: Positional[str] = field(kw_only=True)
    """A run folder, a driver folder, a shipped driver, scripted or robot:NAME."""
    track: tuple[str, ...] = ()
    """Tracks; by default those that the driver was trained on."""
    laps: int = 5
    """Laps per race."""
    episodes: int = 10
    """Episodes, for a driver trained with --env."""
    json: bool = False
    """Print one JSON object per track."""
    no_robots: bool = False
    """Skip the comparison with the robots' best of five laps."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "evaluate", arguments)
    entrant = Entrant.named(options.driver)
    if entrant.driver and entrant.driver.env:
        racing = (options.track, options.car, options.connect, options.record, options.late_replies)
        if any(racing) or options.shows_dashboard:
            raise RacerError(
                f"{entrant.name} was trained on {entrant.driver.env}, so only --episodes, --seed and --json apply."
            )
        summary = episode_summary(entrant.driver, options.episodes, options.seed)
        success = f", success rate {summary['success_rate']:.0%}" if "success_rate" in summary else ""
        text = "{env}: return {mean_return:.1f} ± {std_return:.1f} over {episodes} episodes".format(**summary)
        print(json.dumps(summary) if options.json else text + success)
        return
    events = solo_events(entrant, options.track, options.laps, **options.event_settings())
    if len(events) > 1 and (options.record or options.connect):
        raise RacerError("--record and --connect cover one race. Name one --track.")
    summaries = []
    for event in events:
        with robots_beside(event, not options.no_robots) as robot_lap:
            with options.dashboard(event.feed()) as (observers, panel), live_view(None, panel):
                # A dashboard is for people, so with one the race runs in real time.
                shown = options.shows_dashboard
                outcome = event.run(observers if shown else (), bool(options.record), speed=float(shown))
            if options.record and outcome.recording:
                outcome.recording.save(options.record)
            summaries.append(race_summary(event, outcome, None if outcome.interrupted else robot_lap()))
        if options.json:
            print(json.dumps(summaries[-1]), flush=True)
        if outcome.interrupted:
            break
    if not options.json:
        print_summaries(summaries)
    if outcome.interrupted:
        raise KeyboardInterrupt
