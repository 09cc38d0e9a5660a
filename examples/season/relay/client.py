"""A team that hands in a whole SCR program. It keeps to the left. Without an argument it uses SCR's own port."""

import re
import socket
import sys

ANGLES = range(-90, 91, 10)
LANE = 0.35  # half widths of the road

line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
line.connect(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 3001))
line.send(f"SCR(init {' '.join(map(str, ANGLES))})".encode())
while not (text := line.recv(4096).decode()).startswith("***shutdown"):
    if text.startswith("***"):
        continue
    state = {name: [float(word) for word in words.split()] for name, words in re.findall(r"\((\w+) ([^)]*)\)", text)}
    speed, wanted_speed = state["speedX"][0], 12 * max(state["track"][9], 10) ** 0.5 + 25
    steer = 2.5 * state["angle"][0] - 0.4 * (state["trackPos"][0] - LANE)
    accel, brake = max(0, wanted_speed - speed) / 30, max(0, speed - wanted_speed) / 50
    line.send(f"(accel {accel})(brake {brake})(gear {1 + max(speed, 0) // 60})(steer {steer})".encode())
