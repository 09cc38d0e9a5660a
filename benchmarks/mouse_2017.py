"""The championship robot's best valid laps of five, in seconds: the yardstick on road tracks.

Tim Foden's mouse_2017, from mraafat89/irl-torcs at b45f075, on Debian's TORCS 1.3.7.
docs/results.md has the conditions.
"""

MOUSE_LAPS = {
    "aalborg": 67.456,
    "alpine-1": 120.666,
    "alpine-2": 93.308,
    "brondehach": 74.358,
    "corkscrew": 74.902,
    "e-track-1": 64.880,
    "e-track-2": 109.512,
    "e-track-3": 80.552,
    "e-track-4": 99.190,
    "e-track-6": 81.048,
    "eroad": 59.152,
    "forza": 84.852,
    "g-track-1": 38.226,
    "g-track-2": 48.706,
    "g-track-3": 57.204,
    "ole-road-1": 105.572,
    "ruudskogen": 59.292,
    "street-1": 73.138,
    "wheel-1": 80.456,
    "wheel-2": 105.164,
}
# With its own driving parameters searched for the one track.
TUNED_LAPS = {
    "e-track-3": 78.542,
    "g-track-2": 47.552,
    "g-track-3": 56.596,
    "ruudskogen": 58.232,
    "street-1": 71.170,
    "wheel-2": 103.148,
}
