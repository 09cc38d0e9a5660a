"""Collectors on a Ray cluster. This is the only module that imports Ray."""

import logging
import os
import queue
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from logging.handlers import QueueHandler
from typing import Any

from racer.collect.collector import Collector
from racer.collect.launching import SINGLE_THREADED
from racer.collect.local import GRACE, MOST_LOSSES_IN_A_ROW, PATIENCE, WATCH_PERIOD, Abandoned
from racer.collect.messages import NO_PROVISIONS, EnvInfo, Provisions, Request, Rollout
from racer.config.schema import Config
from racer.resources import usable_cores
from sim_bridge.errors import RacerError, unexpected

log = logging.getLogger("racer")
REQUESTS_PER_COLLECTOR = 2


@contextmanager
def connected(address: str, cpus: int) -> Iterator[Any]:
    """Yields Ray. `local` starts a cluster on loopback, which ends with us."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on every system, this keeps Ray to loopback
    try:
        import ray
    except ImportError:
        raise RacerError("--ray needs the ray extra. In the project's folder, run `pip install -e '.[ray]'`.") from None
    if ray.is_initialized():
        yield ray
        return
    own: dict[str, Any] = {
        "num_cpus": max(cpus, usable_cores()),
        "num_gpus": 0,
        "include_dashboard": False,
        "object_store_memory": 200 << 20,
    }
    try:
        host, _, port = address.rpartition(":")
        if port.isdecimal() and "://" not in host:  # Ray itself would keep trying for minutes
            socket.create_connection((host, int(port)), timeout=5).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **(own if address == "local" else {}))
    except (OSError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise RacerError(
            f"No Ray cluster answers at {address} ({error}). Start one with `ray start --head`, or use --ray local."
        ) from None
    try:
        yield ray
    finally:
        ray.shutdown()


class _RemoteCollector:
    """Returns its errors and warnings, so that they reach the user, and without a traceback."""

    def __init__(
        self, config: Config, seed: tuple[int, ...], state: dict[str, Any] | None, provisions: Provisions
    ) -> None:
        self._arguments = (config, seed, state, provisions)
        self._collector: Collector | None = None
        self._warnings: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
        logging.getLogger("sim_bridge").addHandler(QueueHandler(self._warnings))

    def serve(self, request: Request | None) -> tuple[EnvInfo | Rollout | RacerError, list[str]]:
        return self._work(request), [self._warnings.get().getMessage() for _ in range(self._warnings.qsize())]

    def _work(self, request: Request | None) -> EnvInfo | Rollout | RacerError:
        try:
            self._collector = self._collector or Collector(*self._arguments)
            return self._collector.collect(request) if request else self._collector.env_info
        except Exception as error:
            import ray

            cause = error if isinstance(error, RacerError) else unexpected(error)
            return RacerError(f"On the Ray node {socket.gethostname()} ({ray.util.get_node_ip_address()}): {cause}")

    def close(self) -> None:
        if self._collector:
            self._collector.close()


@dataclass
class _Seat:
    actor: Any
    losses: int = 0


class Cluster:
    """A rollout is taken once, from the one task that made it; Ray retries nothing. The requests of a lost
    collector are given anew to its replacement, which has another seed."""

    def __init__(
        self,
        config: Config,
        seed: tuple[int, ...],
        state: dict[str, Any] | None,
        interrupted: Callable[[], bool] = lambda: False,
        provisions: Provisions = NO_PROVISIONS,
    ) -> None:
        self._config, self._seed, self._hired, self._interrupted = config, seed, 0, interrupted
        self._provisions = provisions
        self.depth = REQUESTS_PER_COLLECTOR * config.collectors
        self._tasks: dict[Any, tuple[int, Request | None]] = {}  # oldest first
        with ExitStack() as stack:
            self._ray = stack.enter_context(connected(config.ray, config.collectors))
            if (cpus := self._ray.cluster_resources().get("CPU", 0)) < config.collectors:
                log.warning(
                    "The cluster has %g CPUs for %d collectors, which will share them.", cpus, config.collectors
                )
            self._seats = [_Seat(self._hire(state if index == 0 else None)) for index in range(config.collectors)]
            stack.callback(self._dismiss)
            for index in range(config.collectors):
                self._give(index, None)
            self.env_info = [self.receive() for _ in self._seats][0]  # noqa: RUF015 (every node must answer)
            self.close = stack.pop_all().close

    def _hire(self, state: dict[str, Any] | None) -> Any:
        self._hired += 1
        # A sliver of a CPU: a replacement then finds room on the nodes that are left.
        placement = {"num_cpus": 0.01, "scheduling_strategy": "SPREAD", "runtime_env": {"env_vars": SINGLE_THREADED}}
        return (
            self._ray.remote(_RemoteCollector)
            .options(**placement)
            .remote(self._config, (*self._seed, self._hired), state, self._provisions)
        )

    def _dismiss(self) -> None:
        """Collectors first get a moment to end their TORCS: Ray's kill would leave its profile behind."""
        farewells = [seat.actor.close.remote() for seat in self._seats]
        self._ray.wait(farewells, num_returns=len(farewells), timeout=5)
        for seat in self._seats:
            self._ray.kill(seat.actor)

    def _give(self, index: int, request: Request | None) -> None:
        self._tasks[self._seats[index].actor.serve.remote(request)] = (index, request)

    @property
    def pending(self) -> int:
        return len(self._tasks)

    def submit(self, request: Request) -> None:
        busy = [index for index, _ in self._tasks.values()]
        self._give(min(range(len(self._seats)), key=busy.count), request)

    def finish(self, request: Request) -> None:
        for index in range(len(self._seats)):
            self._give(index, request)

    def _replace(self, index: int, reason: object) -> None:
        seat = self._seats[index]
        seat.losses += 1
        if seat.losses > MOST_LOSSES_IN_A_ROW:
            raise RacerError(
                f"A collector was lost {seat.losses} times in a row. Check that every node has this release of "
                f"torcs-racer. {reason}"
            )
        log.warning("Collector %d was lost, and is being replaced.", index + 1)
        self._ray.kill(seat.actor)
        seat.actor = self._hire(None)
        for task, (owner, request) in list(self._tasks.items()):
            if owner == index:
                del self._tasks[task]
                self._give(index, request)

    def _wait(self) -> list[Any]:
        """The first task to finish, or none within our patience."""
        for look in range(int(PATIENCE / WATCH_PERIOD)):
            if ready := self._ray.wait(list(self._tasks), timeout=WATCH_PERIOD)[0]:
                return ready
            if self._interrupted() and look * WATCH_PERIOD >= GRACE:
                raise Abandoned
        return []

    def receive(self) -> Any:
        while True:
            if not (ready := self._wait()):  # whoever still has a request is stopped or hung
                for index in {index for index, _ in self._tasks.values()}:
                    self._replace(index, f"It did not answer for {PATIENCE:g} s.")
                ready = self._wait()
            if not ready:
                raise RacerError(
                    f"No collector has answered for {PATIENCE:g} s. Check the cluster with `ray status`, then "
                    "resume the run."
                )
            index = self._tasks[ready[0]][0]
            try:
                result, warnings = self._ray.get(ready[0])
            except self._ray.exceptions.RayError as error:
                self._replace(index, error)
                continue
            del self._tasks[ready[0]]
            for warning in warnings:
                log.warning("Collector %d: %s", index + 1, warning)
            if isinstance(result, RacerError):
                raise result
            self._seats[index].losses = 0
            return result


@contextmanager
def remote_calls(address: str, cpus_each: int) -> Iterator[Callable[[Callable[..., Any], Sequence[Any]], Any]]:
    """Yields a blocking `call(function, arguments)` that runs on any node."""
    with connected(address, cpus_each) as ray:

        def call(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
            try:
                return ray.get(ray.remote(function).options(num_cpus=cpus_each).remote(*arguments))
            except ray.exceptions.RayError as error:
                raise RacerError(f"Ray lost the task: {error}") from None

        yield call
