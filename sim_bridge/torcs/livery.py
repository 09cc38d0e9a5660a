"""A user's picture as a car's paint. It is read as a picture viewer would show it."""

import io
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from sim_bridge.errors import RacerError

Livery = bytes | str  # a picture from `load_livery`, or a plain colour as #rrggbb
TEXTURE_SIZE = (1024, 1024)  # pixels; TORCS needs powers of two
OPAQUE = 255
USUAL_WHITES = (1, 2**8 - 1, 2**16 - 1, 2**31 - 1)  # in pictures of floats and of 32-bit numbers, which do not say


def _white_of(picture: Image.Image, brightest: float) -> int:
    if picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format in ("PNG", "PPM")):
        return 2**16 - 1
    return min(USUAL_WHITES, key=lambda white: abs(math.log(white / max(brightest, 1))))


def _from_deep_grey(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion cuts the values off at 255, and does not scale them."""
    values = np.nan_to_num(np.asarray(picture, float), posinf=0)
    grey = np.clip(values / _white_of(picture, values.max()), 0, 1) * 255
    alpha = np.where(values == picture.info.get("transparency", math.nan), 0, OPAQUE)
    return Image.fromarray(np.dstack([grey, grey, grey, alpha]).round().astype(np.uint8))


def _in_screen_colours(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        return _from_deep_grey(picture)
    plain = picture.convert("RGBA")
    if profile := picture.info.get("icc_profile"):  # as a phone's photo or a printer's CMYK file has
        with suppress(ImageCms.PyCMSError):  # viewers also ignore one that is broken or does not fit
            source, screen = picture if picture.mode == "CMYK" else plain.convert("RGB"), ImageCms.createProfile("sRGB")
            if managed := ImageCms.profileToProfile(source, io.BytesIO(profile), screen, outputMode="RGB"):
                managed.putalpha(plain.getchannel("A"))
                return managed
    return plain


def read_livery(file: Path) -> Image.Image:
    """In RGBA, the right way up. Of an animation it is the first frame."""
    Image.init()
    formats = [name for name in Image.ID if name != "EPS"]  # that is a program, which Pillow would have run
    try:
        if file.exists() and not file.is_file():
            raise RacerError(f"The livery {file} is a folder, pipe or device. Give a picture's file.")
        with Image.open(file, formats=formats) as picture:
            ImageOps.exif_transpose(picture, in_place=True)
            return _in_screen_colours(picture).resize(TEXTURE_SIZE)
    except (UnidentifiedImageError, Image.DecompressionBombError):
        raise RacerError(f"The livery {file} is no picture, or a huge one. Save it as a PNG.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise RacerError(f"Cannot read the livery {file}: {getattr(error, 'strerror', '') or error}.") from None


def load_livery(file: Path) -> bytes:
    """As a PNG picture, which a recording can keep."""
    read_livery(file).save(picture := io.BytesIO(), "PNG")
    return picture.getvalue()


def _unpacked(livery: bytes) -> Image.Image:
    """It may come from a stranger's recording."""
    try:
        with Image.open(io.BytesIO(livery), formats=["PNG"]) as picture:
            return picture.convert("RGBA").resize(TEXTURE_SIZE)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise RacerError("A livery in the recording is no picture. Give that car another with --livery.") from None


def _tinted(texture: Image.Image, colour: str) -> Image.Image:
    """Its usual shade becomes the colour, and what is lighter or darker stays so."""
    grey = texture.convert("L")
    usual = int(np.clip(np.median(np.asarray(grey)), 1, 254))
    tinted = ImageOps.colorize(grey, "black", "white", mid=colour, midpoint=usual)
    tinted.putalpha(texture.getchannel("A"))
    return tinted


def painted(texture: Path, livery: Livery) -> Image.Image:
    """A car's own texture with the livery over it. TORCS draws what is transparent as glass, so the car's own paint
    must show through instead. Its windows stay glass, unless the livery covers them."""
    own = read_livery(texture) if texture.is_file() else Image.new("RGBA", TEXTURE_SIZE, "white")
    if isinstance(livery, str):
        return _tinted(own, livery)
    above, below = np.asarray(_unpacked(livery), float), np.asarray(own, float)
    alpha = np.maximum(above[..., 3:], below[..., 3:])
    cover = above[..., 3:] / np.maximum(alpha, 1)
    colour = cover * above[..., :3] + (1 - cover) * below[..., :3]
    return Image.fromarray(np.dstack([colour, alpha]).round().astype(np.uint8))
