"""A user's picture as a car's paint."""

from pathlib import Path

from PIL import Image, UnidentifiedImageError

from sim_bridge.errors import RacerError

TEXTURE_SIZE = 1024  # pixels each way; TORCS needs a power of two


def read_livery(file: Path) -> Image.Image:
    try:
        with Image.open(file) as picture:
            return picture.convert("RGBA").resize((TEXTURE_SIZE, TEXTURE_SIZE))
    except (UnidentifiedImageError, Image.DecompressionBombError):
        raise RacerError(f"The livery {file} is no picture, or a huge one. Save it as a PNG.") from None
    except (OSError, ValueError) as error:
        raise RacerError(f"Cannot read the livery {file}: {getattr(error, 'strerror', '') or error}.") from None
