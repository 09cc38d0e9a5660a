"""One run of a user's file, as a program of its own inside our process. A process for each car would be too dear."""

import atexit
import importlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TextIO

from sim_bridge.pilots.own_imports import OwnModules
from sim_bridge.pilots.own_stand_ins import GuardedSocket, Overreach, OwnLogging, OwnPickle, OwnSys, StandIn
from sim_bridge.sources import compiled

OUR_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _PrintsDiverted:
    """Sends what users' code prints to standard error. Unlike redirect_stdout, it bears races in several threads."""

    def __init__(self) -> None:
        self._lock, self._depth = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._depth:
                self._stdout: TextIO = sys.stdout
                sys.stdout = sys.stderr
            self._depth += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                sys.stdout = self._stdout


prints_diverted = _PrintsDiverted()


class OwnProgram:
    """Its code runs in turns, `with program:`. During one, the process has its modules, arguments and folder."""

    _lock = threading.RLock()
    _change = threading.Condition(_lock)
    _running: ClassVar["OwnProgram | None"] = None

    def __init__(self, file: Path) -> None:
        if (other := OwnProgram._running) and threading.get_ident() in other._threads:
            raise Overreach  # this one would wait for ever for its turn
        self.file, self.source = file.resolve(), b""
        self._modules = OwnModules(self.file, self)
        self._argv = [str(file)]
        self._folder = ""  # where it has moved to, if it has
        self._threads: list[int] = []  # that are within its turn
        self._exit_calls: list[partial[Any]] = []
        self._sys, self._logging = OwnSys(self._modules), OwnLogging()
        self._modules.stand_ins = {
            "sys": self._sys,
            "logging": self._logging,
            "pickle": OwnPickle(self._modules),
            "importlib": StandIn(importlib, import_module=self._modules.import_module),
            "atexit": StandIn(atexit, register=self._register, unregister=self._unregister),
            "socket": StandIn(socket, socket=GuardedSocket),
        }

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            while OwnProgram._running not in (None, self):
                self._change.wait()
            if not self._threads:
                self._begin_turn()
            self._threads.append(thread)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._threads.remove(threading.get_ident())
            if not self._threads:
                self._end_turn()
                self._change.notify_all()

    def _begin_turn(self) -> None:
        self._our_folder = os.getcwd()
        if self._folder:
            os.chdir(self._folder)
        sys.argv, self._argv = self._argv, sys.argv
        self._modules.lend()
        OwnProgram._running = self

    def _end_turn(self) -> None:
        OwnProgram._running = None
        self._modules.withdraw()
        sys.argv, self._argv = self._argv, sys.argv
        folder = os.getcwd()
        self._folder = "" if folder == self._our_folder else folder
        if self._folder:
            os.chdir(self._our_folder)

    def run(self) -> dict[str, Any]:
        """Runs the file, all but its main block. Gives its global variables."""
        handlers = {number: signal.getsignal(number) for number in OUR_SIGNALS}
        self.source = self.file.read_bytes()
        try:
            with prints_diverted, self:
                self._modules.hide_namesakes()
                exec(compiled(self.source, str(self.file)), vars(self._modules.main))
        finally:
            self._logging.note_handlers()
            for number, handler in handlers.items():
                if signal.getsignal(number) is not handler:  # Ctrl-C must still save the race or the run
                    signal.signal(number, handler)
        return vars(self._modules.main)

    def _register(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Callable[..., Any]:
        self._exit_calls.append(partial(function, *arguments, **keywords))
        return function

    def _unregister(self, function: Callable[..., Any]) -> None:
        self._exit_calls = [call for call in self._exit_calls if call.func != function]

    def close(self) -> None:
        """Its race is over, and so it ends as a program does."""
        with prints_diverted, self:
            try:
                while self._exit_calls:
                    self._exit_calls.pop()()
            finally:
                self._logging.remove_handlers()
                self._modules.end()
                self._sys.release_streams()
