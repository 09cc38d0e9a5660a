"""A 16x2 LCD that understands the Matrix Orbital and the SerLCD command sets."""

MATRIX_ORBITAL_ARGUMENTS = {0x47: 2, 0x4E: 9, 0x42: 1, 0x50: 1, 0x99: 1, 0x56: 1, 0x57: 1}
BARS = " ▏▎▌▊█"


class Lcd:
    def __init__(self, commands):
        self.serlcd = commands == "serlcd"
        self.cells, self.cursor, self.glyphs = [" "] * 32, 0, {}
        self.received = self.definitions = 0
        self._parser = self._parse()
        next(self._parser)

    def feed(self, data):
        self.received += len(data)
        for byte in data:
            self._parser.send(byte)

    @property
    def rows(self):
        def drawn(cell):
            return BARS[bin(self.glyphs.get(cell, [0])[0]).count("1")] if isinstance(cell, int) else cell

        text = "".join(map(drawn, self.cells))
        return text[:16], text[16:]

    def _put(self, cell):
        self.cells[self.cursor % 32] = cell
        self.cursor += 1

    def _take(self, count):
        data = []
        for _ in range(count):
            data.append((yield))
        return data

    def _define(self, slot, rows):
        self.glyphs[slot] = rows
        self.definitions += 1

    def _parse(self):
        while True:
            byte = yield
            if byte == 0xFE and self.serlcd:
                command = yield
                if command == 0x01:
                    self.cells, self.cursor = [" "] * 32, 0
                elif command & 0x80:
                    self.cursor = (command & 0x3F) + 16 * bool(command & 0x40)
                elif command & 0x40:  # the controller's own way to define a glyph's row
                    yield
            elif byte == 0xFE:
                command = yield
                arguments = yield from self._take(MATRIX_ORBITAL_ARGUMENTS.get(command, 0))
                if command == 0x58:
                    self.cells, self.cursor = [" "] * 32, 0
                elif command == 0x47:
                    self.cursor = arguments[0] - 1 + 16 * (arguments[1] - 1)
                elif command == 0x4E:
                    self._define(arguments[0], arguments[1:])
            elif byte == 0x7C and self.serlcd:
                command = yield
                if 0x1B <= command < 0x23:
                    self._define(command - 0x1B, (yield from self._take(8)))
                elif 0x23 <= command < 0x2B:
                    self._put(command - 0x23)
            else:
                self._put(byte if byte < 8 else chr(byte))
