"""Reads and writes TORCS's XML parameter files."""

import re
import xml.etree.ElementTree as ElementTree
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from sim_bridge.errors import RacerError

LARGEST_FILE = 16 << 20
# Track files include TORCS's shared definitions as entities. Nothing here needs them, so none is expanded.
_INCLUDE = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z][\w.-]*;")
_COMMENT = re.compile(rb"<!--.*?-->", re.DOTALL)


def parse_params(content: bytes, label: str) -> Element:
    content = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), _INCLUDE.sub(b"", content))
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise RacerError(f"{label} is not valid XML ({error}). Mend it, and save it as UTF-8.") from None
    if root.tag != "params":
        raise RacerError(f"{label} is not a TORCS file: its top element is <{root.tag}>, not <params>.")
    return root


def read_params(path: Path) -> Element:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise RacerError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, so it is no TORCS parameter file.")
        return parse_params(path.read_bytes(), str(path))
    except OSError as error:
        raise RacerError(f"Cannot read {path}: {error.strerror}.") from None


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


def value(parent: Element, name: str, fallback: str = "") -> str:
    for child in parent:
        if child.tag != "section" and child.get("name") == name:
            return child.get("val", fallback).strip()
    return fallback


def update(parent: Element, values: Mapping[str, Any]) -> Element:
    """Sets values; a nested mapping is a section."""
    for name, item in values.items():
        if isinstance(item, Mapping):
            update(section(parent, name), item)
            continue
        for old in [child for child in parent if child.tag != "section" and child.get("name") == name]:
            parent.remove(old)
        SubElement(parent, "attstr" if isinstance(item, str) else "attnum", name=name, val=str(item))
    return parent


def beyond_limits(given: Element, limits: Element, path: str = "") -> Iterator[str]:
    """Describes each number outside the range that another file gives it, in the same place and unit."""
    for item, limit in product(given, limits):
        if item.get("name") != limit.get("name") or item.tag != limit.tag:
            continue
        if item.tag == "section":
            yield from beyond_limits(item, limit, f"{path}{item.get('name')}/")
        elif item.tag == "attnum" and item.get("unit") == limit.get("unit"):
            with suppress(KeyError, ValueError):
                low, high = float(limit.attrib["min"]), float(limit.attrib["max"])
                if not low <= float(item.attrib["val"]) <= high:
                    yield f"{path}{item.get('name')} is {item.get('val')}, and must be from {low:g} to {high:g}"


def new_params(values: Mapping[str, Any]) -> Element:
    return update(Element("params", name="torcs-racer"), values)


def to_text(root: Element) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
