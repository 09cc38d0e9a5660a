"""What a film shows on top of TORCS's picture: names, the clock, the tower, instruments, the map and the result."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from racer.outputs.timing import Timing
from racer.records.standings import gap_text, laps_text
from sim_bridge.arrays import Array
from sim_bridge.road.track_map import TrackMap
from sim_bridge.torcs.frames import Frame

PANEL, WHITE, GREY, OURS = (12, 14, 20, 185), "#ffffff", "#b4bac4", "#ffd21f"
THROTTLE, BRAKE, TROUGH = "#35d05a", "#f0403a", (255, 255, 255, 50)
READABLE_LINE = 11  # pixels
LEAST_WIDTH, LEAST_HEIGHT = 14, 9  # lines that the parts need
MOST_ROWS = 10
NEAREST_TAG = 2.5  # metres from the camera, which may sit in the car
TAG_REACH = 60.0  # metres from the followed car; further away, a name would show through hills and walls
CAPTION_SECONDS = 2.0  # before and after its moment
Box = tuple[float, float, float, float]  # left, top, right, bottom


class Label(NamedTuple):
    name: str
    colour: str


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's has most alphabets."""
    from matplotlib import get_data_path

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans-Bold.ttf", size)


def _printable(text: str) -> str:
    return "".join(own if own.isprintable() else " " for own in text[:80])


def _overlap(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


class _Canvas:
    """Measures are in lines of text, from the top left corner."""

    def __init__(self, pixels: Array) -> None:
        self.picture = Image.fromarray(pixels)
        self.draw = ImageDraw.Draw(self.picture, "RGBA")
        width, height = self.picture.size
        self.line = min(max(READABLE_LINE, min(height / 24, width / 32)), width / LEAST_WIDTH, height / LEAST_HEIGHT)
        self.width, self.height = self.picture.width / self.line, self.picture.height / self.line

    def fill(self, box: Box, colour: Any = PANEL) -> None:
        self.draw.rectangle([round(edge * self.line) for edge in box], colour)

    def text(
        self, x: float, y: float, text: str, colour: str = WHITE, side: str = "l", size: float = 0.7, room: float = 99
    ) -> None:
        """`y` is the middle of the line, and `side` is l, m or r."""
        font, text = _font(max(1, round(size * self.line))), _printable(text)
        while len(text) > 1 and font.getlength(text) > room * self.line:
            text = text[:-2] + "…"
        self.draw.text((x * self.line, y * self.line), text, colour, font, f"{side}m")

    def text_width(self, text: str, size: float = 0.7) -> float:
        return _font(max(1, round(size * self.line))).getlength(_printable(text)) / self.line

    def arrow(self, x: float, y: float, colour: str) -> None:
        """It points down at that place."""
        corners = ((x, y), (x - 0.45, y - 0.65), (x + 0.45, y - 0.65))
        self.draw.polygon([(across * self.line, down * self.line) for across, down in corners], colour, "black")

    def dot(self, x: float, y: float, radius: float, colour: str) -> None:
        self.draw.ellipse(
            [edge * self.line for edge in (x - radius, y - radius, x + radius, y + radius)], colour, "black"
        )


def _shown(count: int, own: int, most: int) -> list[int]:
    """The first rows, with our own in the last place if it is not among them."""
    return [*range(min(count, most) - 1), max(own, min(count, most) - 1)]


class Overlay:
    def __init__(
        self,
        track: TrackMap,
        title: str,
        labels: Sequence[Label],  # by seat
        followed: int,
        laps: int,
        captions: Sequence[tuple[float, str]] = (),  # with their times
    ) -> None:
        self._names = [label.name.removeprefix("robot:") for label in labels]
        self._colours = [label.colour for label in labels]
        self._captions = captions
        self._title, self._followed, self._laps, self._timing = title, followed, laps, Timing(track.length)
        points = np.stack([track.column("x"), -track.column("y")], 1)
        self._corner, self._extent = points.min(0), np.ptp(points, axis=0)
        self._outline = points[:: max(1, len(points) // 300)]

    def _tags(self, canvas: _Canvas, frame: Frame) -> None:
        """The names over the cars nearby, and an arrow over the followed one. The nearer of two names is shown."""
        cars, own = frame.cars, frame.cars[self._followed]
        distances = np.hypot(cars["x"] - own["x"], cars["y"] - own["y"])
        in_view = (cars["depth"] > NEAREST_TAG) & (abs(cars["picture_x"] - 0.5) < 0.5) & (distances < TAG_REACH)
        taken: list[Box] = []
        for seat in sorted(np.flatnonzero(in_view).tolist(), key=lambda seat: distances[seat]):
            x, y = cars["picture_x"][seat] * canvas.width, cars["picture_y"][seat] * canvas.height
            if is_own := seat == self._followed:
                canvas.arrow(x, y, OURS)
            bottom, half = y - 0.75 * is_own, min(3.5, canvas.text_width(self._names[seat], 0.6) / 2) + 0.25
            box = (x - half, bottom - 0.95, x + half, bottom)
            if len(cars) > 1 and not any(_overlap(box, other) for other in taken):
                taken.append((*box[:3], y))
                canvas.fill(box)
                canvas.fill((box[0], bottom - 0.12, box[2], bottom), self._colours[seat])
                canvas.text(x, bottom - 0.52, self._names[seat], OURS if is_own else WHITE, "m", 0.6, room=7)

    def _caption(self, canvas: _Canvas, frame: Frame) -> None:
        now = float(frame.followed["time"])
        time, text = min(self._captions, key=lambda caption: abs(caption[0] - now), default=(np.inf, ""))
        if abs(time - now) < CAPTION_SECONDS:
            middle, room = canvas.width / 2, canvas.width - 1.8
            half = min(room, canvas.text_width(text)) / 2 + 0.4
            between_the_panels = half < middle - 8
            y = canvas.height - (1.1 if between_the_panels else 4.8)
            canvas.fill((middle - half, y - 0.6, middle + half, y + 0.6))
            canvas.text(middle, y, text, side="m", room=room)

    def _clock(self, canvas: _Canvas, frame: Frame) -> None:
        car, right = frame.cars[self._followed], canvas.width - 0.5
        last_lap = float(car["last_lap_time"])
        canvas.fill((right - 6.2, 0.5, right, 3.9 if last_lap and not car["finished"] else 3.0))
        lap = min(max(1, int(car["lap"])), self._laps)
        canvas.text(right - 0.4, 1.1, f"Lap {lap} / {self._laps}", GREY, "r")
        running = f"{last_lap:.3f}" if car["finished"] else f"{max(0, frame.followed['lap_time']):.1f}"
        canvas.text(right - 0.4, 2.2, running, side="r", size=1.1)
        if last_lap and not car["finished"]:
            canvas.text(right - 0.4, 3.3, f"Last {last_lap:.3f}", GREY, "r")

    def _tower(self, canvas: _Canvas, frame: Frame) -> None:
        lines, right = self._timing.lines(frame), min(10.5, canvas.width - 7.2)
        own = [line.seat for line in lines].index(self._followed)
        rows = _shown(len(lines), own, max(1, min(MOST_ROWS, int(canvas.height) - 7)))
        canvas.fill((0.5, 0.5, right, 0.8 + len(rows)))
        for row, position in enumerate(rows):
            (seat, gap), y, colour = lines[position], 1.15 + row, OURS if position == own else WHITE
            gap = gap if len(lines) > 1 and right > 9 else ""
            canvas.text(1.7, y, str(position + 1), colour, "r")
            canvas.fill((1.9, y - 0.35, 2.1, y + 0.35), self._colours[seat])
            canvas.text(2.35, y, self._names[seat], colour, room=right - (5.6 if gap else 2.6))
            canvas.text(right - 0.3, y, gap, GREY, "r")

    def _instruments(self, canvas: _Canvas, frame: Frame) -> None:
        car, right, bottom = frame.followed, canvas.width - 0.5, canvas.height - 0.5
        left, gear = right - 7.2, int(car["gear"])
        canvas.fill((left, bottom - 3.4, right, bottom))
        canvas.text(left + 3.5, bottom - 2.4, f"{abs(car['speed']):.0f}", side="r", size=1.4)
        canvas.text(left + 3.7, bottom - 2.15, "km/h", GREY, size=0.6)
        canvas.text(right - 0.8, bottom - 2.4, {-1: "R", 0: "N"}.get(gear, str(gear)), OURS, "m", size=1.4)
        for top, share, colour in ((bottom - 1.3, car["accel"], THROTTLE), (bottom - 0.7, car["brake"], BRAKE)):
            canvas.fill((left + 0.4, top, right - 0.4, top + 0.35), TROUGH)
            if share > 0.01:
                canvas.fill((left + 0.4, top, left + 0.4 + 6.4 * min(float(share), 1), top + 0.35), colour)

    def _map(self, canvas: _Canvas, frame: Frame) -> None:
        scale = (np.array([min(6, canvas.width / 4), min(4.5, canvas.height / 4)]) / self._extent).min()
        width, height = scale * self._extent
        origin = np.array([1.0, canvas.height - 1 - height])
        canvas.fill((0.5, origin[1] - 0.5, 1.5 + width, canvas.height - 0.5))
        outline = ((self._outline - self._corner) * scale + origin) * canvas.line
        canvas.draw.line([*map(tuple, outline), tuple(outline[0])], GREY, max(1, round(canvas.line / 9)), "curve")
        dots = (np.stack([frame.cars["x"], -frame.cars["y"]], 1) - self._corner) * scale + origin
        for (x, y), colour in zip(dots, self._colours, strict=True):
            canvas.dot(x, y, 0.2, colour)
        x, y = dots[self._followed]
        canvas.dot(x, y, 0.36, OURS)
        canvas.dot(x, y, 0.2, self._colours[self._followed])

    def skip(self, frame: Frame) -> None:
        """For one that is not shown, which the later gaps still depend on."""
        self._timing.lines(frame)

    def on(self, frame: Frame) -> Array:
        canvas = _Canvas(frame.pixels)
        for part in (self._tags, self._clock, self._tower, self._instruments, self._map, self._caption):
            part(canvas, frame)
        return np.asarray(canvas.picture)

    def result_rows(self, standings: Sequence[dict[str, Any]]) -> list[tuple[int, str, str]]:
        """The seat, the time or gap with its penalty, and the best lap, in the order of the result."""
        order = sorted(range(len(standings)), key=lambda seat: standings[seat]["position"])
        rows = []
        for seat in order:
            row = standings[seat]
            gap = gap_text(row, len(standings[order[0]]["laps"])) or f"{row['time'] or 0:.3f}"
            best = f"{row['best_lap']:.3f}" if row["best_lap"] else "none valid"
            rows.append((seat, gap if row["outcome"] == "finished" else row["outcome"], best))
        return rows

    def result(self, last: Frame, standings: Sequence[dict[str, Any]]) -> Array:
        canvas, rows = _Canvas(last.pixels), self.result_rows(standings)
        own = [seat for seat, *_ in rows].index(self._followed)
        shown = _shown(len(rows), own, max(1, min(2 * MOST_ROWS, int(canvas.height / 1.1) - 4)))
        half, height = min(11, canvas.width / 2 - 0.3), 3.2 + 1.1 * len(shown)
        left, right, top = canvas.width / 2 - half, canvas.width / 2 + half, (canvas.height - height) / 2
        wide = half > 9
        time_at = right - (5.2 if wide else 0.5)
        canvas.fill((left, top, right, top + height), (*PANEL[:3], 225))
        canvas.text(left + 0.5, top + 1, self._title, size=0.95, room=2 * half - 1)
        canvas.text(time_at, top + 2.2, laps_text(self._laps), GREY, "r", 0.6)
        canvas.text(right - 0.5, top + 2.2, "Best lap" * wide, GREY, "r", 0.6)
        for row, position in enumerate(shown):
            (seat, time, best), y, colour = rows[position], top + 3.2 + 1.1 * row, OURS if position == own else WHITE
            canvas.text(left + 1.5, y, str(position + 1), colour, "r")
            canvas.fill((left + 1.75, y - 0.35, left + 1.95, y + 0.35), self._colours[seat])
            canvas.text(left + 2.2, y, self._names[seat], colour, room=time_at - left - 6.5)
            canvas.text(time_at, y, time, colour, "r")
            canvas.text(right - 0.5, y, best * wide, colour, "r")
        return np.asarray(canvas.picture)
