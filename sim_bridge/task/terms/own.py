"""Runs a user's own terms, so that a mistake in one is named and spoils nothing else."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, unexpected
from sim_bridge.notices import warn_once
from sim_bridge.plugins import is_plugin, resolve
from sim_bridge.scr.camera import SMALLEST_PICTURE
from sim_bridge.scr.telemetry import Telemetry
from sim_bridge.task.terms.columns import PREVIOUS_STEERING
from sim_bridge.task.terms.declared import OBSERVATION_LIMIT, Term, declaration_of


class _WithoutRanges(Telemetry):
    @property
    def ranges(self) -> Array:  # type: ignore[override]
        raise RacerError('It reads the range finders, and must say so: @sim_bridge.term(needs=["ranges"]).')


class _WithoutPicture(dict[str, Any]):
    def __contains__(self, name: object) -> bool:
        if name == "picture":
            raise RacerError('It reads the picture, and must say so: @sim_bridge.term(needs=["camera"]).')
        return super().__contains__(name)


class OwnTerm(Term):
    """It gets copies, and only what it has declared, so it behaves the same in training and in a race."""

    kind = "reward term"
    expectation = "one number per car"

    def __init__(self, name: str, function: Callable[..., Any], cars: int) -> None:
        super().__init__(name, function, cars)
        if not callable(function):
            raise RacerError(f"The {self.kind} {name} must be a function, and is not.")
        self._cars = cars
        self._started = np.zeros(cars, bool)  # the others have blank telemetry, from which NaN is no mistake

    @property
    def sees_opponents(self) -> bool:
        """Every term can read the opponent sensors, so it does unless it says otherwise."""
        return self.declared.sees_opponents is not False

    def reset(self, cars: Array) -> None:
        super().reset(cars)
        self._started |= cars

    def __call__(self, subject: Any, moved: Array) -> Array:
        return self._for_moved(moved, lambda: self._checked(self._result(subject), moved))

    def _result(self, subject: Any) -> Any:
        memory = () if self._memory is None else (self._memory,)
        try:
            with np.errstate(all="ignore"):
                return self._function(self._copy_of(subject), *memory)
        except Exception as error:
            cause = error if isinstance(error, RacerError) else unexpected(error)
            raise RacerError(f"The {self.kind} {self.name} failed. {cause}") from error

    def _copy_of(self, subject: Any) -> Any:
        own = copy.copy(subject)
        for name, value in vars(subject).items():
            if isinstance(value, Telemetry):
                setattr(own, name, self._declared_part(value))
            elif isinstance(value, np.ndarray | tuple):
                setattr(own, name, copy.deepcopy(value))
        own.ask_tracker = lambda atlas: copy.deepcopy(subject.ask_tracker(atlas))
        if "map" not in self.needs:
            own.maps = None
        return own

    def _declared_part(self, telemetry: Telemetry) -> Telemetry:
        extra = dict(telemetry.extra)
        if "camera" not in self.needs:
            extra = _WithoutPicture({name: own for name, own in extra.items() if name not in ("img", "picture")})
        return (Telemetry if "ranges" in self.needs else _WithoutRanges)(telemetry.data.copy(), extra)

    def _fits(self, values: Array) -> bool:
        return values.shape == (self._cars,) and values.dtype.kind in "fiub"

    def _converted(self, values: Array) -> Array:
        return values.astype(float)

    def _checked(self, result: Any, moved: Array) -> Array:
        try:
            values = np.asarray(result)
        except (TypeError, ValueError, RuntimeError):  # such as a ragged list
            values = np.array(None)
        if not self._fits(values):
            got = f"{values.dtype} of shape {values.shape}" if values.dtype != object else f"a {type(result).__name__}"
            raise RacerError(
                f"The {self.kind} {self.name} gave {got} for {self._cars} car(s), but must give {self.expectation}."
            )
        values = self._converted(values)
        broken = ~np.isfinite(values).reshape(self._cars, -1).all(1) & moved & self._started
        if broken.any():
            car = broken.argmax()
            raise RacerError(f"The {self.kind} {self.name} gave {values[car]} for car {car}, but must be finite.")
        return values


class OwnObservation(OwnTerm):
    kind = "observation term"
    expectation = "one number or one row per car, as long each time. A picture must say so: picture=True"

    def __call__(self, subject: Any, moved: Array) -> Array:
        values, counted = super().__call__(subject, moved), moved & self._started
        if (np.abs(values[counted]) > OBSERVATION_LIMIT).any():
            warn_once(f"The {self.kind} {self.name} is clipped to ±{OBSERVATION_LIMIT:g}. Scale it to about -2 to 2.")
        if self.declared.columns:
            self._check_columns(values[counted], subject.steering[counted])
        return values

    def _check_columns(self, values: Array, steering: Array) -> None:
        names = self.declared.columns
        if values.shape[1] != len(names):
            raise RacerError(
                f"The {self.kind} {self.name} gave {values.shape[1]} number(s) per car, but names {len(names)} "
                f"column(s): {', '.join(names)}."
            )
        if PREVIOUS_STEERING in names and not np.allclose(values[:, names.index(PREVIOUS_STEERING)], steering):
            raise RacerError(
                f"In the {self.kind} {self.name}, the column {PREVIOUS_STEERING} must hold cars.steering as it is, "
                "because learners read it. Give the column another name."
            )

    def _fits(self, values: Array) -> bool:
        if not (values.ndim in (1, 2) and len(values) == self._cars and values.size and values.dtype.kind in "fiub"):
            return False
        return self._latest is None or self._latest.size == values.size

    def _converted(self, values: Array) -> Array:
        return values.astype(float).reshape(self._cars, -1)


class OwnPicture(OwnTerm):
    kind = OwnObservation.kind
    expectation = (
        f"uint8 pixels as cars x height x width x channels, at least {SMALLEST_PICTURE} each way and as many each time"
    )

    def _fits(self, values: Array) -> bool:
        if not (values.ndim == 4 and len(values) == self._cars and values.size and values.dtype == np.uint8):
            return False
        same_size = self._latest is None or self._latest.shape == values.shape
        return same_size and min(values.shape[1:3]) >= SMALLEST_PICTURE

    def _converted(self, values: Array) -> Array:
        return values.copy()


class OwnEnding(OwnTerm):
    kind = "ending"
    expectation = "True or False per car"

    def _fits(self, values: Array) -> bool:
        return values.shape == (self._cars,) and values.dtype == bool

    def _converted(self, values: Array) -> Array:
        return values.copy()


def make_term(name: str, built_in: Mapping[str, Callable[..., Any]], own: type[OwnTerm], cars: int) -> Term:
    """For MODULE:NAME this imports the module: a name that came from a file needs the user's consent first."""
    return own(name, resolve(name, own.kind), cars) if is_plugin(name) else Term(name, built_in[name], cars)


def make_observation_term(name: str, built_in: Mapping[str, Callable[..., Any]], cars: int) -> Term:
    is_picture = is_plugin(name) and declaration_of(resolve(name, OwnObservation.kind)).picture
    return make_term(name, built_in, OwnPicture if is_picture else OwnObservation, cars)
