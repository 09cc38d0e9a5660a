"""Shows a run's progress: a live bar on a terminal, plain lines elsewhere."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from rich.progress import BarColumn, Progress, TextColumn

from racer.cli.terminal import notes
from racer.config.schema import Config
from racer.racing.baseline import RobotLap, best_robot
from sim_bridge.errors import RacerError

if TYPE_CHECKING:
    from racer.training.callbacks import Status

LINE_PERIOD = 10.0  # seconds


def _clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


class ProgressDisplay:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.robot: RobotLap | None = None
        self._robot_race = threading.Thread(target=self._race_robots, daemon=True)
        self._bar = Progress(
            BarColumn(20),
            TextColumn("{task.description}", markup=False),
            console=notes,
            refresh_per_second=2,
            disable=not notes.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=1)
        self._first: tuple[float, float] | None = None
        self._phase, self._printed_at = "", -LINE_PERIOD

    def _race_robots(self) -> None:
        sim = self._config.sim
        flying = self._config.loop.trial_laps > 1  # as the robot's lap is
        if self._config.racing and flying and sim.track_count == 1 and not sim.connect:
            with suppress(RacerError):
                self.robot = best_robot(sim.tracks()[0], sim.car)

    def __enter__(self) -> Self:
        self._robot_race.start()
        if notes.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if notes.is_terminal:
            self._bar.stop()

    def standing(self, best: dict[str, float]) -> str:
        if not self._config.racing:
            return f"best return {best['eval/mean_reward']:.1f}" if "eval/mean_reward" in best else "no trial yet"
        if "eval/score" in best:
            accidents, damage = (10 * best[f"eval/{name}_per_km"] for name in ("accidents", "damage"))
            return f"{best['eval/speed']:.1f} km/h, with {accidents:.1f} accidents and {damage:.0f} damage in 10 km"
        if self._config.loop.trial_tracks and "eval/lap_time" not in best:
            return "no trial yet"
        lap = f"best lap {best['eval/lap_time']:.3f} s" if "eval/lap_time" in best else "no lap yet"
        return f"{lap}, best robot {self.robot.time:.3f} s in 5 laps" if self.robot else lap

    def __call__(self, status: "Status") -> None:
        if status.phase != self._phase:
            self._phase, self._first, self.robot = status.phase, None, None
        self._first = self._first or (status.seconds, status.progress)
        done = status.progress - self._first[1]
        left = _clock((status.seconds - self._first[0]) * (1 - status.progress) / done) if done > 0 else "-:--"
        time = "last trials" if status.progress >= 1 else f"{left} left"
        text = f"{time}  {status.steps / 1000:,.0f}k steps  {self.standing(status.best)}"
        text += f"  ({status.phase})" if status.phase else ""
        self._bar.update(self._task, completed=status.progress, description=text)
        if not notes.is_terminal and status.seconds - self._printed_at >= LINE_PERIOD:
            self._printed_at = status.seconds
            notes.print(f"{status.progress:4.0%}  {text}")
