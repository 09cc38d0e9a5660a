"""What a team's program prints in one race. However much that is, only its beginning and its end are kept."""

HEAD, TAIL = 8 << 10, 24 << 10  # bytes


class TeamLog:
    def __init__(self) -> None:
        self.size = 0  # of all that was written
        self._head = self._tail = b""

    def write(self, data: bytes) -> None:
        room = HEAD - len(self._head)
        self._head, self._tail = self._head + data[:room], (self._tail + data[room:])[-TAIL:]
        self.size += len(data)

    def text(self) -> str:
        left_out = self.size - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} bytes are left out]\n".encode() if left_out else b""
        text = (self._head + gap + self._tail).decode(errors="replace").replace("\r\n", "\n")
        return "".join(letter if letter.isprintable() or letter in "\n\t" else ascii(letter)[1:-1] for letter in text)
