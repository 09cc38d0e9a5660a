"""Many runs: a grid of tracks, presets, settings and seeds, or a search. A sweep resumes from its folder."""

import json
import logging
import math
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from racer.collect.launching import child_environment
from racer.config.file import config_text
from racer.config.learners import foreign_settings
from racer.config.migrations import upgraded
from racer.consent import is_trusting, remember, requests_in
from racer.resources import require_torch
from racer.storage import VERSIONS, check_version, read_limited, unpacking, write_text
from racer.sweeps.plan import Plan, PlannedRun, distinct, distribution, remarks_on
from racer.training.run_folder import RunFolder, check_plain
from sim_bridge.errors import RacerError, require
from sim_bridge.settings import flattened

log = logging.getLogger("racer")
MOST_RUNS = 10_000
CORES_PER_RUN = 2  # the learner's and the collector's
Row = dict[str, Any]  # a finished run: name, group, and its figure (best lap or mean return), or its error


def cost(row: Row) -> float:
    """Lower is better, and a run without a figure is the worst."""
    return row.get("best_lap") or -row.get("mean_return", -1e9)


def _run_in_child(folder: str, config_file: str, trust: bool) -> dict[str, Any]:
    """Trains and evaluates in a process that ends when its standard input does, so it never outlives the sweep."""
    command = [sys.executable, "-P", "-m", "racer.sweeps.one_run", folder, config_file, *["--trust"] * trust]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=child_environment(), start_new_session=True
    ) as child:
        assert child.stdout
        lines = child.stdout.read().splitlines()
    return (
        json.loads(lines[-1])
        if lines and not child.returncode
        else {"error": f"The run ended with status {child.returncode}."}
    )


def _warn_of(runs: Sequence[PlannedRun]) -> None:
    for remark in remarks_on(runs):
        log.warning("%s", remark)


def _upgraded_plan(saved: dict[str, Any], version: int, runs: Sequence[PlannedRun]) -> dict[str, Any]:
    """Version 1 had no `vary`. Up to version 3, the values are those of the config format with the same number."""
    values = upgraded(saved["values"], version)
    if version < 3 and "learner" in values:  # it could hold settings that all its runs ignored
        unused = set.intersection(
            *(set(foreign_settings(run.config.learner.algorithm, values["learner"])) for run in runs)
        )
        values["learner"] = {name: value for name, value in values["learner"].items() if name not in unused}
    return {"vary": [], **saved, "values": values}


def _differences(saved: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """What the saved plan has otherwise. A search may be given more trials."""
    old, new = (flattened({**plan, "values": {}, "trials": 0, **plan["values"]}) for plan in (saved, wanted))
    return [
        f"{name} = {json.dumps(old[name])}" if name in old else f"no {name}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


class Sweep:
    def __init__(self, folder: Path, plan: Plan, tell: Callable[[Row], None]) -> None:
        self.folder, self._plan, self._tell = folder.resolve(), plan, tell
        self._trust = is_trusting()  # for our threads and children, which do not inherit it
        self._call: Callable[[Callable[..., Any], Sequence[Any]], Any] = lambda function, arguments: function(
            *arguments
        )

    @contextmanager
    def _opened(self, runs: Sequence[PlannedRun]) -> Iterator[None]:
        file, wanted = self.folder / "sweep.json", json.loads(json.dumps(asdict(self._plan)))
        check_plain(self.folder, self.folder.glob("*"))
        if file.exists():
            saved = _read_json(file)
            check_version("sweep", version := saved.pop("format", None), file)
            with unpacking(file, "sweep"):
                differences = _differences(_upgraded_plan(saved, version, runs), wanted)
            if differences:
                raise RacerError(
                    f"{self.folder} holds a sweep with other settings: it has {'; '.join(differences)}. Give those to "
                    "resume it, or choose another --out."
                )
        else:
            RunFolder.create(self.folder, "")
            write_text(file, json.dumps({"format": VERSIONS["sweep"], **wanted}, indent=1))
        with RunFolder(self.folder).held():
            yield

    def _finish(self, planned: PlannedRun) -> Row:
        name, config = planned.name, planned.config
        labels = {"name": name, "group": planned.group, "seed": config.seed, "settings": planned.settings}
        result_file, run = self.folder / f"{name}.json", RunFolder(self.folder / name)
        if result_file.exists():
            return _read_json(result_file) | labels  # the name becomes a path
        if run.path.is_dir() and not run.path.is_symlink() and not run.config_file.exists():
            shutil.rmtree(run.path)  # killed while it was being set up, before it learned anything
        write_text(config_file := self.folder / f"{name}.toml", config_text(config))
        row = self._call(_run_in_child, (str(run.path), str(config_file), self._trust)) | labels
        if "error" not in row:  # a failed run is tried again when the sweep is resumed
            write_text(result_file, json.dumps(row))
            config_file.unlink()
        self._tell(row)
        return row

    def _search(self, jobs: int) -> Callable[[int], list[Row]]:
        """Gives a function that runs one trial. The study is rebuilt from the folder, which is its only storage."""
        try:
            import optuna
        except ImportError:
            raise RacerError(
                "--search needs the search extra. In the project's folder, run `pip install -e '.[search]'`."
            ) from None
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        space, lock = dict(distribution(optuna, text) for text in self._plan.search), threading.Lock()
        ends = {name: getattr(kind, "choices", None) or (kind.low, kind.high) for name, kind in space.items()}
        # These runs are only planned, to refuse a wrong name or range before anything runs.
        points = [
            {name: values[index % len(values)] for name, values in ends.items()}
            for index in range(max(map(len, ends.values())))
        ]
        _warn_of([run for point in points for run in self._plan.runs(point)])
        study = optuna.create_study()

        def trial(number: int) -> list[Row]:
            file = self.folder / f"trial-{number}.json"
            if not file.exists():
                with lock:
                    study.sampler = optuna.samplers.TPESampler(n_startup_trials=max(5, jobs), seed=number)
                    write_text(file, json.dumps(study.ask(space).params))
            chosen = _read_json(file)
            try:  # so that the file can choose nothing that the command did not offer
                optuna.trial.create_trial(params=chosen, distributions=space, value=0)
            except (ValueError, TypeError):
                raise RacerError(f"{file} holds values outside --search. Delete it, and resume the sweep.") from None
            rows = [self._finish(run) for run in distinct(self._plan.runs(chosen, f"trial-{number}_"))]
            with lock:
                study.add_trial(
                    optuna.trial.create_trial(params=chosen, distributions=space, value=fmean(map(cost, rows)))
                )
            return rows

        return trial

    def run(self, jobs: int, ray: str = "") -> list[Row]:
        plan = self._plan
        require(1 <= jobs <= 1024, "--jobs", jobs, "from 1 to 1024")
        require(
            bool(plan.presets and plan.seeds),
            "The presets and seeds",
            (plan.presets, plan.seeds),
            "one or more of each",
        )
        least = math.prod(map(len, (plan.presets, plan.seeds, *plan.grid().values())))
        require(least <= MOST_RUNS, "The number of runs", least, f"from 1 to {MOST_RUNS}")
        runs = distinct(plan.runs({}))
        for run in runs:
            remember(requests_in(asdict(run.config)))  # for the report, if the runs are on other machines
        count = len(runs) * (plan.trials if plan.search else 1)
        require(1 <= count <= MOST_RUNS, "The number of runs", count, f"from 1 to {MOST_RUNS}")
        require_torch()
        if not plan.search:
            _warn_of(runs)
        work = self._search(jobs) if plan.search else lambda index: [self._finish(runs[index])]
        with self._opened(runs), ExitStack() as stack:
            if ray:
                from racer.collect.cluster import remote_calls

                self._call = stack.enter_context(remote_calls(ray, cpus_each=CORES_PER_RUN))
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            return [row for rows in pool.map(work, range(plan.trials if plan.search else len(runs))) for row in rows]


def _read_json(file: Path) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(read_limited(file)), dict):
            return content
    raise RacerError(f"{file} is damaged. Delete it, and resume the sweep.")
