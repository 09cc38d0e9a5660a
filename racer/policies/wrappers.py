"""What stands between another library's policy and our environment. A race has no wrappers, so each must be one that
is known to leave observations, actions and time alone, or one that we apply ourselves."""

import inspect
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import gymnasium
from gymnasium.vector import AsyncVectorEnv

from sim_bridge.envs.single import TorcsEnv
from sim_bridge.envs.vector import TorcsVectorEnv
from sim_bridge.errors import RacerError
from sim_bridge.road.track_map import TrackMap

SETTINGS_GROUPS = ("simulation", "interface", "episode")
# By package and name, so that Stable-Baselines3 need not be imported.
HARMLESS = {
    "gymnasium": "Wrapper RewardWrapper VectorWrapper VectorRewardWrapper SyncVectorEnv AsyncVectorEnv TimeLimit "
    "Autoreset OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics NormalizeReward DictInfoToList RecordVideo "
    "RenderCollection HumanRendering AddWhiteNoise ObstructView".split(),
    "stable_baselines3": "Monitor DummyVecEnv SubprocVecEnv VecMonitor VecCheckNan VecVideoRecorder".split(),
    "sim_bridge": "TorcsEnv TorcsVectorEnv TorcsVecEnv".split(),
}
APPLIED = {"VecNormalize": "normalize_obs", "VecTransposeImage": "transpose_observations"}  # Stable-Baselines3's
FREE_METHODS = (
    "reward",
    "rewards",
    "normalize_reward",
    "render",
    "close",
    "close_extras",
)  # a subclass may have its own
UNKNOWN_LAYER = (
    "The environment {}, which may change observations, actions or how long they are held, and a race would go "
    "without that. If it holds each action for several steps, set control_period to their sum instead, such as "
    "control_period=0.3 for three steps of 0.1 s. Make any other change in a function around your policy. Then, or "
    "if it only logs or changes rewards, give a plain sim_bridge/Torcs-v0 with the same settings."
)


@dataclass
class Inside:
    settings: list[Any] = field(default_factory=list)  # of the first environment, by SETTINGS_GROUPS
    maps: list[TrackMap] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # each goes on from "The environment"

    def add(self, settings: list[Any]) -> None:
        self.settings = self.settings or settings
        if settings[1] != self.settings[1]:
            raise RacerError("The environments differ in their observations, actions or control_period. Give one.")


def _known_class(layer: Any) -> type | None:
    for kind in type(layer).__mro__:
        package = kind.__module__.partition(".")[0]
        if kind.__name__ in HARMLESS.get(package, ()) or (package == "stable_baselines3" and kind.__name__ in APPLIED):
            return kind
    return None


def _is_known(layer: Any) -> bool:
    """Whether it is of a known class, and neither a subclass nor an assignment has replaced a method that matters."""
    if not (kind := _known_class(layer)):
        return False
    methods = inspect.getmembers_static(kind, inspect.isfunction)
    return all(
        inspect.getattr_static(layer, name) is method
        for name, method in methods
        if name not in FREE_METHODS and not name.startswith("__")
    )


def _is_subprocess_vec_env(env: Any) -> bool:
    return getattr(_known_class(env), "__name__", "") == "SubprocVecEnv"


def _inner(layer: Any) -> list[Any]:
    """Wrappers pass unknown attributes on, so only a layer's own ones tell what it holds."""
    own = vars(layer)
    return own.get("envs") or [own[name] for name in ("venv", "env", "vector") if name in own][:1]


def _look(layer: Any, found: Inside) -> None:
    if not _is_known(layer):
        is_ours = isinstance(layer, TorcsEnv | TorcsVectorEnv)
        name = type(layer).__name__
        found.unknown.append(f"is a {name}, with methods of its own" if is_ours else f"is wrapped in {name}")
    if isinstance(layer, TorcsVectorEnv):
        found.add([getattr(layer, name) for name in SETTINGS_GROUPS])
        found.maps += layer.maps
    elif isinstance(layer, AsyncVectorEnv):
        for make in layer.env_fns:
            with closing(make()) as copy:
                _look(copy, found)
    elif _is_subprocess_vec_env(layer):
        _look_in_subprocesses(layer, found)
    else:
        for inner in _inner(layer):
            _look(inner, found)


class _Examiner(type):
    def __instancecheck__(cls, wrapper: Any) -> bool:
        _look(wrapper, found := Inside())
        return bool(found.unknown)


class _UnknownWrapper(metaclass=_Examiner):
    """SubprocVecEnv shows its wrappers to nothing but an isinstance in their own process, which this class answers."""


def _look_in_subprocesses(env: Any, found: Inside) -> None:
    if not env.has_attr("interface"):
        return
    answers = env.env_method("__str__"), env.env_is_wrapped(gymnasium.Wrapper), env.env_is_wrapped(_UnknownWrapper)
    for text, is_wrapped, is_unknown in zip(*answers, strict=True):
        if is_unknown or not (is_wrapped or text.startswith(("<TorcsEnv ", "<TorcsEnv<"))):
            found.unknown.append(f"is {text}, with a wrapper or a subclass")
    for settings in zip(*map(env.get_attr, SETTINGS_GROUPS), strict=True):
        found.add(list(settings))
    if env.has_attr("maps"):
        found.maps += env.get_attr("maps", [0])[0]


def look_inside(env: Any) -> Inside:
    found = Inside()
    if hasattr(env, "__dict__") and isinstance(getattr(env, "observation_space", None), gymnasium.Space):
        _look(env, found)
    if not found.settings:
        raise RacerError(f"The environment is {env!r}, but must be one made from sim_bridge/Torcs-v0.")
    return found


def _applied_layers(env: Any) -> dict[Any, str]:
    """Each with its class's name, from the innermost outwards."""
    layers = _applied_layers(env.venv) if "venv" in vars(env) else {}
    name = getattr(_known_class(env), "__name__", "")
    return layers | {env: name} if name in APPLIED else layers


def observation_change(policy: Any, env: Any) -> Callable[[Any], Any]:
    """What the wrappers that we apply do to a batch of observations. A model that was trained behind VecNormalize
    still knows it, even if the user gives the plain environment."""
    layers = _applied_layers(env)
    trained_behind = getattr(policy, "get_vec_normalize_env", lambda: None)()
    if trained_behind and "VecNormalize" not in layers.values():
        layers = _applied_layers(trained_behind)
    changes = [getattr(layer, APPLIED[name]) for layer, name in layers.items()]
    return lambda observations: reduce(lambda seen, change: change(seen), changes, observations)
