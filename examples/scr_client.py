"""An SCR program that knows nothing of torcs-racer.

racer evaluate 'client:python examples/scr_client.py {port}'
"""

import re
import socket
import sys

ANGLES = range(-90, 91, 10)

line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
line.connect(("127.0.0.1", int(sys.argv[1])))
line.send(f"SCR(init {' '.join(map(str, ANGLES))})".encode())
while not (text := line.recv(4096).decode()).startswith("***shutdown"):
    if text.startswith("***"):
        continue
    state = {name: [float(word) for word in words.split()] for name, words in re.findall(r"\((\w+) ([^)]*)\)", text)}
    speed, wanted_speed = state["speedX"][0], 12 * max(state["track"][9], 10) ** 0.5 + 20
    steer = 2.5 * state["angle"][0] - 0.4 * state["trackPos"][0]
    accel, brake = max(0, wanted_speed - speed) / 30, max(0, speed - wanted_speed) / 50
    line.send(f"(accel {accel})(brake {brake})(gear {1 + max(speed, 0) // 60})(steer {steer})".encode())
