"""Python source that the user is still working on, as opposed to installed libraries."""

import os
import re
import sys
import sysconfig
from functools import lru_cache
from importlib.machinery import FrozenImporter, SourceFileLoader
from pathlib import Path
from types import CodeType

OUR_PACKAGES = ("racer", "sim_bridge")
_OUR_ROOT = Path(__file__).resolve().parents[1]


@lru_cache(maxsize=512)
def compiled(source: bytes, file: str) -> CodeType:
    """From bytes, so that Python itself reads a byte order mark or a coding line."""
    return compile(source, file, "exec", dont_inherit=True)


class FreshLoader(SourceFileLoader):
    """Neither reads nor writes bytecode, which Python trusts if the source has the same size and second."""

    source = b""  # as it was last compiled

    def get_code(self, fullname: str) -> CodeType:
        self.source = self.get_data(self.path)
        return compiled(self.source, self.path)


def is_part_of_python(name: str) -> bool:
    """No file can take the place of these, under `python FILE.py` either."""
    return name in sys.builtin_module_names or FrozenImporter.find_spec(name) is not None


def holds_libraries(folder: str) -> bool:
    """Whether it is the standard library's, or pip has installed into it."""
    return folder == sysconfig.get_path("stdlib") or any(Path(folder).glob("*.dist-info"))


@lru_cache(maxsize=64)
def installed_in(folder: str) -> frozenset[str]:
    """The top-level modules that pip has put there."""
    records = (record.read_text("utf-8") for record in Path(folder).glob("*.dist-info/RECORD"))
    return frozenset(name for record in records for name in re.findall(r"^\w+", record, re.MULTILINE))


def is_ours(module: str, folder: str) -> bool:
    """A user's file may lie in a clone of this project, beside the packages that run it."""
    return module in OUR_PACKAGES and Path(os.path.realpath(folder)) == _OUR_ROOT
