"""The modules of one run of a user's file, kept apart from ours, the libraries' and other drivers'.

Its import statements come here, because its modules have an `__import__` of their own. Pickle and dataclasses look
modules up in sys.modules, so its modules are lent to that table while its code runs, and only then. One that has a
library's name is lent under an alias, so that the library stays in place for everyone else.
"""

import builtins
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dis import opmap
from importlib import machinery
from importlib.machinery import FileFinder, ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, ClassVar

from sim_bridge.sources import FreshLoader, holds_libraries, installed_in, is_ours, is_part_of_python

MAIN = "__pilot__"  # the file's __name__, so that its main block does not run
ALIAS = "_own_{}"


def _working_folders() -> set[str]:
    """Python puts these on the path because of how it was started. They hold no libraries."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    return {"", os.getcwd(), os.path.dirname(os.path.abspath(script)) if script else ""}


def _importer() -> FrameType:
    """The code whose import has reached a finder."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__name__, "importlib")):
        frame = frame.f_back
    return frame


class _Loader(FreshLoader):
    modules: "OwnModules"

    def exec_module(self, module: ModuleType) -> None:
        self.modules.adopt(module)
        super().exec_module(module)


class _Finder:
    """Stays first on sys.meta_path, and does nothing between the turns of users' files."""

    lender: ClassVar["OwnModules | None"] = None

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        lender = cls.lender
        return lender.find_spec(name, path) if lender else None


class OwnModules:
    def __init__(self, file: Path, turn: AbstractContextManager[None]) -> None:
        """Within `turn` they are lent. A thread of the file's may import at any time, and so enters it."""
        folder = str(file.parent)
        self._file, self._folder, self._turn = str(file), folder, turn
        working = _working_folders() | {folder}
        self._library_path = [entry for entry in sys.path if entry not in working]
        self.path = [folder, *self._library_path, *(entry for entry in sys.path if entry in working)]  # its sys.path
        self.stand_ins: dict[str, ModuleType] = {}  # what it gets in place of these modules
        self._started: list[ModuleType] = []
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._finders: dict[str, FileFinder] = {}
        self._names: dict[str, str] = {}  # from a top-level name as it is written to its name in sys.modules
        self._written: dict[str, str] = {}  # and back, for its own modules alone
        self.main = ModuleType(MAIN)
        self.main.__file__ = self._file
        self.adopt(self.main)
        # What is out of sys.modules: its modules between its turns, and during one those that they displace.
        self._aside: dict[str, ModuleType | None] = {MAIN: self.main, "__main__": self.main}
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)

    def adopt(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        self._started.append(module)

    def lend(self) -> None:
        self._swap()
        _Finder.lender = self

    def withdraw(self) -> None:
        _Finder.lender = None
        self._swap()

    def _swap(self) -> None:
        for name, module in self._aside.items():
            self._aside[name] = sys.modules.get(name)
            if module is None:
                sys.modules.pop(name, None)
            else:
                sys.modules[name] = module

    def hide_namesakes(self) -> None:
        """Unpickling asks no finder for a module that the caller's script has imported under the same name."""
        for entry in os.listdir(self._folder):
            if (name := entry.partition(".")[0]) in sys.modules and self._search(name, [self._folder]):
                self._name_of(name)

    def end(self) -> None:
        """As when Python ends: the last things made go first, which closes the files that it left open."""
        for module in self._started:
            while vars(module):
                vars(module).popitem()

    def _is_library(self, name: str) -> bool:
        if name in sys.stdlib_module_names or is_ours(name, self._folder):
            return True
        others = (finder for finder in sys.meta_path if finder not in (_Finder, PathFinder))  # editable installs
        spec = PathFinder.find_spec(name, self._library_path)
        if spec and (spec.loader or name in sys.modules):
            return True
        return any(finder.find_spec(name, None) for finder in others if hasattr(finder, "find_spec"))

    def _search(self, name: str, folders: Sequence[str]) -> ModuleSpec | None:
        """As Python searches: folders without __init__.py make a package only if nothing else has the name."""
        portions: list[str] = []
        for folder in map(os.path.abspath, folders):
            if folder not in self._finders:
                self._finders[folder] = FileFinder(
                    folder,
                    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
                    (_Loader, machinery.SOURCE_SUFFIXES),
                    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
                )
            spec = None if is_ours(name, folder) else self._finders[folder].find_spec(name)
            if spec and spec.loader:
                return spec
            portions += spec.submodule_search_locations or () if spec else ()
        if not portions:
            return None
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = portions
        return spec

    def _own_folders(self, is_library: bool) -> list[str]:
        """Those of its path that Python would search before it came to a library of the name."""
        folders: list[str] = []
        for entry in map(os.fspath, self.path):
            if entry not in self._library_path:
                folders.append(entry)
            elif is_library:
                break
        return folders

    def _share_added_libraries(self) -> None:
        """Compiled libraries cannot be loaded once for each car, so it does not get copies of installed ones."""
        for entry in map(os.fspath, self.path):
            is_new = entry not in sys.path and os.path.abspath(entry) not in (self._folder, os.getcwd())
            if is_new and (os.path.isfile(entry) or holds_libraries(entry)):
                sys.path.append(entry)
                self._library_path.append(entry)

    def _name_of(self, top: str) -> str:
        """The name of this top-level module in sys.modules. If the module is its own, room is made there."""
        if top in self._names or top in self._aside:
            return self._names.get(top, top)
        self._share_added_libraries()
        if not self._search(top, self._own_folders(is_library=False)) or is_part_of_python(top):
            if top in sys.modules:  # otherwise it may yet add to its path, and try again
                self._names[top] = top
            return top
        if top in installed_in(self._folder):
            if not self._is_library(top):
                sys.path.append(self._folder)
            return self._names.setdefault(top, top)
        name = top
        if self._is_library(top):
            spec = self._search(top, self._own_folders(is_library=True))
            if not spec or not spec.loader or spec.origin == self._file:  # a random.py that imports random
                return self._names.setdefault(top, top)
            name = ALIAS.format(top)
        self._names[top], self._written[name] = name, top
        if name in sys.modules:
            for taken in [taken for taken in list(sys.modules) if taken.partition(".")[0] == name]:
                self._aside[taken] = sys.modules.pop(taken)
        self._aside.setdefault(name, None)
        return name

    def _may_ask(self, name: str) -> bool:
        """Unpickling may bring in a module of its own. A library that tries an optional import may not."""
        frame = _importer()
        if frame.f_builtins is self._builtins or os.path.dirname(frame.f_code.co_filename) == self._folder:
            return True
        spec = self._search(name, self._own_folders(is_library=False))
        return bool(spec and spec.loader) and frame.f_code.co_code[frame.f_lasti] != opmap["IMPORT_NAME"]

    def find_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top not in self._written and path is None and self._may_ask(name):
            self._name_of(name)
        if top not in self._written:
            return None
        if path is None:
            spec = self._search(self._written[top], self._own_folders(is_library=False))
        else:
            spec = self._search(name, path)
        if spec:
            spec.name = name
            self._aside.setdefault(name, None)
            if isinstance(spec.loader, _Loader):
                spec.loader.name, spec.loader.modules = name, self
        return spec

    def translated(self, name: str) -> str:
        """From a module's name as it is written to its name in sys.modules."""
        top, dot, rest = name.partition(".")
        return self._name_of(top) + dot + rest

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        with self._turn:
            module = builtins.__import__(name if level else self.translated(name), globals, locals, fromlist, level)
        return self.stand_ins.get(getattr(module, "__name__", ""), module)

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        """Its importlib.import_module."""
        with self._turn:
            module = importlib.import_module(self.translated(resolve_name(name, package)))
        return self.stand_ins.get(name, module)
