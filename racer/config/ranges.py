"""Lets a setting state its range where it is declared."""

from typing import Annotated, Any

from pydantic import Field


def between(low: float, high: float) -> Any:
    return Field(ge=low, le=high)


Share = Annotated[float, between(0, 1)]
StepSize = Annotated[float, between(1e-9, 1)]
Weight = Annotated[float, between(0, 1e6)]
Factor = Annotated[float, between(1e-9, 1e6)]
Count = Annotated[int, between(1, 10**6)]
Few = Annotated[int, between(1, 64)]
Steps = Annotated[int, between(0, 10**15)]
