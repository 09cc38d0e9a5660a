"""Maps as bytes, without loss. An exported driver carries them in this form."""

import io
import json
import zlib
from collections.abc import Sequence

import numpy as np

from sim_bridge.road.track_map import MAP_COLUMNS, TrackMap

BITS = np.dtype("<i4")  # of a sample's float32


def pack_maps(maps: Sequence[TrackMap]) -> bytes:
    """A line of JSON, then the samples."""
    index = [(track.name, track.length, len(track.samples)) for track in maps]
    bits = np.concatenate([track.samples for track in maps]).astype("<f4").view(BITS)
    # A column changes slowly, so the high bytes of its steps are mostly zero, and pack well side by side.
    steps = np.diff(bits, axis=0, prepend=BITS.type(0)).astype(BITS, order="C")
    planes = steps.view(np.uint8).T.tobytes()
    return json.dumps(index).encode() + b"\n" + zlib.compress(planes, 9)


def unpack_maps(packed: bytes) -> list[TrackMap]:
    stream = io.BytesIO(packed)
    names, lengths, sizes = zip(*json.loads(stream.readline()), strict=True)
    planes = np.frombuffer(zlib.decompress(stream.read()), np.uint8).reshape(len(MAP_COLUMNS) * BITS.itemsize, -1)
    samples = planes.T.copy().view(BITS).cumsum(0, BITS).view("<f4")
    return list(map(TrackMap, names, lengths, np.split(samples, np.cumsum(sizes)[:-1])))
