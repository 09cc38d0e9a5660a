"""Where a client program may be sending its greeting, when none arrives on the port that it was given."""

import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sim_bridge.errors import RacerError
from sim_bridge.torcs.server import LOOPBACK

SCR_PORT, VTORCS_PORT = 3001, 3101  # which nearly all clients have built in
PORT_LINE = re.compile(r"^.*(?:port|sendto|connect|client\(|localhost|127\.0\.0\.1).*$", re.IGNORECASE | re.MULTILINE)
PORT_NUMBER = re.compile(r"(?<![\w.])\d{4,5}(?![\w.])")
UNPRIVILEGED_PORTS = range(1024, 65536)
LONGEST_SCRIPT = 1 << 20  # bytes that are searched
MOST_GUESSES = 16


def bind_shared() -> socket.socket:
    """SCR's own port, beside other sockets that were bound in this way."""
    line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    line.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        line.bind((LOOPBACK, SCR_PORT))
    except OSError:
        line.close()
        raise RacerError(f"Another program holds UDP port {SCR_PORT}, such as a TORCS or another race.") from None
    return line


def udp_sockets(ancestor: int) -> list[Any]:
    """Those of a process's descendants. A socket shows once it is bound or connected, or has sent something."""
    found = []
    with suppress(psutil.Error):
        for process in psutil.Process(ancestor).children(recursive=True):
            with suppress(psutil.Error):
                found += process.net_connections("udp")
    return found


def is_older(port: int, pid: int) -> bool:
    """Whether this UDP port belongs to a program that was running before that process: one that is none of its own."""
    with suppress(psutil.Error):
        owners = {line.pid for line in psutil.net_connections("udp") if line.pid and line.laddr[1:] == (port,)}
        start = psutil.Process(pid).create_time()
        return any(psutil.Process(owner).create_time() < start for owner in owners)
    return False


def _ports_written(words: list[str]) -> Iterator[int]:
    for word in words[1:]:
        text = word
        with suppress(OSError):
            if Path(word).is_file():
                with Path(word).open("rb") as script:
                    text = " ".join(PORT_LINE.findall(script.read(LONGEST_SCRIPT).decode("latin-1")))
        yield from map(int, PORT_NUMBER.findall(text))


def likely_ports(words: list[str], sockets: list[Any]) -> list[int]:
    """The usual ones, those that its sockets are connected to, and those that its command or its script mentions."""
    ports = [SCR_PORT, VTORCS_PORT, *(line.raddr.port for line in sockets if line.raddr), *_ports_written(words)]
    return [port for port in dict.fromkeys(ports) if port in UNPRIVILEGED_PORTS][:MOST_GUESSES]
