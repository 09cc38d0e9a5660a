"""What an observation needs and what it can do, from the declarations of its terms.

A user's own term has to be imported for that, and a name that came from a file needs the user's consent first. Until
then, pass `import_own=False`, which leaves such terms out.
"""

from collections.abc import Iterable

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError
from sim_bridge.plugins import is_plugin
from sim_bridge.task.driving.interface import Interface, observation_name
from sim_bridge.task.observations.table import OBSERVATION_TERMS
from sim_bridge.task.terms.declared import Term, needs_of
from sim_bridge.task.terms.own import make_observation_term


def _terms_named(names: Iterable[str], import_own: bool) -> list[Term]:
    wanted = [observation_name(name) for name in names if import_own or not is_plugin(name)]
    return [make_observation_term(name, OBSERVATION_TERMS, 1) for name in wanted]


def observation_needs(names: Iterable[str], import_own: bool = True) -> frozenset[str]:
    """Those of NEEDS that these terms read."""
    return needs_of(_terms_named(names, import_own))


def has_picture(names: Iterable[str], import_own: bool = True) -> bool:
    return any(part.declared.picture for part in _terms_named(names, import_own))


def sees_opponents(names: Iterable[str]) -> bool:
    return any(part.sees_opponents for part in _terms_named(names, import_own=True))


def _why_term_is_not_mirrored(part: Term) -> str:
    if part.declared.picture:
        return f"The observation term {part.name} is a picture, and only numbers are mirrored."
    if not part.declared.mirror:
        return (
            f"The observation term {part.name} does not say how it mirrors. Give each of its columns a mirror image, "
            'as in @sim_bridge.term(columns={"speed": "speed", "drift": "-drift"}).'
        )
    return ""


def why_not_mirrored(interface: Interface, import_own: bool = True) -> str:
    """A sentence, or nothing if left and right can be swapped in this interface's observations and actions."""
    terms = _terms_named(interface.observation, import_own)
    if interface.actions == "discrete":
        return "The actions are discrete, and only continuous ones are mirrored."
    if "ranges" in needs_of(terms) and interface.angles != tuple(-angle for angle in reversed(interface.angles)):
        return "The angles of the range finders are not the same to the left and to the right."
    return next(filter(None, map(_why_term_is_not_mirrored, terms)), "")


def observation_mirror(names: Iterable[str]) -> tuple[Array, Array]:
    """For each number of a mirrored observation, the column that it comes from and its sign."""
    columns: list[int] = []
    signs: list[int] = []
    for part in _terms_named(names, import_own=True):
        if reason := _why_term_is_not_mirrored(part):
            raise RacerError(reason)
        first = len(columns)
        columns += [first + column.source for column in part.declared.mirror]
        signs += [column.sign for column in part.declared.mirror]
    return np.array(columns), np.array(signs, np.float32)
