"""Checks a user's set-up, race or track file against the names that TORCS reads.

TORCS skips a name that it does not know, and reads a number up to its first odd character, all without a word.
Here what is plainly meant is put right, what TORCS would skip is named, and the rest is refused.
"""

import difflib
import re
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache
from typing import TypeAlias
from xml.etree.ElementTree import Element

from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_of
from sim_bridge.torcs.units import DECIMAL, FACTORS, UNIT_WORD, known_spelling


class Kind(Enum):
    NUMBER = "a number"
    TEXT = "text"
    FREE = "a section with any names"
    UNREAD = "of no effect on a race"


NUMBER, TEXT, FREE, UNREAD = Kind
ANY_NAME = "*"  # the key for a list's sections, which the user names
Schema: TypeAlias = Mapping[str, "Kind | tuple[str, ...] | Schema"]  # a tuple holds the allowed words

LARGEST_NUMBER = 1e30  # TORCS holds them as 32-bit floats
_HEXADECIMAL = re.compile(r"0x[0-9a-fA-F]{1,8}")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_ATTRIBUTES = {"name", "val", "unit", "min", "max", "in"}


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def spelt_as(name: str, known: Iterable[str]) -> str | None:
    """The known name that differs at most in letter case, spaces and hyphens."""
    matches = [candidate for candidate in known if loose(candidate) == loose(name)]
    return name if name in matches else next(iter(matches), None)


def suggestion(name: str, known: Iterable[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f" (did you mean {by_lower_case[near[0]]!r}?)" if near else ""


class _Proofreader:
    def __init__(self, label: str) -> None:
        self._label = label
        self.corrected: list[str] = []
        self.skipped: list[str] = []

    def _refusal(self, fault: str) -> RacerError:
        return RacerError(f"{self._label}: {fault}.")

    def _put_right(self, item: Element, attribute: str, text: str, place: str) -> None:
        if text != item.attrib[attribute].strip():
            self.corrected.append(f"{item.get(attribute)!r} in {place} as {text!r}")
        item.set(attribute, text)

    def section(self, parent: Element, schema: Schema | None, path: str) -> None:
        """Without a schema, any name will do."""
        seen: dict[tuple[bool, str], Element] = {}
        for item in list(parent):
            self._check_form(item, path or "the top")
            is_section = item.tag == "section"
            expected = self._look_up(item, schema, path) if schema is not None else self._as_written(item)
            name = item.attrib["name"]
            first = seen.setdefault((is_section, name), item)
            if expected is None:
                parent.remove(item)
            elif first is not item and is_section:
                raise self._refusal(f"there are two sections {path}{name}. Join them, or rename one")
            elif first is not item:
                if item.get("val") != first.get("val"):
                    self.skipped.append(f"the second {path}{name}, {item.get('val')!r}")
                parent.remove(item)
            elif isinstance(expected, Mapping) or expected is FREE:
                self.section(item, expected if isinstance(expected, Mapping) else None, f"{path}{name}/")
            elif expected is not UNREAD:
                self._value(item, expected, path + name)

    def _check_form(self, item: Element, place: str) -> None:
        if item.tag not in ("section", "attnum", "attstr"):
            raise self._refusal(f"<{item.tag}> in {place} must be <section>, <attnum> or <attstr>")
        name = item.get("name")
        if name is None:
            raise self._refusal(f"a <{item.tag}> in {place} has no name")
        if item.tag != "section" and ("val" not in item.attrib or len(item)):
            raise self._refusal(f'{name!r} in {place} must be written <{item.tag} name="{name}" val="..."/>')
        for attribute in sorted(item.attrib.keys() - _ATTRIBUTES):
            self.skipped.append(f"the attribute {attribute!r} of {name!r}{suggestion(attribute, _ATTRIBUTES)}")

    @staticmethod
    def _as_written(item: Element) -> Kind:
        return {"section": FREE, "attnum": NUMBER, "attstr": TEXT}[item.tag]

    def _look_up(self, item: Element, schema: Schema, path: str) -> Kind | tuple[str, ...] | Schema | None:
        name, is_section = item.attrib["name"], item.tag == "section"
        fitting = [
            known
            for known, kind in schema.items()
            if kind is UNREAD or is_section == (isinstance(kind, Mapping) or kind is FREE)
        ]
        if known := spelt_as(name, fitting):
            self._put_right(item, "name", known, path.rstrip("/") or "the top")
            return schema[known]
        if is_section and ANY_NAME in schema:
            return schema[ANY_NAME]
        if hint := suggestion(name, fitting):  # a likely slip goes first, so that it is always among those named
            self.skipped.insert(0, f"{path + name!r}{hint}")
        else:
            self.skipped.append(repr(path + name))
        return None

    def _value(self, item: Element, expected: Kind | tuple[str, ...], place: str) -> None:
        written = item.attrib["val"]
        item.tag = "attnum" if expected is NUMBER else "attstr"
        if expected is NUMBER:
            self._put_right(item, "val", self._number(written.strip(), place), place)
            if "unit" in item.attrib:
                self._put_right(item, "unit", self._unit(item.attrib["unit"].strip(), place), place)
            for limit in ("min", "max"):  # TORCS widens them to take in the value, so they say nothing
                item.attrib.pop(limit, None)
        elif isinstance(expected, tuple):
            if not (word := spelt_as(written, expected)):
                raise self._refusal(f"{place} is {written!r}, but must be one of {', '.join(expected)}")
            self._put_right(item, "val", word, place)

    def _number(self, written: str, place: str) -> str:
        text = written.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if _THOUSANDS.fullmatch(written):
            raise self._refusal(f"{place} is {written!r}. Write {text} or {written.replace(',', '')}")
        if not (_HEXADECIMAL.fullmatch(text) or (DECIMAL.fullmatch(text) and abs(float(text)) < LARGEST_NUMBER)):
            raise self._refusal(
                f'{place} is {written!r}, but must be a number such as 6.9, with any unit in unit="..."'
            )
        return text

    def _unit(self, written: str, place: str) -> str:
        def respell(word: re.Match[str]) -> str:
            if (known := known_spelling(word[0])) is None:
                hint = suggestion(word[0][:3], FACTORS)
                self.skipped.insert(0, f"the unit {written!r} of {place}{hint}, so that the number counts as SI")
            return known or ""

        return UNIT_WORD.sub(respell, written)


def check_forms(root: Element, label: str) -> Element:
    """For a file of a TORCS, which is to be read as that TORCS reads it: nothing is put right."""
    for item in list(root.iter())[1:]:
        if "name" not in item.attrib or (item.tag != "section" and "val" not in item.attrib):
            raise RacerError(f'{label}: a <{item.tag}> lacks its name="..." or its val="...". Mend it.')
    return root


def proofread(root: Element, schema: Schema, label: str) -> Element:
    """Corrects the tree in place, and removes what TORCS would skip."""
    reader = _Proofreader(label)
    reader.section(root, schema, "")
    warn_of(f"{label}: unlike TORCS alone, we read", reader.corrected)
    warn_of(f"{label}: TORCS ignores", reader.skipped)
    return root
