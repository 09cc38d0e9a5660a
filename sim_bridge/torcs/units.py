"""The numbers in TORCS's parameter files, and their units."""

import math
import re
from xml.etree.ElementTree import Element

from sim_bridge.torcs.params import parameter

POUND = 0.45359237
# What TORCS multiplies by. It takes any other word for a unit of SI.
FACTORS = {
    **dict.fromkeys(("", "m", "kg", "s", "rad", "Pa", "N", "Nm", "l"), 1.0),
    **dict.fromkeys(("ft", "feet"), 0.304801),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    **dict.fromkeys(("day", "days"), 86400.0),
    **dict.fromkeys(("lb", "lbs"), POUND),
    **dict.fromkeys(("slug", "slugs"), 14.59484546),
    **dict.fromkeys(("%", "percent"), 0.01),
    "km": 1000.0,
    "cm": 0.01,
    "mm": 0.001,
    "deg": math.pi / 180,
    "rpm": math.tau / 60,
    "mph": 0.44704,
    "lbf": POUND * 9.80665,
    "kPa": 1e3,
    "MPa": 1e6,
    "psi": 6894.76,
}
DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
UNIT_WORD = re.compile(r"[^./2]+")  # words are joined by . and /, and squared by 2
_BY_LOWER_CASE = {word.lower(): word for word in FACTORS}


def known_spelling(word: str) -> str | None:
    return _BY_LOWER_CASE.get(word.strip().lower())


def factor(unit: str) -> float:
    """From a unit such as lbs/in/s or kg.m2 to SI."""
    result = 1.0
    for word in UNIT_WORD.finditer(unit):
        power = (2 if unit.startswith("2", word.end()) else 1) * (-1 if "/" in unit[: word.start()] else 1)
        result *= FACTORS[known_spelling(word[0]) or ""] ** power
    return result


def in_si(item: Element, attribute: str = "val") -> float:
    """A missing min or max is the value itself. Like TORCS it stops at an odd character, for its own cars have such."""
    text = item.get(attribute, item.attrib["val"]).strip()
    digits = DECIMAL.match(text)
    written = int(text, 16) if text.startswith("0x") else float(digits[0] if digits else 0)
    return written * factor(item.get("unit", ""))


def number(parent: Element, name: str, fallback: float) -> float:
    """In SI units, from a file that has been proofread."""
    item = parameter(parent, name)
    return fallback if item is None or item.tag != "attnum" else in_si(item)
