"""The sketch that an exported driver keeps from one stage of a championship to the next."""

import numpy as np
import pytest
from helpers import DATA

from racer.outputs.export.standalone_maps import read_map, write_map
from sim_bridge.road.track_map import MAP_COLUMNS

FIRST_FORMAT = DATA / "recognition/sketch-1.map.npz"


def test_a_map_that_the_first_release_saved_opens_and_is_saved_alike(tmp_path):
    (old,) = read_map(FIRST_FORMAT)
    write_map(tmp_path / "new.map.npz", old)
    (new,) = read_map(tmp_path / "new.map.npz")
    assert (old.length, old.column("width")[0]) == pytest.approx((160.37, 11.8))
    assert new.length == old.length and (new.samples == old.samples).all()


def test_a_map_of_the_second_version_opens_and_a_later_one_is_refused(tmp_path, capsys):
    (saved,) = read_map(DATA / "recognition/sketch-2.map.npz")
    assert (saved.length, saved.column("width")[0], saved.samples.shape[1]) == pytest.approx((160, 11, 19))
    np.savez(file := tmp_path / "later.map.npz", length=saved.length, samples=saved.samples, version=3)
    assert read_map(file) == [] and "a later release" in capsys.readouterr().err


def test_no_damage_to_the_file_stops_the_entry_or_gives_another_map(tmp_path, capsys):
    whole, (true,), file = FIRST_FORMAT.read_bytes(), read_map(FIRST_FORMAT), tmp_path / "secret.map.npz"
    headers = [*range(420), *range(len(whole) - 160, len(whole))]
    flipped = [whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :] for at in headers for bits in (1, 0x48)]
    zeroed = [whole[:at] + bytes(64) + whole[at + 64 :] for at in range(0, len(whole), 64)]
    refused = 0
    for content in [*flipped, *zeroed, *(whole[:at] for at in range(0, len(whole), 500)), bytes(len(whole))]:
        file.write_bytes(content)
        if found := read_map(file):
            assert found[0].length == true.length and np.array_equal(found[0].samples, true.samples)
        else:
            refused += 1
            assert "secret.map.npz" in capsys.readouterr().err
    assert refused > 800


def with_column(samples, name, values):
    samples = samples.copy()
    samples[:, MAP_COLUMNS.index(name)] = values
    return samples


@pytest.mark.parametrize(
    "spoil",
    [
        lambda length, samples: (length, 0 * samples),
        lambda length, samples: (length, samples[:40]),
        lambda length, samples: (length, samples[:, :5]),
        lambda length, samples: (length, samples[0]),
        lambda length, samples: (length, with_column(samples, "width", 0)),
        lambda length, samples: (length, with_column(samples, "heading", 0)),
        lambda length, samples: (length, with_column(samples, "friction", 9)),
        lambda length, samples: (length, with_column(samples, "z", np.nan)),
        lambda length, samples: (np.inf, samples),
        lambda length, samples: (0, samples),
        lambda length, samples: ("long", samples),
        lambda length, samples: (length, np.array([print], object)),
    ],
)
def test_a_sound_file_that_holds_no_road_is_refused(spoil, tmp_path, capsys):
    (true,) = read_map(FIRST_FORMAT)
    length, samples = spoil(true.length, true.samples)
    np.savez(file := tmp_path / "secret.map.npz", length=length, samples=samples)
    assert read_map(file) == [] and "mapped again" in capsys.readouterr().err
