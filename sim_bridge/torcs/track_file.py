"""A user's own track file: its includes, its spelling, and the faults on which TORCS would hang or crash."""

import os
from functools import lru_cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_of
from sim_bridge.torcs.install import Installation
from sim_bridge.torcs.own_torcs import below
from sim_bridge.torcs.params import parse_params, read_params, section, sections, to_text, value
from sim_bridge.torcs.proofread import (
    ANY_NAME,
    FREE,
    NUMBER,
    TEXT,
    UNREAD,
    Schema,
    check_forms,
    proofread,
    spelt_as,
    suggestion,
)
from sim_bridge.torcs.units import number

SHORTEST, LONGEST = 100.0, 100_000.0  # metres


def _numbers(names: str) -> Schema:
    return dict.fromkeys(names.split(", "), NUMBER)


STARTING_GRID: Schema = {
    **_numbers("rows, distance to start, distance between columns, offset within a column"),
    **_numbers("initial speed, initial height"),
    "pole position side": ("left", "right"),
}
_STRIP: Schema = {
    **_numbers("width, start width, end width, height"),
    **dict.fromkeys(("surface", "style", "banking type", "type"), TEXT),
}
_STRIPS = {f"{side} {strip}": _STRIP for side in ("Left", "Right") for strip in ("Side", "Border", "Barrier")}
_SEGMENT: Schema = {
    "type": ("str", "lft", "rgt"),
    **_numbers("lg, radius, end radius, arc, grade, banking start, banking end, env map index, DoV factor, id"),
    **_numbers("z start, z start left, z start right, z end, z end left, z end right"),
    **_numbers("profil steps, profil steps length, profil start tangent, profil end tangent"),
    **{f"profil {end} tangent {side}": NUMBER for end in ("start", "end") for side in ("left", "right")},
    **dict.fromkeys(("surface", "profil", "marks", "comment"), TEXT),
    **_STRIPS,
}
_SURFACE: Schema = {
    **_numbers("friction, rolling resistance, roughness, roughness wavelength, dammage, rebound"),
    **{f"color {colour}{layer}": UNREAD for colour in "RGB" for layer in "12"},
    **{f"texture {part}": UNREAD for part in ("name", "type", "size", "link with previous", "start on boundary")},
    **dict.fromkeys(("texture mipmap", "texture randomness", "bump name", "bump size", "raceline name"), UNREAD),
}
_TRACK: Schema = {
    "Header": {"version": NUMBER, **dict.fromkeys(("name", "category", "author", "description"), TEXT)},
    "Surfaces": {ANY_NAME: _SURFACE},
    "Starting Grid": STARTING_GRID,
    "Main Track": {
        **_numbers("width, profil steps length, raceline ext, raceline int, raceline widthscale"),
        "surface": TEXT,
        "Track Segments": {ANY_NAME: _SEGMENT},
        "Pits": {
            **_numbers("length, width, speed limit"),
            **dict.fromkeys(("type", "entry", "start", "end", "exit"), TEXT),
            "side": ("left", "right"),
        },
        **_STRIPS,
    },
    **dict.fromkeys(("Graphic", "Objects", "Cameras"), UNREAD),
}
_OLD_TRACK: Schema = {**_TRACK, "Surfaces": FREE, "Main Track": FREE}  # versions up to 3 use other names


def _included_file(folder: Path, torcs: Installation, address: str) -> Path:
    """Addresses such as ../../../data/tracks/surfaces.xml assume that the track is installed, so that is tried too."""
    data = torcs.contents.data.resolve()
    for home, start in ((folder.resolve(), folder.resolve()), (data, data / "tracks/category/name")):
        written = Path(os.path.normpath(start / address.replace("\\", "/")))
        file = below(home, str(written.relative_to(home))).resolve() if written.is_relative_to(home) else written
        if file.is_relative_to(home) and file.is_file():
            return file
    raise RacerError(
        f"The track {folder} includes {address!r}, which is no file of its own folder or of TORCS's data. "
        "Copy that file into the folder."
    )


def _segment_length(segment: Element, file: Path) -> float:
    kind, name = value(segment, "type"), segment.get("name")
    needed = ("lg",) if kind == "str" else ("radius", "arc")
    if lacking := ["type"] * (not kind) or [size for size in needed if not number(segment, size, 0) > 0]:
        raise RacerError(f"{file}: the segment {name!r} needs its {lacking[0]!r}, and sizes must be above 0.")
    if kind == "str":
        return number(segment, "lg", 0)
    radius = number(segment, "radius", 0)
    return number(segment, "arc", 0) * (radius + number(segment, "end radius", radius)) / 2


def _check_circuit(root: Element, segments: list[Element], file: Path) -> None:
    """Only what TORCS cannot survive. The survey measures whether the ends meet."""
    length = sum(_segment_length(segment, file) for segment in segments)
    if all(value(segment, "type") == "str" for segment in segments):
        raise RacerError(f"The track {file} is no closed circuit: it has no turn. Close the loop in the track editor.")
    if not max(SHORTEST, number(section(root, "Starting Grid"), "distance to start", 0)) < length < LONGEST:
        raise RacerError(
            f"The track {file} is {length:.0f} m long. A closed circuit must be from {SHORTEST:.0f} m to "
            f"{LONGEST / 1000:.0f} km, and longer than its starting grid."
        )
    if not number(section(root, "Main Track"), "width", 15) > 0:
        raise RacerError(f"{file}: the width of 'Main Track' must be above 0.")


def _check_surfaces(root: Element, file: Path) -> None:
    defined = [surface.attrib["name"] for surface in sections(root, "Surfaces")]
    missing = {}
    for item in section(root, "Main Track").iterfind(".//attstr[@name='surface']"):
        name = item.attrib["val"]
        if known := name if name in defined else spelt_as(name, defined):
            item.set("val", known)
        else:
            missing[name] = f"{name!r}{suggestion(name, defined)}"
    warn_of(f"{file}: TORCS gives its default grip to surfaces that are not defined", list(missing.values()))


@lru_cache(maxsize=16)
def _checked_text(file: Path, content: str) -> str:
    root = parse_params(content.encode(), str(file))
    listings = [part.get("name", "") for track in sections(root) for part in sections(track)]
    is_old = spelt_as("segments", listings) and not spelt_as("Track Segments", listings)
    proofread(root, _OLD_TRACK if is_old else _TRACK, str(file))
    segments = sections(root, "Main Track", "segments" if is_old else "Track Segments")
    if not segments:
        raise RacerError(f"{file} has no segments under 'Main Track'. Export the track again from its editor.")
    if int(number(section(root, "Header"), "version", 0)) not in (range(4) if is_old else [4]):
        raise RacerError(f"{file} must have the version {3 if is_old else 4} in its 'Header', for TORCS to read it.")
    _check_circuit(root, segments, file)
    if not is_old:
        _check_surfaces(root, file)
    return to_text(root)


def read_track(file: Path, torcs: Installation) -> Element:
    """The whole track as TORCS is to get it, with the included files written out."""
    whole = to_text(read_params(file, partial(_included_file, file.parent, torcs)))
    return parse_params(_checked_text(file, whole).encode(), str(file))


def read_installed_track(file: Path, torcs: Installation) -> Element:
    """Likewise, but with its slips left in, since its own TORCS races it with them."""
    root = check_forms(read_params(file, partial(_included_file, file.parent, torcs), quiet=True), str(file))
    segments = sections(root, "Main Track", "Track Segments") or sections(root, "Main Track", "segments")
    _check_circuit(root, [segment for segment in segments if value(segment, "type")], file)
    return root
