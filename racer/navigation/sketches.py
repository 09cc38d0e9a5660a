"""Turns measured bends into maps."""

import numpy as np

from sim_bridge.arrays import Array
from sim_bridge.road.track_map import MAP_COLUMNS, TrackMap

SKETCH_NAME = "sketch"
SPACING = 2.0  # metres between the samples of a whole lap
WIDTHS = (2.0, 100.0)  # metres, between which any road lies


def centre_line(curvatures: Array, spacing: float) -> tuple[Array, Array]:
    """The points, as complex numbers, and the headings at both ends of each piece."""
    turns = curvatures * spacing
    headings = np.concatenate([[0], np.cumsum(turns)])
    return np.concatenate([[0], np.cumsum(spacing * np.exp(1j * (headings[:-1] + turns / 2)))]), headings


def sketch_of(curvatures: Array, spacing: float, width: float) -> TrackMap:
    """As TrackMap.sketch would give it."""
    points, headings = centre_line(curvatures, spacing)
    samples = np.zeros((len(curvatures), len(MAP_COLUMNS)), np.float32)
    measured = [MAP_COLUMNS.index(name) for name in ("x", "y", "heading")]
    samples[:, measured] = np.stack([points.real, points.imag, headings], 1)[:-1]
    samples[:, MAP_COLUMNS.index("width")] = width
    return TrackMap(SKETCH_NAME, len(curvatures) * spacing, samples)


def _closed(curvatures: Array, spacing: float) -> Array:
    """The least change of curvature that brings the lap back to its start, facing the same way. A bend at one point
    swings the lap's end about that point, so the change is a plane over the map."""
    for _ in range(3):  # Newton's method
        points, headings = centre_line(curvatures, spacing)
        swings = 1j * (points[-1] - points[:-1])
        effects = spacing * np.array([swings.real, swings.imag, np.ones(len(swings))])
        gaps = [points[-1].real, points[-1].imag, np.remainder(headings[-1] + np.pi, 2 * np.pi) - np.pi]
        curvatures = curvatures - np.linalg.lstsq(effects @ effects.T, gaps, rcond=None)[0] @ effects
    return curvatures


def lap_sketch(places: Array, curvatures: Array, length: float, width: float) -> TrackMap:
    """From the curvatures at these distances from the line, which span one lap."""
    middles, spacing = np.linspace(0, length, int(length / SPACING), endpoint=False, retstep=True)
    resampled = np.interp(middles + spacing / 2, places, curvatures, period=length)
    return sketch_of(_closed(resampled, float(spacing)), float(spacing), width)


def is_lap_sketch(track: TrackMap) -> bool:
    """Whether `lap_sketch` could have made it: one width, even steps along its own headings, and back to its start."""
    samples = track.samples
    if not track.has_columns or not np.isfinite(samples).all():
        return False
    if not (len(samples) > 2 and abs(len(samples) - track.length / SPACING) <= 1):
        return False
    spacing, width = track.length / len(samples), float(track.column("width")[0])
    headings = track.at("heading", spacing * np.arange(len(samples) + 1))
    remade = sketch_of(np.diff(headings) / spacing, spacing, width).samples[:, : samples.shape[1]]
    gap = np.hypot(track.column("x")[-1], track.column("y")[-1])
    return bool(WIDTHS[0] < width < WIDTHS[1] and np.allclose(samples, remade, atol=0.05) and gap < track.length / 20)
