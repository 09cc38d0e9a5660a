"""How far to each side a car may go before TORCS voids its lap."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap

HALF_WIDTH, HALF_LENGTH = 1.0, 2.3  # metres, of a typical car
CORNER_CUT = 1.3  # metres inside a corner's edge that the car's centre may go: 0.7 car widths
OPEN_GROUND = 8.0  # metres beside the road; more makes no difference
FUNNEL = 0.15  # metres sideways per metre along, by which a sudden narrowing is announced


def _funnelled(room: Array, spacing: float) -> Array:
    reach = int(OPEN_GROUND / FUNNEL / spacing)
    widening = FUNNEL * spacing * np.maximum(np.abs(np.arange(-reach, reach + 1)) - 1, 0)
    shifted = sliding_window_view(room.take(np.arange(-reach, len(room) + reach), mode="wrap"), len(room))
    return (shifted + widening[:, None]).min(0)


def side_limits(track: TrackMap) -> Array:
    """Per sample, the metres from the centre line that the car's centre may go: to the left and the right before
    it touches a wall, then to the left and the right before it cuts a corner."""
    spacing, half_road = track.length / len(track.samples), track.column("width") / 2
    walls = [np.minimum(track.column(name) - HALF_WIDTH, OPEN_GROUND) for name in ("wall_left", "wall_right")]
    corners = [np.where(track.column("guarded_side") == side, CORNER_CUT, OPEN_GROUND) for side in (1, -1)]
    return np.stack([_funnelled(half_road + room, spacing) for room in (*walls, *corners)], 1)
