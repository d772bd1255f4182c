"""Image sizes, from headers alone."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from anchor_core import Array

IMAGE_SUFFIXES = frozenset("avif bmp dng heic heif jp2 jpeg jpg mpo pfm pgm png ppm tif tiff webp".split())
EXIF_ORIENTATION, QUARTER_TURNS = 0x0112, (5, 6, 7, 8)


def is_image(name: str) -> bool:
    return name.rpartition(".")[2].lower() in IMAGE_SUFFIXES


def image_sizes_px(paths: Sequence[str]) -> Array:
    """(2, n), as shown after EXIF rotation. Zeros where an image is missing or unreadable."""
    from PIL import Image  # slow to import, and stretching needs no sizes

    sizes = np.zeros((2, len(paths)))
    with any_image_size():
        for number, path in enumerate(paths):
            with suppress(OSError, ValueError, SyntaxError), Image.open(path) as image:
                has_exif = "exif" in image.info and image.format != "WEBP"  # OpenCV leaves WebP as stored
                turned = has_exif and image.getexif().get(EXIF_ORIENTATION) in QUARTER_TURNS
                sizes[:, number] = image.size[:: -1 if turned else 1]
    return sizes


@contextmanager
def any_image_size() -> Iterator[None]:
    """Nothing is decoded, so Pillow's guard against huge images would only turn away aerial ones.

    The guard and the warning filters belong to the whole process, so threads that come here
    either take turns, or all run inside one more of these.
    """
    from PIL import Image

    pixel_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about damaged EXIF
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = pixel_limit
