"""A livery looks on the car as it does in a picture viewer."""

import os

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

import racer
from sim_bridge.errors import RacerError
from sim_bridge.torcs.install import find_torcs
from sim_bridge.torcs.livery import load_livery, painted, read_livery

CAR = "car1-trb1"
RED, BLUE, GREY = (255, 0, 0, 255), (0, 0, 255, 255), (128, 128, 128, 255)


def stock_texture():
    return find_torcs().data / "cars" / CAR / f"{CAR}.rgb"


def filled(value, kind):
    return Image.fromarray(np.full((8, 8), value, kind))


def pixels(picture):
    return np.asarray(picture, int)


@pytest.mark.parametrize(
    ("name", "picture", "options", "expected"),
    [
        ("16-bit.png", filled(0x8080, "<u2"), {}, GREY),
        ("16-bit.pgm", filled(0x8080, "<i4"), {}, GREY),
        ("big-endian.tif", filled(0x8080, ">u2"), {}, GREY),
        ("dark.png", filled(200, "<u2"), {}, (1, 1, 1, 255)),
        ("32-bit.tif", filled(2**30, "<i4"), {}, GREY),
        ("float.tif", filled(0.5, "<f4"), {}, GREY),
        ("float-to-255.tif", filled(128, "<f4"), {}, GREY),
        ("not-a-number.tif", filled(np.nan, "<f4"), {}, (0, 0, 0, 255)),
        ("one-bit.png", filled(True, bool), {}, (255, 255, 255, 255)),
        ("palette.gif", Image.new("RGB", (8, 8), "red"), {}, RED),
        ("cmyk.jpg", Image.new("CMYK", (8, 8), (0, 255, 255, 0)), {}, RED),
        ("lab.tif", Image.new("RGB", (8, 8), GREY[:3]).convert("LAB"), {}, GREY),
        ("broken-profile.png", Image.new("RGB", (8, 8), "red"), {"icc_profile": b"nonsense"}, RED),
        *(
            (name, Image.new("RGB", (8, 8), "red"), {"save_all": True, "append_images": [filled(0, "u1")]}, RED)
            for name in ("animated.gif", "animated.png", "pages.tif")
        ),
    ],
)
def test_every_kind_of_picture_keeps_its_colour(tmp_path, name, picture, options, expected):
    picture.save(tmp_path / name, **options)
    assert np.abs(pixels(read_livery(tmp_path / name)) - expected).max() <= 2


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    Image.new("RGBA", (8, 8), (255, 0, 0, 200)).save(tmp_path / "paint.png", icc_profile=swapped)
    assert np.abs(pixels(read_livery(tmp_path / "paint.png")) - (0, 0, 255, 200)).max() <= 2


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.tif"])
def test_a_photo_is_turned_as_its_camera_says(tmp_path, name):
    lying, exif = Image.new("RGB", (64, 32), "blue"), Image.Exif()
    lying.paste("red", (0, 0, 32, 32))
    exif[ExifTags.Base.Orientation] = 6  # its left is the top
    lying.save(tmp_path / name, exif=exif)
    corners = pixels(read_livery(tmp_path / name))[[0, 0, -1, -1], [0, -1, 0, -1]]
    assert np.abs(corners - [RED, RED, BLUE, BLUE]).max() < 9


@pytest.mark.parametrize(
    ("name", "picture", "options"),
    [
        ("alpha.png", Image.new("RGBA", (8, 8), (255, 0, 255, 0)), {}),
        ("grey-alpha.png", Image.new("LA", (8, 8), (9, 0)), {}),
        ("palette.gif", Image.new("P", (8, 8), 0), {"transparency": 0}),
        ("keyed.png", Image.new("RGB", (8, 8), "red"), {"transparency": (255, 0, 0)}),
        ("keyed-16-bit.png", filled(999, "<u2"), {"transparency": 999}),
    ],
)
def test_the_cars_own_paint_shows_through_what_is_transparent(tmp_path, name, picture, options):
    picture.save(tmp_path / name, **options)
    with Image.open(stock_texture()) as stock:
        np.testing.assert_array_equal(pixels(painted(stock_texture(), load_livery(tmp_path / name))), pixels(stock))


def test_an_edited_copy_of_the_cars_texture_keeps_its_colours_and_its_windows(tmp_path):
    with Image.open(stock_texture()) as stock:
        (edited := ImageOps.invert(stock.convert("RGB"))).putalpha(stock.getchannel("A"))
    edited.save(tmp_path / "paint.png")
    np.testing.assert_array_equal(pixels(painted(stock_texture(), load_livery(tmp_path / "paint.png"))), pixels(edited))


@pytest.mark.slow
def test_a_car_in_a_transparent_livery_is_filmed_as_it_is_without_one(tmp_path):
    def first_frame(livery):
        film = {"video": tmp_path / "film.gif", "size": "160x120", "fps": 1, "overlay": False, "to": 1}
        racer.watch("scripted", track="e-track-5", laps=1, livery=livery, **film)
        with Image.open(tmp_path / "film.gif") as frames:
            return pixels(frames.convert("RGB"))

    Image.new("RGBA", (8, 8), (255, 0, 255, 0)).save(tmp_path / "paint.png")
    assert (np.abs(first_frame(tmp_path / "paint.png") - first_frame(None)) > 60).sum() < 20


def test_what_is_no_picture_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    filled(0, "u1").save(tmp_path / "program.eps")
    Image.effect_noise((99, 99), 50).save(cut := tmp_path / "cut.png")
    cut.write_bytes(cut.read_bytes()[:-999])
    for name, cause in {"pipe.png": "pipe", "program.eps": "Save it as a PNG", "cut.png": "truncated"}.items():
        with pytest.raises(RacerError, match=cause):
            read_livery(tmp_path / name)
