"""The keys or the joystick that a person drives with: TORCS's own settings for its first player."""

from pathlib import Path
from xml.etree.ElementTree import Element

from sim_bridge.torcs.install import Installation
from sim_bridge.torcs.params import read_params, section, value

PREFERENCES = Path("drivers/human/preferences.xml")
# TORCS's name for each control, and what it does.
CONTROLS = {"throttle": "throttle", "brake": "brake", "left steer": "left", "right steer": "right"}
SHIFTING = {"up shift": "next gear", "down shift": "previous gear"}


def preferences(torcs: Installation) -> Element:
    """Those that the user has set in TORCS's menu, or else its defaults. The file is only ever read."""
    own = Path.home() / ".torcs" / PREFERENCES
    return read_params(own if own.is_file() else torcs.data / PREFERENCES)


def instructions(torcs: Installation) -> list[str]:
    """A line for each control, and how to start and stop."""
    root = preferences(torcs)
    player, usual = section(section(section(root, "Preferences"), "Drivers"), "1"), section(root, "mouse")
    controls = CONTROLS | (SHIFTING if value(player, "transmission", "auto") != "auto" else {})
    keys = {effect: value(player, name, value(usual, name)) for name, effect in controls.items()}
    lines = [f"{key or 'No key'}: {effect}" for effect, key in keys.items()]
    if len(controls) == len(CONTROLS) and value(player, "auto reverse", "yes") == "yes":
        lines.append("To reverse, keep braking.")
    return [*lines, "Press the throttle to start. Esc ends the race."]
