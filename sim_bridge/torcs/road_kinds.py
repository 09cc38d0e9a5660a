"""The kinds of generated track. A pair of numbers is a range, from which each track draws its own."""

from dataclasses import dataclass

Span = tuple[float, float]
HILLS = ((1500, 0.07), (600, 0.06), (270, 0.06), (120, 0.05))  # metres from top to top, and the steepest slope
BUMPS = (*HILLS, (60, 0.035))


@dataclass(frozen=True)
class RoadKind:
    width: Span = (9.5, 16)  # metres
    friction: Span = (0.93, 1.3)  # a draw above 1.2, the most of any stock road, becomes that
    roughness: float = 0.0  # metres, of the road's own waves
    hills: tuple[Span, ...] = HILLS
    kerb_height: Span = (0.01, 0.07)
    most_room: float = 12.0  # metres from the verge to the wall; most tracks have far less
    banking: Span = (-0.08, 0.14)  # the steepest; a draw below 0 gives none
    twisting_run: float = 500.0  # the fewest metres over which the banking would change by a radian
    closing_run: float = 8.0  # the fewest metres over which a wall comes a metre nearer
    jumps: float = 0.0  # the share of the segments on which the road steps up or down


# By the first word of a track's name.
ROAD_KINDS = {
    "generated": RoadKind(),
    "narrow": RoadKind(width=(6, 9.5), most_room=6),
    "bumpy": RoadKind(width=(9, 14), hills=BUMPS, kerb_height=(0.04, 0.14), banking=(0, 0.2)),
    "walled": RoadKind(width=(9, 15), most_room=1.5),
    "gravel": RoadKind(width=(9, 16), friction=(0.75, 0.95), roughness=0.025, hills=BUMPS, most_room=6),
    "twisted": RoadKind(
        width=(9, 13), most_room=6, banking=(0.06, 0.25), twisting_run=200, closing_run=2.5, jumps=0.06
    ),
}
