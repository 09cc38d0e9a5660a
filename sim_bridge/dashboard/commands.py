"""The LCDs' command sets, and the bytes that turn one screen into the next."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from sim_bridge.dashboard.pages import BAR_GLYPHS, COLUMNS, Screen

CommandSetName = Literal["matrix-orbital", "serlcd"]
BLANK: Screen = (" " * COLUMNS, " " * COLUMNS)


@dataclass(frozen=True)
class CommandSet:
    clear: bytes
    prepare: bytes
    move: Callable[[int, int], bytes]  # row and column, from 0
    define: Callable[[int], bytes]  # a glyph's slot; its eight rows follow
    show: Callable[[int], bytes]

    def set_up(self) -> list[bytes]:
        """Some of these write to the device's EEPROM, so they are sent once per connection."""
        bars = [
            self.define(slot) + bytes([0b11111 << (4 - slot) & 0b11111] * 7 + [0]) for slot in range(len(BAR_GLYPHS))
        ]
        return [command for command in (self.prepare, *bars, self.clear) if command]

    def changes(self, shown: Screen, wanted: Screen) -> bytes:
        data = b""
        for row, (old, new) in enumerate(zip(shown, wanted, strict=True)):
            for changed, run in groupby(
                range(COLUMNS), [was != now for was, now in zip(old, new, strict=True)].__getitem__
            ):
                if changed:
                    columns = list(run)
                    data += self.move(row, columns[0]) + b"".join(self._cell(new[column]) for column in columns)
        return data

    def _cell(self, letter: str) -> bytes:
        return self.show(BAR_GLYPHS.index(letter)) if letter in BAR_GLYPHS else letter.encode("ascii")


COMMAND_SETS: dict[CommandSetName, CommandSet] = {
    "matrix-orbital": CommandSet(
        clear=b"\xfe\x58",
        prepare=b"\xfe\x52",  # autoscroll off
        move=lambda row, column: bytes([0xFE, 0x47, column + 1, row + 1]),
        define=lambda slot: bytes([0xFE, 0x4E, slot]),
        show=lambda slot: bytes([slot]),
    ),
    "serlcd": CommandSet(
        clear=b"\xfe\x01",
        prepare=b"",
        move=lambda row, column: bytes([0xFE, 0x80 + 0x40 * row + column]),
        define=lambda slot: bytes([0x7C, 0x1B + slot]),
        show=lambda slot: bytes([0x7C, 0x23 + slot]),
    ),
}
