"""Which runs a sweep has."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from racer.config.learners import foreign_settings, without_foreign
from racer.config.schema import Config
from racer.config.words import kind_at, value_of
from racer.training.layers import algorithm_of, build_with_remarks
from sim_bridge.errors import RacerError, require
from sim_bridge.settings import merged, nested

LONGEST_LABEL = 100  # letters of a run's folder that tell its settings


class PlannedRun(NamedTuple):
    name: str
    group: str  # its runs differ in the seed alone
    settings: dict[str, Any]  # the varied and the searched ones
    config: Config
    remarks: list[str]  # on the user's values
    foreign: dict[str, str]  # the settings of other algorithms that it goes without, each with a message


def _value(word: str, name: str) -> Any:
    return value_of(word.strip().strip("\"'"), kind_at(name))


def _choices(text: str) -> tuple[str, list[Any]]:
    """From NAME=A,B,C. A value that is itself a list stands in brackets."""
    name, _, spread = text.partition("=")
    name = name.strip().replace("-", "_")
    words = re.findall(r"\s*\[[^\]]*\]|[^,]+", spread)
    if not (name and words) or ",".join(words) != spread:
        raise RacerError(
            f"--vary {text!r} cannot be read. Write NAME=A,B,C, such as learner.gamma=0.98,0.99 or "
            "'net.hidden=[64,64],[128,128]'."
        )
    values = [
        [_value(item, name) for item in word[1:-1].split(",") if item] if word.startswith("[") else _value(word, name)
        for word in map(str.strip, words)
    ]
    require(all(values.count(value) == 1 for value in values), "--vary", text, "without a value twice")
    require(name not in ("seed", "preset"), "--vary", text, f"about another setting; --{name}s varies that one")
    return name, values


def _track_labels(tracks: Sequence[str]) -> dict[str, str]:
    """Each track's name, with as many of its folders as tell it from its namesakes."""

    def label(track: str, depth: int) -> str:
        return _for_a_folder("_".join(Path(track).parts[-depth:]))

    labels = {}
    for track in tracks:
        others, depth = set(tracks) - {track}, 1
        while depth < len(Path(track).parts) and label(track, depth).lower() in {
            label(other, depth).lower() for other in others
        }:
            depth += 1
        labels[track] = label(track, depth)
    return labels


def _for_a_folder(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text)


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

    def _values_for(self, preset: str, settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """Without the settings of other algorithms, which other runs may use; and those, each with a message."""
        values = merged(self.values, nested(settings))
        if not isinstance(learner := values.get("learner"), Mapping):
            return values, {}
        algorithm = algorithm_of(preset, values)
        return values | {"learner": without_foreign(algorithm, learner)}, foreign_settings(algorithm, learner)

    def _runs_with(self, varied: dict[str, Any], chosen: dict[str, Any], prefix: str) -> Iterator[PlannedRun]:
        settings = varied | chosen
        labels = [f"{name}={value}".replace(" ", "") for name, value in varied.items()]
        suffix = re.sub(r"[^\w.=-]", "_", "".join(f"_{label}" for label in labels))
        require(len(suffix) <= LONGEST_LABEL, "--vary", labels, f"at most {LONGEST_LABEL} letters, to name a folder")
        labels += [
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}" for name, value in chosen.items()
        ]
        for preset, seed in product(self.presets, self.seeds):
            values, foreign = self._values_for(preset, settings | {"seed": seed})
            whole = build_with_remarks(preset, values).config.resolved()
            for track, label in _track_labels(whole.sim.track).items():
                one_track = {"sim": {"track": track}} if whole.in_torcs else {}
                config, remarks = build_with_remarks(preset, merged(values, one_track))
                place = _for_a_folder(whole.env) or label
                name = f"{prefix}{place}_{whole.preset}{suffix}_{seed}"
                yield PlannedRun(name, " ".join([place, whole.preset, *labels]), settings, config, remarks, foreign)

    def runs(self, chosen: dict[str, Any], prefix: str = "") -> Iterator[PlannedRun]:
        """With these searched values."""
        grid = self.grid()
        for values in product(*grid.values()):
            yield from self._runs_with(dict(zip(grid, values, strict=True)), chosen, prefix)


def distinct(runs: Iterable[PlannedRun]) -> list[PlannedRun]:
    """A run that is named twice counts once. Two that differ cannot share a folder, even where capitals are ignored."""
    by_name: dict[str, PlannedRun] = {}
    for run in runs:
        if by_name.setdefault(run.name.lower(), run).config != run.config:
            raise RacerError(
                f"Two runs would both be named {run.name}: their tracks or their values of --vary differ only in "
                "capitals, or in signs that a folder's name cannot hold. Rename one."
            )
    return list(by_name.values())


def remarks_on(runs: Sequence[PlannedRun]) -> list[str]:
    """A setting of another algorithm is refused only if no run has a use for it."""
    for name, message in runs[0].foreign.items():
        if all(name in run.foreign for run in runs):
            raise RacerError(message)
    left_out = [
        f"The runs of {run.config.learner.algorithm} ignore learner.{name}." for run in runs for name in run.foreign
    ]
    return list(dict.fromkeys([*left_out, *(remark for run in runs for remark in run.remarks)]))


def distribution(optuna: Any, text: str) -> tuple[str, Any]:
    name, _, spread = text.partition("=")
    words, kinds = spread.split(":"), optuna.distributions
    try:
        if "," in spread:
            return name, kinds.CategoricalDistribution([_value(word, name) for word in spread.split(",")])
        if words[2:] in ([], ["log"]):
            low, high = (value_of(word, float) for word in words[:2])
            log, kind = len(words) == 3, kind_at(name)
            if kind is int or (kind is Any and isinstance(low, int) and isinstance(high, int)):
                return name, kinds.IntDistribution(math.ceil(low), math.floor(high), log=log)
            return name, kinds.FloatDistribution(float(low), float(high), log=log)
    except (ValueError, TypeError, OverflowError):
        pass
    raise RacerError(
        f"--search {text!r} cannot be read. Write NAME=LOW:HIGH, NAME=LOW:HIGH:log or NAME=A,B,C, such as "
        "learner.rate=1e-4:1e-2:log."
    )
