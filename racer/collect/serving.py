"""What the process of a local collector does. It talks to its parent alone, over an inherited socket."""

import logging
import os
import queue
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from racer.collect.collector import Collector
from sim_bridge.errors import RacerError, unexpected


def serve(line: Connection) -> None:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    gone = object()

    def read_requests() -> None:  # in a thread, so that neither side ever blocks on a full socket
        with suppress(EOFError, OSError):
            while True:
                inbox.put(line.recv())
        inbox.put(gone)
        threading.Event().wait(2)
        os._exit(0)  # the parent has gone in the middle of a long request; TORCS follows us

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            record.msg, record.args = record.getMessage(), None
            line.send(record)

    logging.getLogger().addHandler(Forward())
    collector = None
    try:
        arguments = line.recv()
        threading.Thread(target=read_requests, daemon=True).start()
        collector = Collector(*arguments)
        while (request := inbox.get()) is not gone:
            line.send(collector.collect(request) if request else collector.env_info)
    except RacerError as error:
        line.send(error)
    except Exception as error:  # in the user's reward, most likely; a replacement would only meet it again
        line.send(unexpected(error))
    finally:
        if collector:
            collector.close()
