"""Puts entrants into the same car, for races whose result is to be about the drivers."""

import copy
from collections.abc import Sequence

from sim_bridge.errors import RacerError
from sim_bridge.field.entrants import Entrant, RobotEntrant
from sim_bridge.torcs.catalog import Robot, find_robot, robots
from sim_bridge.torcs.race import ScrCar


def robot_in(car: str, entrant: RobotEntrant, taken: list[Robot], torcs: str) -> RobotEntrant:
    """It is bound to a slot that has this car, and that slot is added to `taken`."""
    try:
        robot = find_robot(entrant.robot, car, taken, torcs)
    except RacerError as error:
        raise RacerError(f"{entrant.name} cannot race. {error}") from None
    if robot.car != car:
        free = dict.fromkeys(own.module for own in robots(torcs) if own.car == car and own not in taken)
        others = f"These robots have one: {', '.join(free)}." if free else "No robot has one: choose another driver."
        raise RacerError(f"{entrant.name} must race in {car}, and the robot {entrant.robot} has none free. {others}")
    taken.append(robot)
    return RobotEntrant(f"{robot.module}:{robot.slot}").called(entrant.name, by_user=True)


def _in_stock_car(car: str, entrant: Entrant) -> Entrant:
    equal = copy.copy(entrant)
    equal.own_car = ScrCar(car)
    return equal


def in_equal_cars(entrants: Sequence[Entrant], car: str, torcs: str) -> list[Entrant]:
    """A saved driver gives up its set-up and its fuel load. A robot cannot."""
    taken: list[Robot] = []
    return [
        robot_in(car, own, taken, torcs) if isinstance(own, RobotEntrant) else _in_stock_car(car, own)
        for own in entrants
    ]
