"""An environment's keyword arguments."""

from collections.abc import Iterable
from dataclasses import fields

from sim_bridge.errors import RacerError, unknown
from sim_bridge.settings import refuse_removed


class UnknownKeyword(RacerError, TypeError):
    """TorchRL and others offer keywords on trial, and drop one when a TypeError in Python's own words names it."""


def check_keywords(owner: type, keywords: Iterable[str], *groups: type) -> None:
    """Each must be a field of one of the dataclasses."""
    known = {field.name for group in groups for field in fields(group)}
    for name in keywords:
        if name not in known:
            for group in groups:
                refuse_removed(group, name, name)
            hint = unknown("setting", name, known)
            raise UnknownKeyword(f"{owner.__name__}.__init__() got an unexpected keyword argument {name!r}. {hint}")
