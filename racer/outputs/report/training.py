"""The sections about training: the learning curves, where episodes ended, and one episode of an environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from racer.outputs.colours import colour_of
from racer.outputs.report.charts import GREY, MOST_POINTS, axis, chart, line, numbers
from racer.outputs.report.markup import PARTS, Chart, Section, section
from racer.racing.baseline import ROBOT_LAPS, RobotLap
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap

History = list[dict[str, Any]]
# Plotly's symbol, and a sign like it for the key. Colours are the drivers'.
FAILURES = {
    "crash": ("x-thin", "×"),
    "foul": ("cross-thin", "+"),
    "off_track": ("circle-open", "○"),
    "backwards": ("triangle-down-open", "▽"),
    "stalled": ("square-open", "□"),
}
STEPS = axis("Steps", rangemode="tozero")  # not seconds, which depend on how busy the machine was
MOST_CHANNELS = 10


def moving_mean(values: Array) -> Array:
    """Over the last tenth of the run, or as many values as there are so far."""
    ends = np.arange(1, len(values) + 1)
    starts, sums = np.maximum(0, ends - max(3, len(values) // 10)), np.append(0, np.cumsum(values))
    return (sums[ends] - sums[starts]) / (ends - starts)


def _columns(pairs: list[tuple[float, float]]) -> Array:
    """Two arrays, also for no pairs."""
    return np.array(pairs, float).reshape(-1, 2).T


def _curves(runs: Mapping[str, History], colours: Mapping[str, str], tag: str, label: str) -> Chart:
    data = []
    for name, history in runs.items():
        steps, values = _columns([(record["steps"], record[tag]) for record in history if tag in record])
        shown, colour = slice(None, None, 1 + len(values) // MOST_POINTS), colours[name]
        dots = {"mode": "markers", "marker": {"color": colour, "opacity": 0.35, "size": 5}}
        data.append(line(name, colour, steps[shown], values[shown]) | dots)
        data.append(line(name, colour, steps[shown], moving_mean(values)[shown]))
    return chart(data, STEPS, axis(label))


def _lap_curves(runs: Mapping[str, History], colours: Mapping[str, str], robot: RobotLap | None) -> Chart:
    curves = _curves(runs, colours, "eval/lap_time", "Best lap of each trial (s)")
    times = [time for dots in curves["data"][::2] for time in dots["y"] if time]
    if robot:
        end = max((steps for own in curves["data"] for steps in own["x"]), default=1)
        curves["data"].append(line(robot.robot, GREY, np.array([0, end]), np.full(2, robot.time), dash="dash"))
    ceiling = 1.2 * float(np.median(times)) if times else np.inf
    if max(times, default=0) > ceiling:  # the first laps would flatten the rest
        curves["layout"]["yaxis"]["range"] = [0.98 * min(*times, robot.time if robot else np.inf), ceiling]
    return curves


def learning_section(
    runs: Mapping[str, History], colours: Mapping[str, str], racing: bool, robot: RobotLap | None = None
) -> Section | None:
    if not runs:
        return None
    note = "Dots are measurements, lines their moving mean. A trial is a test without noise."
    note += " An episode is one attempt in training, and its return is the sum of its rewards."
    drawn = {
        "trials": _lap_curves(runs, colours, robot)
        if racing
        else _curves(runs, colours, "eval/mean_reward", "Mean return of each trial"),
        "returns": _curves(runs, colours, "rollout/ep_rew_mean", "Return while training"),
    }
    if len(runs) > 1:
        note += " Returns can be compared only where the reward is the same."
        if all(any("rollout/distance" in record for record in history) for history in runs.values()):
            drawn["distances"] = _curves(runs, colours, "rollout/distance", "Distance per training episode (m)")
    if practised := any("eval/score" in record for history in runs.values() for record in history):
        drawn["practice"] = _curves(runs, colours, "eval/score", "Score of each practice")
    if not any(dots["y"] for dots in drawn["trials"]["data"][: 2 * len(runs)]):
        del drawn["trials"]
        note += "" if practised else f" No trial has {'finished a lap' if racing else 'been held'} yet."
    elif robot:
        note += f" The dashed line is the best robot in {ROBOT_LAPS} laps, {robot.robot}."
    return section("Learning", note, PARTS.key((name, colours[name]) for name in runs), charts=drawn)


def _outline(track: TrackMap) -> list[dict[str, Any]]:
    step = next(metres for metres in (250, 500, 1000, 2000, 10**9) if track.length / metres < 10)
    signs = np.arange(0, track.length - step / 3, step)
    x, y = track.locate(signs, np.array(-track.length / 300))
    texts = [f"{metres:.0f} m" if metres else "Line" for metres in signs]
    road = line("", GREY, *track.locate(np.linspace(0, track.length, 1000), np.array(0)), width=1.5)
    return [
        own | {"hoverinfo": "skip"}
        for own in (road, line("", GREY, x, y) | {"mode": "text", "text": texts, "cliponaxis": False})
    ]


def endings_section(run: str, track: TrackMap, episodes: Sequence[dict[str, Any]], colour: str) -> Section:
    on_map, over_time, counts = _outline(track), [], []
    for ending, (symbol, sign) in FAILURES.items():
        ended_so = [(own["steps"], own["from_start"]) for own in episodes if own["ending"] == ending]
        if ended_so:
            name, (steps, metres) = (
                ending.replace("_", " "),
                _columns(ended_so)[:, :: 1 + len(ended_so) // MOST_POINTS],
            )
            marker = {"symbol": symbol, "color": colour, "opacity": 0.6, "line": {"width": 1.3, "color": colour}}
            marks = {"mode": "markers", "marker": marker}
            places = {"customdata": numbers(metres, 0), "hovertemplate": "%{customdata} m"}
            on_map.append(line(name, colour, *track.locate(metres, np.array(0))) | marks | places)
            over_time.append(line(name, colour, steps, metres) | marks)
            counts.append(f"{sign} {name} ({len(ended_so)})")
    drawn = {
        "endings-map": chart(on_map, {"visible": False}, {"visible": False, "scaleanchor": "x"}, 380),
        "endings": chart(over_time, STEPS, axis("Metres from the line", range=[0, track.length]), 380),
    }
    note = f"The training episodes of {run} that failed, from a sample of up to 20 episodes a second: "
    note += f"{', '.join(counts) or 'none'}."
    return section("Where episodes ended", note, charts=drawn)


def episode_section(observations: Array, actions: Array, note: str) -> Section:
    drawn, most = {}, 0
    for label, rows in (("State", observations), ("Action", actions)):
        channels = rows.reshape(len(rows), -1).T[:MOST_CHANNELS]
        steps, most = np.arange(len(rows)), max(most, len(channels))
        lines = [line(str(index), colour_of(index), steps, own, width=1.3) for index, own in enumerate(channels)]
        drawn[label.lower()] = chart(lines, axis("Step"), axis(label))
    key = PARTS.key((str(index), colour_of(index)) for index in range(most))
    return section("One episode", f"{note} The first {MOST_CHANNELS} numbers of each.", key, charts=drawn)
