"""Chooses where a run's collectors are, and how many."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import asdict, replace
from itertools import cycle
from typing import Any

from racer.collect.launching import one_started_early
from racer.collect.local import InProcess, Subprocess
from racer.collect.messages import NO_PROVISIONS, Pool, Provisions, Request, Rollout
from racer.collect.problems import problem_of
from racer.config.schema import Config
from racer.consent import modules_in
from racer.resources import usable_cores
from sim_bridge.errors import RacerError
from sim_bridge.plugins import lives_only_here

MOST_USUAL_COLLECTORS = 2  # one learner keeps up with no more, at the default updates per step


class RoundRobin:
    """Several pools as one. They take requests and answer in turn, so timing never changes a result."""

    def __init__(self, pools: Sequence[Pool], close: Callable[[], None]) -> None:
        self._pools, self._turns = pools, cycle(pools)
        self._asked: deque[Pool] = deque()
        self.env_info = pools[0].env_info
        self.depth = sum(pool.depth for pool in pools)
        self.close = close

    @property
    def pending(self) -> int:
        return len(self._asked)

    def submit(self, request: Request) -> None:
        pool = next(self._turns)
        pool.submit(request)
        self._asked.append(pool)

    def finish(self, request: Request) -> None:
        for pool in self._pools:
            pool.finish(request)
            self._asked.append(pool)

    def receive(self) -> Rollout:
        return self._asked.popleft().receive()


def _only_in_this_process(config: Config) -> list[str]:
    """The user's parts that were defined in a notebook, or the like. Callbacks stay with the learner anyway."""
    return [name for name in modules_in(asdict(replace(config, callbacks=()))) if lives_only_here(name)]


def usual_collectors(config: Config) -> int:
    """One core is the learner's. More than one collector pays only where driving and learning overlap."""
    overlapping = config.loop.kind == "plain" and not config.learner.on_policy
    in_batch = config.in_torcs and not config.sim.over_udp
    if config.ray or not (overlapping and in_batch) or _only_in_this_process(config):
        return 1
    return max(1, min(usable_cores() - config.threads, MOST_USUAL_COLLECTORS))


def head_start(config: Config) -> AbstractContextManager[None]:
    """Lets the first collector start up on another core while torch loads."""
    is_local = not (config.ray or problem_of(config).collects_in_process)
    return one_started_early() if is_local and "torch" not in sys.modules else nullcontext()


def open_pool(
    config: Config,
    seed: tuple[int, ...],
    state: dict[str, Any] | None,
    interrupted: Callable[[], bool],
    provisions: Provisions = NO_PROVISIONS,
) -> Pool:
    """`state` is a collector's, from a checkpoint, and goes to the first."""
    only_here = _only_in_this_process(config)
    if only_here and (config.ray or config.collectors > 1):
        raise RacerError(
            f"Other processes cannot import {only_here[0]}. Move it to a module, or use one collector and no Ray."
        )
    if config.collectors > 1 and not config.ray and sys.platform == "win32":
        raise RacerError("On Windows, several collectors need Ray. Add --ray local, or use one collector.")
    if config.ray:
        from racer.collect.cluster import Cluster

        return Cluster(config, (*seed, 1), state, interrupted, provisions)
    if config.collectors == 1 and (only_here or problem_of(config).collects_in_process):
        return InProcess(config, (*seed, 1), state, provisions)
    with ExitStack() as stack:
        collectors = []
        for number in range(1, config.collectors + 1):
            collector = Subprocess(config, (*seed, number), state if number == 1 else None, interrupted, provisions)
            collectors.append(stack.enter_context(closing(collector)))
        for collector in collectors:
            collector.wait_until_ready()
        return RoundRobin(collectors, stack.pop_all().close)
