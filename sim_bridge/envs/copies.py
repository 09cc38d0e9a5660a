"""Pickling and copying. A TORCS process cannot be copied, so a copy is a new environment that starts its own."""

import copy
from collections.abc import Iterator
from typing import Any, Self

from sim_bridge.errors import require


class NeverShallow:
    """For an environment that holds a vector environment, and would share its TORCS with a shallow copy."""

    def __copy__(self) -> Self:
        return copy.deepcopy(self)


def _snapshot(argument: Any) -> Any:
    """The caller may go on to change a list or a dict. Drivers and functions are not copied."""
    if type(argument) is dict:
        return {name: _snapshot(item) for name, item in argument.items()}
    return [_snapshot(item) for item in argument] if type(argument) is list else argument


def _remake(kind: type, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    return kind(*arguments, **keywords)


class Remade(NeverShallow):
    """A copy is made from the constructor's arguments, and is then given what `__getstate__` returns.

    Gymnasium's EzPickle does not do: it moves the attributes of one new object to another, which leaves bound methods
    with the first, and it knows nothing of a subclass's arguments.
    """

    _made_from: tuple[list[Any], dict[str, Any]]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        new = super().__new__(cls)
        new._made_from = (_snapshot(list(arguments)), _snapshot(keywords))
        return new

    def __reduce__(self) -> tuple[Any, ...]:
        for name, argument in self._made_from[1].items():
            require(not isinstance(argument, Iterator), name, argument, "a list, for the environment to be copied")
        return _remake, (type(self), *self._made_from), self.__getstate__()
