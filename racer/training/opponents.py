"""The opponents of a run. Its config names them in text, so that collectors and a resumed run find them again."""

import os
from collections.abc import Mapping
from typing import Any

from racer.drivers.driver import Driver
from sim_bridge.errors import RacerError, require
from sim_bridge.field.naming import split_name
from sim_bridge.torcs.catalog import names_a_robot
from sim_bridge.torcs.install import has_engine

_REASON = "a run stores its opponents by name, so that it can be resumed"


def _text_of(opponent: Any) -> str:
    if isinstance(opponent, str | os.PathLike):
        return os.fspath(opponent)
    if isinstance(opponent, Driver):
        raise RacerError(
            f"The opponent {opponent.name} is a Driver object, but {_REASON}. Give the name or the folder that it was "
            "loaded from, or save it with driver.save(folder)."
        )
    raise RacerError(
        f"The opponent {opponent!r} is no text or path, but {_REASON}. Put a pilot in a FILE.py, and name that."
    )


def opponent_texts(given: Any) -> list[str]:
    """From one DRIVER, a list of them, or a dict of them by name."""
    if not isinstance(given, Mapping):
        return [_text_of(opponent) for opponent in (given if isinstance(given, list | tuple) else [given])]
    for name in given:
        require(isinstance(name, str) and "=" not in name, "An opponent's name", name, "text without a =")
    return [f"{name}={_text_of(opponent)}" for name, opponent in given.items()]


def is_a_robot(text: str) -> bool:
    """Without loading any other kind of driver."""
    return has_engine() and names_a_robot(split_name(text)[1])
