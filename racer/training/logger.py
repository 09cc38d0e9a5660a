"""A run's logs: TensorBoard under Stable-Baselines3's tags, and the history that reports are drawn from."""

import copy
import json
import logging
import os
import warnings
from collections import deque
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from racer.algorithms.base import Learner
from racer.collect.messages import EpisodeEnd, Rollout, Trial
from racer.networks.actor_critic import ActorCritic
from racer.storage import write_text
from racer.training.run_folder import RunFolder
from sim_bridge.errors import RacerError

log = logging.getLogger("racer")
EPISODES_AVERAGED = 100
EPISODES_KEPT_PER_ENTRY = 20  # so that the history grows with time, not with speed


class _ActionsAndValues(torch.nn.Module):
    """Runs the actors and the critics, so that TensorBoard draws both."""

    def __init__(self, net: ActorCritic) -> None:
        super().__init__()
        self.net = net

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        actions = self.net(observations)
        return (actions, self.net.value(observations, actions)) if self.net.has_values else (actions,)


def _name_for_tensorboard(folder: Path, stack: ExitStack) -> str:
    """TensorBoard spells paths in UTF-8 whatever the locale. Where that is wrong, it gets the open folder."""
    if os.fsencode(folder) == str(folder).encode(errors="replace"):
        return str(folder)
    folder.mkdir(exist_ok=True)
    stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
    return f"/proc/self/fd/{descriptor}"


class Logger:
    def __init__(self, folder: RunFolder, learner: Learner, steps: int, racing: bool) -> None:
        self._folder, self._learner, self._racing = folder, learner, racing
        self._recent: deque[dict[str, Any]] = deque(maxlen=EPISODES_AVERAGED)
        self._unlogged: deque[EpisodeEnd] = deque(maxlen=EPISODES_KEPT_PER_ENTRY)
        self._latest: deque[EpisodeEnd] = deque(maxlen=EPISODES_KEPT_PER_ENTRY)  # whose Q values are logged
        self._records: list[dict[str, Any]] = []
        self.figures: dict[str, float] = {}  # others may add to these
        # What came after the checkpoint is about to be done again. Only a starting driver has a trial at 0 steps.
        kept = [record for record in folder.history() if record["steps"] <= steps]
        kept = [record for record in kept if record["steps"] or record.get("kind") == "trial"]
        write_text(folder.history_file, "".join(json.dumps(record) + "\n" for record in kept))
        self._open = ExitStack()
        place = _name_for_tensorboard(folder.tensorboard, self._open)
        self._board = SummaryWriter(place, purge_step=steps + 1 if steps else None, flush_secs=5)
        self._open.callback(self._board.close)
        self._is_drawn = steps > 0

    def draw_network(self) -> None:
        """Once in a run. It is left until there is something to save, so that learning starts sooner."""
        if self._is_drawn:
            return
        self._is_drawn = True
        observations = torch.zeros(2, self._learner.shapes.inputs, device=self._learner.device)
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(None):  # torch prints its errors too
                module = _ActionsAndValues(copy.deepcopy(self._learner.net)).eval()
                traced = torch.jit.trace(module, observations, check_trace=False)  # the check would take a second
                self._board.add_graph(traced, observations)
        except Exception as error:  # a user's module may be beyond torch's tracer, and still learn
            log.warning("TensorBoard cannot draw this network: %s", str(error).partition("\n")[0])

    @property
    def mean_return(self) -> float | None:
        return float(np.mean([episode["return"] for episode in self._recent])) if self._recent else None

    def note(self, rollout: Rollout) -> None:
        self._recent.extend(episode.figures for episode in rollout.episodes)
        self._unlogged.extend(rollout.episodes)
        self._latest.extend(rollout.episodes)
        if rollout.noise is not None:
            named = self._racing and self._learner.shapes.low
            names = ("steering", "throttle", "brake") if named else map(str, range(8))
            self.figures |= {f"noise/{name}": float(size) for name, size in zip(names, rollout.noise, strict=False)}

    def note_trial(self, trial: Trial, steps: int, seconds: float) -> None:
        self._record("trial", steps, seconds, trial.figures)

    def _record(self, kind: str, steps: int, seconds: float, figures: dict[str, float], **more: Any) -> None:
        self._records.append({"kind": kind, "steps": steps, "seconds": round(seconds, 2), **figures, **more})
        for tag, figure in figures.items():
            self._board.add_scalar(tag, figure, steps)

    def _q_figures(self) -> dict[str, float]:
        learner = self._learner
        figures: dict[str, float] = {}
        observations = learner.tensor(np.concatenate([episode.observations for episode in self._latest]))
        actions = learner.tensor(np.concatenate([episode.actions for episode in self._latest]))
        for network in ("online", "target") if learner.target else ("online",):
            start, end = learner.values(observations, actions, network == "target").view(-1, 2).mean(0).tolist()
            figures |= {
                f"q/{network}_start": start / learner.settings.reward_scale,
                f"q/{network}_end": end / learner.settings.reward_scale,
            }
        return figures

    def write(self, steps: int, seconds: float, episodes: int) -> None:
        learner = self._learner
        rate = learner.settings.rate if learner.net.has_values else getattr(learner.settings, "actor_rate", 0)
        figures = self.figures | {tag: float(metric) for tag, metric in learner.metrics.items()}
        figures |= {"time/fps": steps / max(seconds, 1e-9), "time/episodes": episodes, "time/time_elapsed": seconds}
        figures |= {
            "train/n_updates": learner.updates,
            "train/learning_rate": rate * learner.rate_share,
        }
        for tag, name in (
            ("rollout/ep_rew_mean", "return"),
            ("rollout/ep_len_mean", "length"),
            ("rollout/distance", "distance"),
            ("rollout/damage", "damage"),
        ):
            if self._recent and name in self._recent[0]:
                figures[tag] = float(np.mean([episode[name] for episode in self._recent]))
        try:
            if self._latest and learner.net.has_values:
                figures |= self._q_figures()
            self._record("progress", steps, seconds, figures, episodes=[episode.figures for episode in self._unlogged])
            with self._folder.history_file.open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(record) + "\n" for record in self._records)
        except OSError as error:
            raise RacerError(
                f"Cannot write the logs in {self._folder.path}: {error.strerror}. Free some space, then resume the run."
            ) from None
        self._unlogged.clear()
        self._records.clear()

    def close(self) -> None:
        with suppress(OSError):
            self._open.close()
