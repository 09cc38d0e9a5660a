"""The Scorer of the reward `pace` for cars that drive alone, in C."""

from ctypes import POINTER, Structure, c_char_p, c_double, c_void_p

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.compiled import first_number
from sim_bridge.road.atlas import Atlas, corridor_table
from sim_bridge.road.native_atlas import Layout, NativeAtlas, Table
from sim_bridge.task.driving.cockpit import Cockpit
from sim_bridge.task.native.library import LIBRARY
from sim_bridge.task.scoring.episode import Episode
from sim_bridge.task.scoring.rewards import PACE_WEIGHTS
from sim_bridge.task.scoring.scorer import Drive, Scorer

RULES = ("margin", "track_limit", "damage_limit", "stall_time", "end_on_foul", "end_backwards")  # of the Episode
ARRAYS = ("seconds", "distance", "damage", "_slow_seconds", "_time_limit", "_race_laps", "_endings", "_terminates")


class _Scorer(Structure):
    _fields_ = (
        ("layout", Layout),
        ("corridor", Table),
        *((name, c_double) for name in ("control_period", *RULES, *(f"{term}_weight" for term in PACE_WEIGHTS))),
        *((name, c_void_p) for name in ARRAYS),
    )


class NativeScorer(Scorer):
    """C keeps the addresses of the ARRAYS, so they must be changed in place."""

    def __init__(self, episode: Episode, control_period: float, cars: int, atlas: NativeAtlas) -> None:
        super().__init__(episode, control_period, cars)
        assert LIBRARY
        self._atlas, self._slow_seconds = atlas, np.zeros(cars)
        self._in_c = _Scorer(
            atlas.layout,
            atlas.describe(corridor_table),
            control_period,
            *(getattr(episode, name) for name in RULES),
            *(episode.weights[term] for term in PACE_WEIGHTS),
            *(getattr(self, name).ctypes.data for name in ARRAYS),
        )
        self._arguments: tuple[object, ...] = ()  # of the drive that was judged last
        self._judge, self._reward_in_c = LIBRARY.judge, LIBRARY.reward
        self._judge.argtypes = [POINTER(_Scorer), c_char_p, *[POINTER(c_double)] * 3]
        self._reward_in_c.argtypes = [*self._judge.argtypes, *[POINTER(c_double)] * 2]

    def _reset_terms(self, cars: Array) -> None:
        self._slow_seconds[cars] = 0

    def judge(self, drive: Drive, cockpit: Cockpit) -> None:
        arrays = self._atlas.states(drive.before), self._atlas.states(drive.after), drive.seconds
        self._arguments = self._in_c, drive.driving.tobytes(), *map(first_number, arrays)
        self._judge(*self._arguments)

    def reward(self, drive: Drive) -> Array:
        rewards = np.empty(len(drive.driving))
        self._reward_in_c(*self._arguments, first_number(drive.steering_change), first_number(rewards))
        return rewards


def quickest_solo_scorer(episode: Episode, control_period: float, cars: int, atlas: Atlas | None) -> Scorer:
    has_twins = episode.reward == "pace" and set(episode.weights) == set(PACE_WEIGHTS) and not episode.endings
    if LIBRARY and isinstance(atlas, NativeAtlas) and has_twins:
        return NativeScorer(episode, control_period, cars, atlas)
    return Scorer(episode, control_period, cars)
