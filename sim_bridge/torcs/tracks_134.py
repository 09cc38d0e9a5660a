"""How the tracks and lap rules of TORCS 1.3.4 differ from those of 1.3.7."""

from xml.etree.ElementTree import Element

from sim_bridge.torcs.params import parameter, section, sections, update

OTHER_CIRCUITS = {"e-track-2": 3147}  # the name is the same; its metres in 1.3.4
LAP_RULES = ("invalidate best lap on wall touch", "invalidate best lap on corner cutting")


def give_data(track: Element, name: str) -> None:
    """Of a stock track."""
    if name == "e-track-6":
        verges = {"e6grass6": {"rolling resistance": 0.015}, "e6-road1-grass6-l2": {"rolling resistance": 0.005}}
        update(track, {"Surfaces": verges})
        for surface in track.iterfind(".//attstr[@name='surface'][@val='road1-e6']"):
            surface.set("val", "road1")


def flatten_kerbs(track: Element) -> None:
    """A border whose own segment gives no height is flat, where in 1.3.7 it keeps the height of the one before."""
    for segment in sections(track, "Main Track", "Track Segments"):
        for side in ("Left", "Right"):
            if parameter(border := section(segment, f"{side} Border"), "height") is None:
                update(border, {"height": 0})


def lap_rules(is_qualifying: bool) -> dict[str, str]:
    """A wall or a cut corner voids a lap in practice and qualifying only, and costs no time."""
    return dict.fromkeys(LAP_RULES, "yes" if is_qualifying else "no") | {"corner cutting time penalty": "no"}
