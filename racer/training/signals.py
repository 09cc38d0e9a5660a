"""The signals that ask a command to end, and what a training run makes of them."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

# A closed terminal, Ctrl-\, and the warnings that job schedulers send before they kill. Windows has only Ctrl-Break.
_OTHER_ENDINGS = ("SIGHUP", "SIGQUIT", "SIGXCPU", "SIGUSR1", "SIGUSR2", "SIGBREAK")


def ending_signals() -> list[signal.Signals]:
    """Ctrl-C, SIGTERM, and the others unless nohup or the user's program has taken care of them."""
    others = [getattr(signal, name) for name in _OTHER_ENDINGS if hasattr(signal, name)]
    unclaimed = [own for own in others if signal.getsignal(own) in (signal.SIG_DFL, signal.default_int_handler)]
    return [signal.SIGINT, signal.SIGTERM, *unclaimed]


@contextmanager
def handling(handler: Callable[..., object]) -> Iterator[None]:
    with ExitStack() as earlier:
        if threading.current_thread() is threading.main_thread():
            for number in ending_signals():
                earlier.callback(signal.signal, number, signal.signal(number, handler))
        yield


def ending_at_once() -> AbstractContextManager[None]:
    """Around large imports, when nothing is yet to be saved. They turn a KeyboardInterrupt into other errors."""
    return handling(lambda number, frame: os._exit(130))


@contextmanager
def stop_signals() -> Iterator[Callable[[], bool]]:
    """Yields whether a signal has asked for a save and an exit. A second Ctrl-C does not wait for the round to end."""
    asked = threading.Event()

    def handle(number: int, frame: object) -> None:
        if asked.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    with handling(handle):
        yield asked.is_set
