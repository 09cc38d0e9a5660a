"""A file that never was one of ours is told apart from one of ours that is damaged."""

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from racer.storage import Foreign, load_tree, save_tree
from sim_bridge import RacerError

FOREIGN = {
    "laps.csv": lambda file: file.write_text("steer,accel\n0.0,1.0\n"),
    "wide.csv": lambda file: file.write_text("steer,accel\n0.0,1.0\n", "utf-16"),
    "empty.csv": lambda file: file.touch(),
    "notes.rec": lambda file: file.write_text('"torcs-racer" is its name'),
    "laps.npz": lambda file: np.savez(file, steer=np.zeros(9)),
    "laps.npy": lambda file: np.save(file, np.zeros(9)),
    "laps.bin": lambda file: np.zeros(99).tofile(file),
    "lap.png": lambda file: Image.new("RGB", (4, 4)).save(file),
    "bare.safetensors": lambda file: save_file({"weights": np.zeros(9)}, file),
    "model.safetensors": lambda file: save_file({"weights": np.zeros(9)}, file, {"format": "pt"}),
}
DAMAGE = {
    "cut off": lambda content: content[:-9],
    "cut in its index": lambda content: content[:15],
    "its length": lambda content: b"\xff" + content[1:],
    "its first words": lambda content: content[:8] + bytes(30) + content[38:],
    "our mark": lambda content: content.replace(b"torcs-racer", b"torcs-rbcer"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_sound_foreign_file_is_not_called_damaged(tmp_path, name):
    FOREIGN[name](tmp_path / name)
    with pytest.raises(Foreign, match=r"is not a torcs-racer driver\.$"):
        load_tree(tmp_path / name, "driver")


@pytest.mark.parametrize("damage", DAMAGE)
def test_ours_is_known_through_its_damage_whatever_its_name(tmp_path, damage):
    save_tree(file := tmp_path / "lap", "recording", {"states": np.ones(99)})
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    with pytest.raises(RacerError, match="damaged"):
        load_tree(file, "recording")


@pytest.mark.parametrize("content", [b"", bytes(999)])
def test_ours_is_known_by_its_name_when_nothing_is_left(tmp_path, content):
    (file := tmp_path / "driver.safetensors").write_bytes(content)
    with pytest.raises(RacerError, match="damaged"):
        load_tree(file, "driver")
