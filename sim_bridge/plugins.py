"""A user's own functions and classes, which configs and driver files know by the name MODULE:NAME."""

import importlib
import inspect
import os
import sys
from functools import reduce
from typing import Any

from sim_bridge.errors import RacerError, require, unexpected

_given: dict[str, Any] = {}  # the objects that this process was handed, by name


def name_of(part: Any) -> str:
    """The name under which `resolve` finds this function or class again."""
    name = f"{part.__module__}:{getattr(part, '__qualname__', type(part).__qualname__)}"
    # Lambdas, inner functions, instances and their methods may share a name.
    if "<" in name or not hasattr(part, "__qualname__") or inspect.ismethod(part):
        earlier = [known for known in _given if known.startswith(f"{name}<")]
        name = next((known for known in earlier if _given[known] == part), f"{name}<{len(earlier) + 1}>")
    _given[name] = part
    return name


def is_plugin(name: str) -> bool:
    return ":" in name


def lives_only_here(name: str) -> bool:
    """Whether no other process can import it: it is in a notebook, the main script or a function."""
    return name.startswith("__main__:") or (is_plugin(name) and "<" in name)


def search_path() -> list[str]:
    """The current folder comes last, so that a file in it never hides a library."""
    return sys.path if os.getcwd() in sys.path else [*sys.path, os.getcwd()]


def resolve(name: str, kind: str) -> Any:
    """Imports the module, which runs it: a name that came from a file needs the user's consent first."""
    if name in _given:
        return _given[name]
    module, _, attribute = name.partition(":")
    require(bool(module and attribute), f"The {kind}", name, "written MODULE:NAME, such as mine:Part for mine.py")
    if module.endswith(".py"):
        raise RacerError(f"The {kind} {name} names a file. Name its module: {module[:-3]}:{attribute}.")
    sys.path[:] = search_path()
    try:
        return reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, TypeError) as error:
        if lives_only_here(name):
            raise RacerError(
                f"The {kind} {name} was defined in a notebook, a script or a function, and is not defined here. Use it "
                "where it is defined, or move it to a module and train again."
            ) from None
        raise RacerError(
            f"Cannot load the {kind} {name}: {error}. Its module must be in the current folder or on PYTHONPATH."
        ) from None
    except Exception as error:  # in the user's own module
        raise RacerError(f"Cannot load the {kind} {name}: {unexpected(error)}") from error
