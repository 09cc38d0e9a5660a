"""What can be said about a race before it starts."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from sim_bridge.errors import RacerError
from sim_bridge.notices import warn_once
from sim_bridge.torcs.catalog import Track
from sim_bridge.torcs.params import section
from sim_bridge.torcs.race import Race, ScrCar
from sim_bridge.torcs.survey import survey
from sim_bridge.torcs.units import number

# Measured with fast drivers in car1-trb1, on an open and on a tight track.
LITRES_PER_KM = (0.7, 1.0)
USUAL_FLOW = 0.048  # that car's litres a second at peak power
THIRST_EXPONENT = 0.7  # fitted over six cars: a stronger one spends less of a lap at full power


def _grid_length(track: Track, rules: Element, cars: int) -> float:
    """Metres from the line back to the last car. A track's own grid outranks the race's."""
    of_race = section(rules, "Starting Grid")
    of_track = (
        of_race if track.is_installed and not track.torcs.folder else section(track.definition(), "Starting Grid")
    )

    def setting(name: str, default: float) -> float:
        return number(of_track, name, number(of_race, name, default))

    abreast = max(1, int(setting("rows", 2)))
    first, between_rows = setting("distance to start", 10), setting("distance between columns", 10)
    stagger = setting("offset within a column", 5)
    return max(first + place // abreast * between_rows + place % abreast * stagger for place in range(cars))


def preflight(race: Race) -> None:
    """Refuses a broken track or set-up, or a grid on which TORCS would hang. Warns of a tank that is too small."""
    ours = list(dict.fromkeys(replace(car, slot=0, name="") for car in race.grid if isinstance(car, ScrCar)))
    surveys = [survey(race.track, car) for car in ours or [ScrCar(race.grid[0].car)]]
    length, rules = surveys[0].map.length, race.rules()
    if (needed := _grid_length(race.track, rules, len(race.grid))) >= length:
        raise RacerError(
            f"The starting grid is {needed:.0f} m long, and {race.track.name} only {length:.0f} m. "
            "Use fewer cars or a tighter grid."
        )
    for car, found in zip(ours, surveys, strict=False):  # robots refuel
        thirst = (found.fuel_flow / USUAL_FLOW) ** THIRST_EXPONENT * number(rules, "fuel consumption factor", 1)
        least, most = (thirst * litres * length / 1000 for litres in LITRES_PER_KM)  # per lap
        if most * race.laps > found.fuel:
            warn_once(
                f"The fuel may not last {race.laps} laps of {race.track.name}: at racing speed, {found.fuel:g} litres "
                f"take {car.car} {int(found.fuel / most)} to {int(found.fuel / least)} laps, and SCR has no pit stops."
            )
