"""What a user's file gets when it imports a standard module whose state a program has to itself."""

import io
import logging
import pickle
import socket
import sys
from types import ModuleType
from typing import IO, Any

from sim_bridge.pilots.own_imports import OwnModules


class Overreach(BaseException):
    """The file does what only its main block may. This is no Exception, since clients catch those and try again."""


class Greeted(Overreach):
    """It has tried to join a race by itself."""


class GuardedSocket(socket.socket):
    """Nobody would answer a greeting, and the league's scripts then end every TORCS on the machine."""

    def send(self, data: Any, *rest: Any) -> int:
        return super().send(self._checked(data), *rest)

    def sendto(self, data: Any, *rest: Any) -> int:
        return super().sendto(self._checked(data), *rest)

    def _checked(self, data: Any) -> Any:
        if self.type == socket.SOCK_DGRAM and isinstance(data, bytes) and b"(init" in data:
            raise Greeted
        return data


class StandIn(ModuleType):
    """The real module, but for some attributes."""

    def __init__(self, real: ModuleType, **own: Any) -> None:
        vars(self).update(own, _real=real, __name__=real.__name__)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__" and not hasattr(self._real, name):  # for `from sys import *`
            return [public for public in vars(self._real) if not public.startswith("_")]
        return getattr(self._real, name)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self if name in vars(self) else self._real)[name] = value


class OwnSys(StandIn):
    """With the file's own path. Streams that it assigns stay its own too."""

    def __init__(self, modules: OwnModules) -> None:
        super().__init__(sys, _modules=modules, _streams=[])

    @property
    def path(self) -> list[str]:
        return self._modules.path

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "path":
            self._modules.path = value
        elif name in ("stdout", "stderr"):
            vars(self)[name] = value
            self._streams.append(value)
        else:
            super().__setattr__(name, value)

    def release_streams(self) -> None:
        """Scripts for Windows wrap the buffer of sys.stdout anew, and the wrapper's end would close ours."""
        for stream in self._streams:
            if (
                type(stream) is io.TextIOWrapper
                and stream is not sys.stderr
                and stream.buffer is getattr(sys.stderr, "buffer", 0)
            ):
                stream.detach()


class OwnLogging(StandIn):
    """Loggers last as long as the process. Without this, each run of a file would add its handlers to them."""

    def __init__(self) -> None:
        super().__init__(logging, _before={logging.root: list(logging.root.handlers)}, _added=[])

    def getLogger(self, name: str | None = None) -> logging.Logger:
        logger = logging.getLogger(name)
        self._before.setdefault(logger, list(logger.handlers))
        return logger

    def note_handlers(self) -> None:
        """Once the file has run."""
        for logger, before in self._before.items():
            self._added.extend((logger, handler) for handler in logger.handlers if handler not in before)

    def remove_handlers(self) -> None:
        for logger, handler in self._added:
            logger.removeHandler(handler)
            handler.close()


class _Unpickler(pickle.Unpickler):
    modules: OwnModules

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(self.modules.translated(module), name)


class OwnPickle(StandIn):
    """It finds the file's own classes even in a module that has a library's name."""

    def __init__(self, modules: OwnModules) -> None:
        super().__init__(pickle, _modules=modules)

    def load(self, file: IO[bytes], **options: Any) -> Any:
        reader = _Unpickler(file, **options)
        reader.modules = self._modules
        return reader.load()

    def loads(self, data: bytes, **options: Any) -> Any:
        return self.load(io.BytesIO(data), **options)
