"""A recorded race, run again."""

from racer.racing.entrants import Entrant
from racer.racing.other_pilots import LatePilot
from racer.racing.races import Observer
from racer.racing.runner import Display, Driven, LocalRunner, RaceSettings
from racer.records.recording import Recording, ReplayCheck
from sim_bridge.torcs.catalog import Robot


class ReplayRunner(LocalRunner):
    def __init__(self, recording: Recording, name: str) -> None:
        """`name` stands for the followed car, if the recording has none for it."""
        self._recording, self.race = recording, recording.rebuilt_race()
        self.entrants = [Entrant(own or name) for own in recording.names]
        for entrant, entry in zip(self.entrants, self.race.grid, strict=True):
            entrant.is_robot = isinstance(entry, Robot)
        self.settings = RaceSettings(self.race.laps, followed=recording.followed)
        self.followed, self.pilots = self.entrants[recording.followed], recording.pilots(self.race)
        self.track_name, self.car_names = self.race.track.name, [entry.car for entry in self.race.grid]

    def _drive(self, pilot: LatePilot, observers: list[list[Observer]], display: Display) -> Driven:
        observers[self.settings.followed].insert(0, ReplayCheck(self._recording))
        return super()._drive(pilot, observers, display)
