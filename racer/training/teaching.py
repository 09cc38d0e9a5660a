"""The settings that a student takes from its teacher, so that the teacher's actions mean the same to its car."""

from dataclasses import asdict

from racer.drivers.driver import LIMITS, Driver, load
from sim_bridge.errors import RacerError
from sim_bridge.field.seats import DEFAULT_CAR
from sim_bridge.settings import Values, table_of

USUAL_TEACHERS = ("champion", "champion-ow1")


def _usual_teacher(car: str) -> Driver:
    for name in USUAL_TEACHERS:
        if (driver := load(name)).drives(car):
            return driver
    raise RacerError(
        f"No shipped driver can teach {car}. Train one with `racer train --car {car}`, and name it as learner.teacher."
    )


def settings_from_teacher(values: Values) -> Values:
    """`values` are the user's, on top of those of any starting driver."""
    name, car = table_of(values, "learner").get("teacher"), table_of(values, "sim").get("car")
    teacher = load(str(name)) if name else _usual_teacher(str(car or DEFAULT_CAR))
    if teacher.env:
        raise RacerError(f"{teacher.name} was trained on {teacher.env}, so it cannot teach a race.")
    if car and not teacher.drives(str(car)):
        raise RacerError(
            f"{teacher.name} drives {teacher.car}, so it cannot teach {car}. Name another learner.teacher."
        )
    interface = asdict(teacher.interface)
    sim = {"car": teacher.car, "torcs": teacher.torcs[:1], "setup": teacher.setup, "fuel": teacher.fuel}
    return {
        "sim": sim | ({} if teacher.goes_anywhere else {"track": teacher.tracks}),
        "interface": {own: interface[own] for own in interface if not own.startswith(("observation", "camera_"))},
        "episode": {limit: getattr(teacher, limit) for limit in LIMITS},
        "learner": {"teacher": name or teacher.name},
    }
