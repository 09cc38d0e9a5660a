"""The report's still pictures, which are about training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from racer.racing.baseline import ROBOT_LAPS, RobotLap
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap

History = list[dict[str, Any]]
FAILURES = {"crash": "x", "foul": "+", "off_track": ".", "backwards": "v", "stalled": "s"}


def plain(text: str) -> str:
    return " " + text.replace("$", r"\$")  # neither mathematics, nor hidden by a leading underscore


def colour_of(index: int) -> Any:
    """Of twenty, the ten dark ones first."""
    return colormaps["tab20"]((2 * index + index // 10) % 20)


def _figure(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((11, height), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, panels


def moving_mean(values: Array) -> Array:
    """Over the last tenth of the run, or as many values as there are so far."""
    ends = np.arange(1, len(values) + 1)
    starts, sums = np.maximum(0, ends - max(3, len(values) // 10)), np.append(0, np.cumsum(values))
    return (sums[ends] - sums[starts]) / (ends - starts)


def _columns(pairs: list[tuple[float, float]]) -> Array:
    """Two arrays, also for no pairs."""
    return np.array(pairs).reshape(-1, 2).T


def _curves(axes: Axes, runs: dict[str, History], tag: str, label: str) -> list[float]:
    """Gives all the values drawn."""
    drawn: list[float] = []
    for index, (name, history) in enumerate(runs.items()):
        seconds, values = _columns([(record["seconds"], record[tag]) for record in history if tag in record])
        colour = colour_of(index)
        axes.plot(seconds, values, ".", color=colour, alpha=0.35, markersize=5)
        axes.plot(seconds, moving_mean(values), color=colour, label=plain(name))
        drawn += list(values)
    axes.set(xlabel="Wall time (s)", ylabel=label, xlim=(0, None))
    return drawn


def _lap_curves(axes: Axes, runs: dict[str, History], robot: RobotLap | None) -> None:
    times = _curves(axes, runs, "eval/lap_time", "Best lap of each trial (s)")
    if robot:
        label = f"best robot in {ROBOT_LAPS} laps ({robot.robot})"
        axes.axhline(robot.time, color="black", linestyle="--", linewidth=1, label=label)
    ceiling = 1.2 * float(np.median(times)) if times else np.inf
    if max(times, default=0) > ceiling:  # the first laps would flatten the rest
        axes.set_ylim(0.98 * min(*times, robot.time if robot else np.inf), ceiling)


def learning_curves(runs: dict[str, History], racing: bool, robot: RobotLap | None) -> Figure:
    figure, (trials, training) = _figure(1, 2, 3.8)
    if racing:
        _lap_curves(trials, runs, robot)
    else:
        _curves(trials, runs, "eval/mean_reward", "Mean return of each trial")
    _curves(training, runs, "rollout/ep_rew_mean", "Return while training")
    trials.legend(frameon=False, fontsize="small")
    return figure


def _outline(axes: Axes, track: TrackMap) -> None:
    around = np.append(track.distances, 0)
    for side in (-1, 1):
        axes.plot(*track.locate(around, np.array(side)), color="#999999", linewidth=0.6)
    step = next(metres for metres in (250, 500, 1000, 2000, 10**9) if track.length / metres < 14)
    for metres in range(0, int(track.length - step / 3), step):
        place = track.locate(np.array(float(metres)), np.array(-track.length / 400))
        axes.text(
            float(place[0]),
            float(place[1]),
            f"{metres} m" if metres else "start",
            fontsize=8,
            color="#555555",
            ha="center",
            va="center",
        )
    axes.margins(0.07)
    axes.set_aspect("equal")
    axes.axis("off")


def endings(track: TrackMap, episodes: Sequence[dict[str, Any]]) -> Figure:
    figure, (on_map, over_time) = _figure(1, 2, 4.2)
    _outline(on_map, track)
    for index, (ending, marker) in enumerate(FAILURES.items()):
        ended_so = [(own["seconds"], own["from_start"]) for own in episodes if own["ending"] == ending]
        seconds, metres = _columns(ended_so)
        if ended_so:
            colour, label = f"C{index + 1}", f"{ending.replace('_', ' ')} ({len(metres)})"
            on_map.plot(*track.locate(metres, np.array(0)), marker, color=colour, alpha=0.5)
            over_time.plot(seconds, metres, marker, color=colour, alpha=0.6, label=label)
    over_time.set(xlabel="Wall time (s)", ylabel="Distance from the line (m)", ylim=(0, track.length))
    if over_time.lines:
        figure.legend(loc="outside upper right", ncols=5, frameon=False)
    return figure


def episode(observations: Array, actions: Array) -> Figure:
    figure, panels = _figure(2, 1, 5.5, sharex=True)
    for axes, rows, label in zip(panels, (observations, actions), ("State", "Action"), strict=True):
        shown = rows.reshape(len(rows), -1)[:, :10]
        axes.plot(shown, linewidth=1, label=[str(index) for index in range(shown.shape[1])])
        axes.set_ylabel(label)
        axes.legend(frameon=False, ncols=10, fontsize="small")
    panels[1].set_xlabel("Step")
    return figure
