"""The networks that a run takes from the driver that it starts from, and those that it hands on unchanged.

A run trains one network: the general one, the specialist for its track, or the racecraft.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from racer.config.phases import solo_interface
from racer.config.schema import Config
from racer.drivers.driver import Driver
from racer.navigation.shipped_maps import is_shipped
from racer.policies.network import NetworkPolicy, TrainedPolicy
from racer.policies.protocol import Policy
from racer.policies.racecraft import is_like, solo_of, with_solo
from racer.policies.widening import critic_for_racecraft, widened, with_critic_like, with_quantiles
from sim_bridge.pilots.recovery import LEEWAY
from sim_bridge.road.track_map import TrackMap
from sim_bridge.task.driving.interface import Interface


def solo_interface_of(driver: Driver) -> Interface:
    return solo_interface(driver.interface) if driver.has_racecraft else driver.interface


def keeps_other_networks(config: Config, driver: Driver) -> bool:
    """They suit only the car and the interface that they have learned with."""
    own = solo_interface(config.interface) if config.racecraft else config.interface
    same_interface = replace(own, control_period=config.step_seconds) == solo_interface_of(driver)
    return config.racing and same_interface and driver.drives(config.sim.car) and type(driver.policy) is NetworkPolicy


def trains_a_specialist(config: Config, driver: Driver) -> bool:
    by_one_true_map = len(config.sim.track) == 1 and not config.episode.sketch_share
    return driver.goes_anywhere and by_one_true_map and keeps_other_networks(config, driver)


class Heritage:
    def __init__(self, config: Config, driver: Driver, maps: Sequence[TrackMap]) -> None:
        """`maps` are those of the run's tracks."""
        self._config, self._driver = config, driver
        self._track = maps[0] if trains_a_specialist(config, driver) else None
        self.solo = self._solo_in(driver)

    def _solo_in(self, driver: Driver) -> Policy:
        """Its specialist for the run's track, or else its general network."""
        policy = driver.policy_on(self._track) if self._track else driver.policy
        return solo_of(policy) if isinstance(policy, NetworkPolicy) else policy

    def starting_policy(self, fresh: TrainedPolicy) -> Policy:
        """In the shape of this untrained one. It gains the inputs of any terms that are observed after its own."""
        config, driver, solo = self._config, self._driver, self.solo
        if config.racecraft and isinstance(solo, NetworkPolicy) and isinstance(fresh, NetworkPolicy):
            return self._starting_racecraft(fresh, solo)
        if not isinstance(solo, TrainedPolicy):
            return solo
        own_terms = solo_interface_of(driver).observation
        extends_it = config.racing and config.interface.observation[: len(own_terms)] == own_terms
        solo = widened(solo, fresh.shapes) if extends_it else solo
        return with_quantiles(with_critic_like(solo, fresh), fresh.quantiles)

    def _starting_racecraft(self, fresh: NetworkPolicy, solo: NetworkPolicy) -> Policy:
        driver = self._driver
        if solo.shapes.frame != fresh.shapes.solo_frame:
            return solo  # which the learner refuses
        if isinstance(driver.policy, NetworkPolicy) and driver.interface == self._config.interface:
            return with_quantiles(with_solo(driver.policy, solo), fresh.quantiles)
        critic = critic_for_racecraft(with_quantiles(solo, fresh.quantiles), fresh.shapes)
        return with_solo(replace(fresh, weights=fresh.weights | critic), solo)

    def is_within(self, driver: Driver) -> bool:
        """Whether this driver's racecraft rests on the present solo network, which a resumed run may have improved."""
        its = self._solo_in(driver)
        assert isinstance(its, NetworkPolicy) and isinstance(self.solo, NetworkPolicy)
        return all(np.array_equal(ours, its.weights[name]) for name, ours in self.solo.acting_weights().items())

    def handed_on(self, trained: Driver) -> Driver:
        """The run's own driver, with the networks that the run has left alone."""
        old, new = self._driver, trained.policy
        if not (isinstance(old.policy, NetworkPolicy) and isinstance(new, NetworkPolicy)):
            return trained
        if self._config.racecraft:
            return self._with_racecraft(trained, with_solo(new, solo_of(old.policy)))
        if not (keeps_other_networks(self._config, old) and is_like(new, solo_of(old.policy))):
            return trained
        if self._track:
            return self._with_specialist(trained, new, self._track)
        kept = replace(trained, policy=with_solo(old.policy, new), interface=old.interface)
        return (
            replace(kept, specialists=old.specialists, maps=old.maps)
            if kept.goes_anywhere and old.specialists
            else kept
        )

    def _with_racecraft(self, trained: Driver, policy: NetworkPolicy) -> Driver:
        """Where the driver can race depends on its solo network."""
        old = self._driver
        driver = replace(trained, policy=policy, stages=old.stages, specialists=old.specialists)
        if old.goes_anywhere:
            return replace(driver, tracks=old.tracks, maps=old.maps)
        names = {own.name for own in trained.maps}
        maps = (*trained.maps, *(own for own in old.maps if own.name not in names))
        return replace(driver, tracks=tuple(dict.fromkeys([*trained.tracks, *old.tracks])), maps=maps)

    def _with_specialist(self, trained: Driver, specialist: NetworkPolicy, track: TrackMap) -> Driver:
        old = self._driver
        maps = [own for own in old.maps if own.name != track.name] + ([] if is_shipped(track) else [track])
        return replace(
            trained,
            policy=old.policy,
            interface=old.interface,
            stages=old.stages,
            track_limit=max(old.track_limit, round(trained.track_limit - LEEWAY, 3)),
            tracks=tuple(dict.fromkeys([*trained.tracks, *old.tracks])),
            maps=tuple(maps),
            specialists=old.specialists | {track.name: specialist},
        )
