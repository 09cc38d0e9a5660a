"""Reads and writes TORCS's XML parameter files.

TORCS never gets a user's file, only what we write from it. So it meets no encoding and no entity of theirs.
"""

import re
import xml.etree.ElementTree as ElementTree
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once

LARGEST_FILE = 16 << 20
DEEPEST_SECTION = 32
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
Includes = Callable[[str], Path]  # from the address in an entity to a file that may be read


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise RacerError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise RacerError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, so it is no TORCS parameter file.")
    return content


def _without_comments(content: bytes) -> bytes:
    """TORCS allows any bytes in them, and its own files have such. Line numbers are kept."""
    return _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), content).lstrip()


def parse_params(content: bytes, label: str, includes: Includes | None = None, quiet: bool = False) -> Element:
    if not content.strip():
        raise RacerError(f"{label} is empty.")
    top = Element("file")
    open_elements, parsers = [top], [expat.ParserCreate()]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > DEEPEST_SECTION:
            raise RacerError(f"{label} nests more than {DEEPEST_SECTION} deep. Check that each element is closed.")
        lowered = {name.lower(): text for name, text in attributes.items()}
        open_elements.append(SubElement(open_elements[-1], tag.lower(), lowered))

    def include(context: str | None, base: str | None, address: str | None, public_id: str | None) -> int:
        if not includes:
            raise RacerError(f"{label} includes {address!r}, and only a track may include files. Paste it in.")
        parsers.append(parsers[-1].ExternalEntityParserCreate(context))
        parsers[-1].Parse(_without_comments(_read(includes(address or ""))), True)
        parsers.pop()
        return 1

    def undeclared(name: str, is_parameter: bool) -> None:
        if not quiet:
            warn_once(f"{label} uses &{name}; without an <!ENTITY> line for it, so nothing is included there.")

    parser = parsers[0]
    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: open_elements.pop()
    parser.ExternalEntityRefHandler, parser.SkippedEntityHandler = include, undeclared
    try:
        parser.Parse(_without_comments(content), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        culprit = label if len(parsers) == 1 else f"A file that {label} includes"
        raise RacerError(f"{culprit} is not valid XML ({error}). Mend it, and save it as UTF-8.") from None
    if top[0].tag != "params":
        raise RacerError(f"{label} is not a TORCS file: its top element is <{top[0].tag}>, not <params>.")
    return top[0]


def read_params(path: Path, includes: Includes | None = None, quiet: bool = False) -> Element:
    return parse_params(_read(path), str(path), includes, quiet)


def sections(parent: Element, *path: str) -> list[Element]:
    """The sections inside the section at this path; none if it is missing."""
    for name in path:
        matches = [child for child in parent.findall("section") if child.get("name") == name]
        if not matches:
            return []
        parent = matches[0]
    return parent.findall("section")


def section(parent: Element, name: str) -> Element:
    """The named section, added if it is missing."""
    for child in sections(parent):
        if child.get("name") == name:
            return child
    return SubElement(parent, "section", name=name)


def parameter(parent: Element, name: str) -> Element | None:
    return next((child for child in parent if child.tag != "section" and child.get("name") == name), None)


def value(parent: Element, name: str, fallback: str = "") -> str:
    found = parameter(parent, name)
    return fallback if found is None else found.get("val", fallback).strip()


def update(parent: Element, values: Mapping[str, Any]) -> Element:
    """Sets values; a nested mapping is a section."""
    for name, item in values.items():
        if isinstance(item, Mapping):
            update(section(parent, name), item)
            continue
        while (old := parameter(parent, name)) is not None:
            parent.remove(old)
        SubElement(parent, "attstr" if isinstance(item, str) else "attnum", name=name, val=str(item))
    return parent


def new_params(values: Mapping[str, Any]) -> Element:
    return update(Element("params", name="torcs-racer"), values)


def to_text(root: Element) -> str:
    root.set("name", root.get("name", "torcs-racer"))  # TORCS reads nothing of a file without one
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
