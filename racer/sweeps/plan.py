"""Which runs a sweep has."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from racer.config.layers import build_config
from racer.config.schema import Config
from sim_bridge.errors import RacerError, require
from sim_bridge.settings import merged

LONGEST_LABEL = 100  # letters of a run's folder that tell its settings


class PlannedRun(NamedTuple):
    name: str
    group: str  # its runs differ in the seed alone
    settings: dict[str, Any]  # the varied and the searched ones
    config: Config


def _typed(word: str) -> Any:
    try:
        return json.loads(word)
    except ValueError:
        return word


def _choices(text: str) -> tuple[str, list[Any]]:
    """From NAME=A,B,C. A value that is itself a list stands in brackets."""
    name, _, spread = text.partition("=")
    words = re.findall(r"\[[^\]]*\]|[^,]+", spread)
    if not (name and words) or ",".join(words) != spread:
        raise RacerError(
            f"--vary {text!r} cannot be read. Write NAME=A,B,C, such as learner.gamma=0.98,0.99 or "
            "'net.hidden=[64,64],[128,128]'."
        )
    values = [
        [_typed(item.strip()) for item in word[1:-1].split(",")] if word[0] == "[" else _typed(word) for word in words
    ]
    require(all(values.count(value) == 1 for value in values), "--vary", text, "without a value twice")
    require(name not in ("seed", "preset"), "--vary", text, f"about another setting; --{name}s varies that one")
    return name.replace("-", "_"), values


def _nested(path: str, value: Any) -> dict[str, Any]:
    for name in reversed(path.split(".")):
        value = {name: value}
    return value


@dataclass(frozen=True)
class Plan:
    presets: tuple[str, ...]
    seeds: tuple[int, ...]
    values: dict[str, Any]  # settings of every run; each of sim.track gets runs of its own
    search: tuple[str, ...] = ()  # NAME=LOW:HIGH, NAME=LOW:HIGH:log or NAME=A,B,C
    trials: int = 0
    vary: tuple[str, ...] = ()  # NAME=A,B,C; every combination is run

    def grid(self) -> dict[str, list[Any]]:
        grid = dict(map(_choices, self.vary))
        require(len(grid) == len(self.vary), "--vary", self.vary, "without a setting twice")
        return grid

    def _runs_with(self, varied: dict[str, Any], chosen: dict[str, Any], prefix: str) -> Iterator[PlannedRun]:
        settings = varied | chosen
        layers = [self.values, *(_nested(path, value) for path, value in settings.items())]
        labels = [f"{name}={value}".replace(" ", "") for name, value in varied.items()]
        suffix = re.sub(r"[^\w.=-]", "_", "".join(f"_{label}" for label in labels))
        require(len(suffix) <= LONGEST_LABEL, "--vary", labels, f"at most {LONGEST_LABEL} letters, to name a folder")
        labels += [
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}" for name, value in chosen.items()
        ]
        for preset, seed in product(self.presets, self.seeds):
            whole = build_config(preset, merged(*layers, {"seed": seed})).resolved()
            for track in whole.sim.track:
                one_track = {"sim": {"track": track}} if whole.in_torcs else {}
                config = build_config(preset, merged(*layers, {"seed": seed}, one_track))
                place = re.sub(r"[^\w.-]", "_", whole.env or Path(track).name)
                name = f"{prefix}{place}_{whole.preset}{suffix}_{seed}"
                yield PlannedRun(name, " ".join([place, whole.preset, *labels]), settings, config)

    def runs(self, chosen: dict[str, Any], prefix: str = "") -> Iterator[PlannedRun]:
        """With these searched values."""
        grid = self.grid()
        for values in product(*grid.values()):
            yield from self._runs_with(dict(zip(grid, values, strict=True)), chosen, prefix)


def distribution(optuna: Any, text: str) -> tuple[str, Any]:
    name, _, spread = text.partition("=")
    words, kinds = spread.split(":"), optuna.distributions
    try:
        if len(words) == 1 and "," in spread:
            return name, kinds.CategoricalDistribution([_typed(word) for word in spread.split(",")])
        if words[2:] in ([], ["log"]):
            low, high = map(_typed, words[:2])
            whole = isinstance(low, int) and isinstance(high, int)
            return name, (kinds.IntDistribution if whole else kinds.FloatDistribution)(
                low + 0, high + 0, log=len(words) == 3
            )
    except (ValueError, TypeError):
        pass
    raise RacerError(
        f"--search {text!r} cannot be read. Write NAME=LOW:HIGH, NAME=LOW:HIGH:log or NAME=A,B,C, such as "
        "learner.rate=1e-4:1e-2:log."
    )
