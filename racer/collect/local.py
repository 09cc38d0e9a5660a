"""One collector on this machine: in this process, or in another so that driving and learning overlap."""

import logging
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from racer.collect.collector import Collector
from racer.collect.launching import launch
from racer.collect.messages import NO_PROVISIONS, Provisions, Request, Rollout
from racer.config.schema import Config
from sim_bridge.errors import RacerError

log = logging.getLogger("racer")
MOST_LOSSES_IN_A_ROW = 5  # per collector
PATIENCE = 300.0  # seconds without a sign of life
GRACE = 3.0  # seconds for a collector that is stopped, or that keeps a stopping run waiting
WATCH_PERIOD = 0.5  # seconds


class Abandoned(KeyboardInterrupt):
    """The run was asked to stop, and the rollout that it was waiting for is given up."""


class InProcess:
    depth = 1

    def __init__(
        self,
        config: Config,
        seed: tuple[int, ...],
        state: dict[str, Any] | None,
        provisions: Provisions = NO_PROVISIONS,
    ) -> None:
        self._collector = Collector(config, seed, state, provisions)
        self.env_info = self._collector.env_info
        self._requests: deque[Request] = deque()

    @property
    def pending(self) -> int:
        return len(self._requests)

    def submit(self, request: Request) -> None:
        self._requests.append(request)

    finish = submit

    def close(self) -> None:
        self._collector.close()

    def receive(self) -> Rollout:
        return self._collector.collect(self._requests.popleft())


class _Child:
    """The collector's process and the line to it. A thread kills it if it keeps us waiting for nothing,
    which ends any send or receive, and costs a round no time."""

    def __init__(self, patience: float, interrupted: Callable[[], bool]) -> None:
        self._process, self._line = launch()
        self._awaited, self._fate, self._closed = False, "", threading.Event()
        threading.Thread(target=self._watch, args=(patience, interrupted), daemon=True).start()

    def _watch(self, patience: float, interrupted: Callable[[], bool]) -> None:
        """Counts its own looks and not the clock, which runs on while Ctrl-Z holds us."""
        stopped = idle = unwanted = 0.0
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            worked = process.cpu_times()
            while not self._closed.wait(WATCH_PERIOD):
                before, worked = worked, process.cpu_times()
                stopped = stopped + WATCH_PERIOD if process.status() == psutil.STATUS_STOPPED else 0
                idle = idle + WATCH_PERIOD if self._awaited and worked == before else 0
                unwanted = unwanted + WATCH_PERIOD if self._awaited and interrupted() else 0
                if stopped >= GRACE or idle >= patience or unwanted >= GRACE:
                    self._fate = "was stopped" if stopped else f"did nothing for {idle:g} s"
                    self._process.kill()
                    return

    def send(self, message: object) -> None:
        self._awaited = True
        with suppress(OSError):  # the next receive says what happened
            self._line.send(message)
        self._awaited = False

    def receive(self) -> Any:
        """None if the process is lost."""
        self._awaited, message = True, None
        try:
            while isinstance(message := self._line.recv(), logging.LogRecord):
                logging.getLogger(message.name).handle(message)
        except (EOFError, OSError):
            message = None
        self._awaited = False
        return message

    def close(self) -> str:
        """Says how the process ended."""
        self._line.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._closed.set()
        self._process.kill()
        status = self._process.wait()
        return self._fate or (f"was ended by signal {-status}" if status < 0 else f"exited with status {status}")


class Subprocess:
    """Requests are served in turn and weights lag by a fixed number of them, so timing never changes a result.
    The requests of a lost collector are given anew to its replacement, which has another seed."""

    depth = 2

    def __init__(
        self,
        config: Config,
        seed: tuple[int, ...],
        state: dict[str, Any] | None,
        interrupted: Callable[[], bool] = lambda: False,
        provisions: Provisions = NO_PROVISIONS,
    ) -> None:
        self._config, self._seed, self._interrupted, self._provisions = config, seed, interrupted, provisions
        self._requests: deque[Request | None] = deque([None])  # None asks for the EnvInfo
        self._replacements = 0
        self._hire(seed, state)

    def wait_until_ready(self) -> None:
        """Apart from the constructor, so that several can start at once."""
        self.env_info = self.receive()

    def _hire(self, seed: tuple[int, ...], state: dict[str, Any] | None) -> None:
        self._child = _Child(PATIENCE + self._config.sim.patience, self._interrupted)
        self._child.send((self._config, seed, state, self._provisions))
        for request in self._requests:
            self._child.send(request)

    @property
    def pending(self) -> int:
        return len(self._requests)

    def submit(self, request: Request) -> None:
        self._requests.append(request)
        self._child.send(request)

    finish = submit

    def receive(self) -> Any:
        losses = 0
        while (message := self._child.receive()) is None:
            fate, losses = self._child.close(), losses + 1
            if self._interrupted():
                raise Abandoned
            if losses > MOST_LOSSES_IN_A_ROW:
                raise RacerError(
                    f"The collector was lost {losses} times in a row; the last one {fate}. Check the free memory, "
                    "and any code of your own that it runs."
                )
            log.warning("The collector %s, and is being replaced.", fate)
            self._replacements += 1
            self._hire((*self._seed, self._replacements), None)
        self._requests.popleft()
        if isinstance(message, RacerError):
            raise message
        return message

    def close(self) -> None:
        self._child.close()
