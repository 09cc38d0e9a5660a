"""Lets several policies drive one batch of cars, and keeps the memory of recurrent ones."""

import numpy as np

from racer.policies.protocol import Policy, State
from sim_bridge.arrays import Array
from sim_bridge.errors import RacerError, unexpected

Cars = slice | list[int]


class Actor:
    """All its policies have one network's shape, so one array holds every car's state."""

    def __init__(self, cars: int) -> None:
        self._cars = cars
        self.state: State = None

    def act(
        self, policy: Policy, cars: Cars, observations: Array, starts: Array, random: np.random.Generator | None = None
    ) -> Array:
        """The actions of these cars, given the observations and the episode starts of all."""
        own_state = None if self.state is None else self.state[cars]
        try:
            actions, own_state = policy.act(observations[cars], own_state, starts[cars], random)
        except RacerError:
            raise
        except Exception as error:  # in the user's own network
            raise unexpected(error) from error
        if own_state is not None:
            if self.state is None:
                self.state = np.zeros((self._cars, *own_state.shape[1:]), own_state.dtype)
            self.state[cars] = own_state
        return actions
