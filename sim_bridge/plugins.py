"""A user's own functions and classes, which configs and driver files know by the name MODULE:NAME."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Sequence
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from sim_bridge.errors import RacerError, require, unexpected
from sim_bridge.sources import FreshLoader, holds_libraries, is_ours, is_part_of_python

_given: dict[str, Any] = {}  # the objects that this process was handed, by name
_sources: dict[str, FreshLoader] = {}  # of the user's modules that `resolve` has imported, by name
_folders_added: list[str] = []  # to sys.path, the latest first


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
    """The current folder comes after the libraries, so that a file in it never hides one, and before earlier ones."""
    here = os.getcwd()
    path = [entry for entry in sys.path if entry not in _folders_added]
    return [*path, *([] if here in path else [here]), *(folder for folder in _folders_added if folder != here)]


def _forget_modules() -> None:
    """All of them, since any may hold on to something of another's."""
    for name in _sources:
        sys.modules.pop(name, None)
    for part in [part for part in _given if part.partition(":")[0] in _sources]:
        del _given[part]
    _sources.clear()


def refresh_parts() -> None:
    """If a module that `resolve` imported has been edited since, the next use imports it again. This is for the start
    of a user's call: within a run, parts must stay as they are."""
    for loader in _sources.values():
        if not os.path.isfile(loader.path) or loader.get_data(loader.path) != loader.source:
            return _forget_modules()


class _FreshFinder:
    """Has the modules in one folder compiled from their source, and notes them."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "")

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if is_part_of_python(name) or is_ours(top, self._folder) or not (spec := PathFinder.find_spec(name, path)):
            return None
        if not isinstance(spec.loader, SourceFileLoader) or not spec.loader.path.startswith(self._folder + top):
            return None
        spec.loader = _sources[name] = FreshLoader(name, spec.loader.path)
        return spec


def _import_own(module: str) -> ModuleType:
    top, here = module.partition(".")[0], os.getcwd()
    if here not in sys.path:
        _folders_added.insert(0, here)
    sys.path[:] = search_path()
    if module in sys.modules and top not in _sources:
        return sys.modules[module]
    importlib.invalidate_caches()  # the file may be younger than Python's listing of its folder
    spec = PathFinder.find_spec(top)
    if spec and top in _sources and spec.origin != _sources[top].path:  # the current folder is another by now
        _forget_modules()
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    if module in sys.modules or not place or holds_libraries(os.path.dirname(place)):
        return importlib.import_module(module)
    sys.meta_path.insert(0, finder := _FreshFinder(os.path.dirname(place)))
    try:
        return importlib.import_module(module)
    finally:
        sys.meta_path.remove(finder)


def _refuse_hidden_file(name: str, kind: str) -> None:
    """The user means a file in the current folder if it mentions the part, but another module has its name."""
    module, _, attribute = name.partition(":")
    top, file = module.partition(".")[0], Path(*module.split("."))
    file = file / "__init__.py" if (file / "__init__.py").is_file() else file.with_suffix(".py")
    if (
        top in _sources
        or not file.is_file()
        or attribute.partition(".")[0].encode() not in re.findall(rb"\w+", file.read_bytes())
    ):
        return
    spec = sys.modules[top].__spec__ if top in sys.modules else PathFinder.find_spec(top, search_path())
    other = "a part of Python" if is_part_of_python(top) else spec and spec.origin
    if other and Path(other).resolve() not in (Path(top, "__init__.py").resolve(), Path(f"{top}.py").resolve()):
        raise RacerError(f"The {kind} {name} would not come from {file}, since {top} is also {other}. Rename yours.")


def resolve(name: str, kind: str) -> Any:
    """Imports the module, which runs it: a name that came from a file needs the user's consent first."""
    if name in _given:
        return _given[name]
    module, _, attribute = name.partition(":")
    require(bool(module and attribute), f"The {kind}", name, "written MODULE:NAME, such as mine:Part for mine.py")
    if module.endswith(".py"):
        raise RacerError(f"The {kind} {name} names a file. Name its module: {module[:-3]}:{attribute}.")
    if module.replace(".", "").isidentifier() and not module.startswith("."):
        _refuse_hidden_file(name, kind)
    try:
        return reduce(getattr, attribute.split("."), _import_own(module))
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
