"""One collector on this machine: in this process, or in another so that driving and learning overlap.

Run as a script, this file is that other process. It talks to its parent alone, over inherited sockets.
"""

import logging
import os
import queue
import socket
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from racer.collect.collector import Collector
from racer.collect.messages import Harvest, Order
from racer.config import Config
from sim_bridge.errors import RacerError

SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class InProcess:
    depth = 1

    def __init__(self, config: Config, seed: tuple[int, ...], state: dict[str, Any] | None) -> None:
        self._collector = Collector(config, seed, state)
        self.findings = self._collector.findings
        self._orders: deque[Order] = deque()

    @property
    def pending(self) -> int:
        return len(self._orders)

    def submit(self, order: Order) -> None:
        self._orders.append(order)

    finish = submit

    def close(self) -> None:
        self._collector.close()

    def harvest(self) -> Harvest:
        return self._collector.collect(self._orders.popleft())


class Subprocess:
    """Orders are served in turn and weights lag by a fixed number of them, so timing never changes a result."""

    depth = 2

    def __init__(self, config: Config, seed: tuple[int, ...], state: dict[str, Any] | None) -> None:
        near, far = socket.socketpair()
        near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        far.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        environment = {
            **os.environ,
            **SINGLE_THREADED,
            "PYTHONPATH": os.pathsep.join(sys.path),  # finds the user's reward too
        }
        with far:
            command = [sys.executable, "-P", "-m", __name__, str(far.fileno())]
            self._process = subprocess.Popen(
                command, pass_fds=[far.fileno()], env=environment, stdin=subprocess.DEVNULL, start_new_session=True
            )
        self._line = Connection(near.detach())
        self._line.send((config, seed, state))
        self.pending = 1
        try:
            self.findings = self.harvest()
        except BaseException:
            self.close()
            raise

    def submit(self, order: Order) -> None:
        self.pending += 1
        with suppress(OSError):  # the next harvest says what happened
            self._line.send(order)

    finish = submit

    def harvest(self) -> Any:
        self.pending -= 1
        try:
            while isinstance(message := self._line.recv(), logging.LogRecord):
                logging.getLogger(message.name).handle(message)
        except (EOFError, OSError):
            raise RacerError(
                f"The collector process ended with status {self._process.wait()}. The run can be resumed."
            ) from None
        if isinstance(message, RacerError):
            raise message
        return message

    def close(self) -> None:
        self._line.close()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _serve(line: Connection) -> None:
    orders: queue.SimpleQueue[Order | None] = queue.SimpleQueue()

    def read_orders() -> None:  # in a thread, so that neither side ever blocks on a full socket
        with suppress(EOFError, OSError):
            while True:
                orders.put(line.recv())
        orders.put(None)
        threading.Event().wait(2)
        os._exit(0)  # the parent has gone in the middle of a long order; TORCS follows us

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            record.msg, record.args = record.getMessage(), None
            line.send(record)

    logging.getLogger().addHandler(Forward())
    collector = None
    try:
        collector = Collector(*line.recv())
        threading.Thread(target=read_orders, daemon=True).start()
        line.send(collector.findings)
        while order := orders.get():
            line.send(collector.collect(order))
    except RacerError as error:
        line.send(error)
    finally:
        if collector:
            collector.close()


if __name__ == "__main__":
    with suppress(ConnectionError, EOFError):
        _serve(Connection(int(sys.argv[1])))
