"""Warnings about the user's files. Each is given once, although a file is read again for every TORCS."""

import logging
from functools import lru_cache

MOST_NAMED = 8  # in one warning


@lru_cache(maxsize=256)
def warn_once(message: str) -> None:
    logging.getLogger("sim_bridge").warning("%s", message)


def warn_of(heading: str, findings: list[str]) -> None:
    if findings:
        more = f"; and {len(findings) - MOST_NAMED} more" if len(findings) > MOST_NAMED else ""
        warn_once(f"{heading}: {'; '.join(findings[:MOST_NAMED])}{more}.")
