"""Starting places, as commands for an engine that can place cars."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.engines.protocol import COMMAND, Kind
from sim_bridge.errors import require
from sim_bridge.road.track_map import TrackMap

LITRES_PER_METRE = 0.0006  # about what a car uses at racing speed
RACE_LAPS = 10  # random starts have the fuel loads of a race this long
RUN_UP = 400.0  # metres before a flying lap
FUEL_SPREAD = 0.03  # share of the load by which a varied start from the grid is lighter at most
CORNERING = 11.0  # m/s² sideways, on a road of friction 1
TOP_SPEED = 75.0  # m/s
FIELD_GAPS = (9.0, 25.0)  # metres between cars that start together
# A car that rejoins a race is put so many metres behind another, where none is about to run into it.
REJOIN_GAPS, ROOM_BEHIND, REJOIN_TRIES = (12.0, 45.0), 25.0, 12
REJOIN_PACES = (0.75, 1.05)  # shares of the safe speed
BRAKING, SLOW_CAR = 13.0, 10.0  # m/s² and m/s
LIMITS = {"from_start": 1e6, "track_pos": 1.0, "angle": 2 * np.pi, "speed": 400.0}  # of a start that the user gives


def _safe_speeds(track: TrackMap) -> Array:
    """At each sample, a speed from which a car can probably still make every bend ahead."""
    turn_in_20_metres = track.at("heading", track.distances + 10) - track.at("heading", track.distances - 10)
    grip = CORNERING * track.column("friction")
    squared = np.minimum(grip * 20 / np.maximum(np.abs(turn_in_20_metres), 1e-6), TOP_SPEED**2)
    spacing = track.length / len(squared)
    before_braking = [np.roll(squared, -ahead) + 1.4 * grip * ahead * spacing for ahead in range(0, 150, 2)]
    return np.sqrt(np.min(before_braking, axis=0))


def _braking_distance(speed: Array, down_to: Array) -> Array:
    return np.maximum(speed**2 - down_to**2, 0) / (2 * BRAKING)


def _command(kind: Kind, **values: float) -> Array:
    command = np.zeros((), COMMAND)
    for name, value in {"kind": kind, **values}.items():
        command[name] = value
    return command


class Starts:
    def __init__(self, maps: Sequence[TrackMap], fuel: float) -> None:
        self._maps, self._fuel = maps, fuel
        self._safe_speeds: dict[TrackMap, Array] = {}

    def _safe_speed(self, track: TrackMap, share_of_lap: float) -> float:
        if track not in self._safe_speeds:
            self._safe_speeds[track] = _safe_speeds(track)
        return self._safe_speeds[track][int(share_of_lap * len(track.samples))]

    def _fuel_after(self, track: TrackMap, share_of_race: float) -> float:
        return self._fuel - share_of_race * min(0.8 * self._fuel, RACE_LAPS * track.length * LITRES_PER_METRE)

    def on_grid(self) -> Array:
        return _command(Kind.GRID)

    def again(self) -> Array:
        """From shortly before the last episode's end."""
        return _command(Kind.REWIND)

    def at_random(self, car: int, random: np.random.Generator) -> Array:
        """Anywhere, with a speed, a fuel load and a clock that the car might have in a race."""
        track = self._maps[car]
        along, across, angle, pace, used, clock = random.random(6).tolist()
        return _command(
            Kind.PLACE,
            from_start=along * track.length,
            track_pos=1.2 * (across - 0.5),
            angle=0.15 * (angle - 0.5),
            speed=self._safe_speed(track, along) * (0.3 + 0.7 * pace),
            fuel=self._fuel_after(track, used),
            clock=2 ** (2 + 7 * clock),
        )

    def behind_one_of(self, car: int, others: Array, their_speeds: Array, random: np.random.Generator) -> Array:
        """Into a race that goes on, with room to brake. `others` are the metres from the line of its other cars."""
        track, command, pace = self._maps[car], self.at_random(car, random), random.uniform(*REJOIN_PACES)

        def speeds_at(places: Array) -> Array:
            return pace * np.array([self._safe_speed(track, place / track.length % 1) for place in places])

        # Slow cars are few and soon passed, so they are chosen more often.
        chances = 1 / (np.abs(their_speeds) + SLOW_CAR)
        leaders = random.choice(len(others), REJOIN_TRIES, p=chances / chances.sum())
        places = others[leaders] - random.uniform(*REJOIN_GAPS, REJOIN_TRIES)
        speeds = speeds_at(places)
        places = (places - _braking_distance(speeds, their_speeds[leaders])) % track.length
        speeds = np.minimum(speeds, speeds_at(places))
        lead = (places[:, None] - others + track.length / 2) % track.length - track.length / 2
        room_ahead = REJOIN_GAPS[0] + _braking_distance(speeds[:, None], their_speeds)
        room = np.where(lead > 0, lead / ROOM_BEHIND, -lead / room_ahead).min(1)
        best = np.minimum(room, 1).argmax()  # the first that is free, or else the least crowded
        command["kind"], command["from_start"], command["speed"] = Kind.REJOIN, places[best], speeds[best]
        return command

    def flying(self, car: int, variation: float) -> Array:
        """Shortly before the line. The variation, at most 1, is how far the race has gone."""
        track = self._maps[car]
        along = max(0.5, 1 - RUN_UP / track.length)
        return _command(
            Kind.PLACE,
            from_start=along * track.length,
            track_pos=0.6 * (variation - 0.5),
            speed=0.8 * self._safe_speed(track, along),
            fuel=self._fuel_after(track, variation),
            clock=2 ** (5 + 5 * variation),
        )

    def lighter(self, variation: float) -> Array:
        """On the grid, with a little less fuel, which is enough to make it another race."""
        return _command(Kind.GRID, fuel=self._fuel * (1 - FUEL_SPREAD * variation))

    def gather_field(self, commands: Array, first: int) -> None:
        """Gives the cars of one race whose from_start is NaN places before and behind the first, which decides them."""
        track, anchor = self._maps[0], commands[first].copy()
        random = np.random.default_rng(np.array([anchor["from_start"], anchor["clock"]]).view(np.uint64))
        placeless = random.permutation(np.flatnonzero(np.isnan(commands["from_start"])))
        placed = commands["from_start"][~np.isnan(commands["from_start"])]
        front, back = placed.max(), placed.min()
        for car in placeless:
            gap = random.uniform(*FIELD_GAPS)
            # The field keeps to one side of the line, or TORCS would take its leaders for its last.
            if front + gap < track.length and (back < gap or random.random() < 0.75):
                along = front = front + gap
            else:
                along = back = back - gap
            along %= track.length
            speed = min(anchor["speed"], self._safe_speed(track, along / track.length))
            across = random.uniform(-0.5, 0.5)
            commands[["from_start", "track_pos", "angle", "speed"]][car] = (along, across, 0, speed)

    def given(self, start: Mapping[str, Any]) -> Array:
        """A command per car, from the user's values: one for all cars, or one each."""
        require(isinstance(start, Mapping), "start", start, f"a dict of {', '.join(LIMITS)}")
        require(set(start) <= set(LIMITS), "A key of start", sorted(start), ", ".join(LIMITS))
        commands = np.full(len(self._maps), _command(Kind.PLACE, fuel=self._fuel, clock=1))
        for name, value in start.items():
            commands[name] = per_car(name, value, len(commands), -LIMITS[name], LIMITS[name])
        commands["from_start"] %= [track.length for track in self._maps]
        commands["speed"] /= 3.6
        return commands


def per_car(name: str, value: Any, cars: int, low: float, high: float) -> Array:
    """An option that is one number for all cars, or one for each."""
    try:
        numbers = np.full(cars, value, float)
    except (TypeError, ValueError):
        numbers = np.full(cars, np.nan)
    expectation = f"from {low:g} to {high:g}: one number, or one per car"
    require(bool(low <= numbers.min() and numbers.max() <= high), name, value, expectation)
    return numbers
