"""What matplotlib's pictures of training need."""

from typing import Any

from racer.outputs.colours import colour_of

__all__ = ["History", "colour_of", "plain"]
History = list[dict[str, Any]]


def plain(text: str) -> str:
    return " " + text.replace("$", r"\$")  # neither mathematics, nor hidden by a leading underscore
