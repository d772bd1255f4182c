"""Image sizes, from headers alone."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from anchor_core.geometry import Array

IMAGE_SUFFIXES = frozenset("avif bmp dng heic heif jp2 jpeg jpg mpo pfm pgm png ppm tif tiff webp".split())
EXIF_ORIENTATION, QUARTER_TURNS = 0x0112, (5, 6, 7, 8)


def is_image(name: str) -> bool:
    return name.rpartition(".")[2].lower() in IMAGE_SUFFIXES


def image_sizes_px(paths: Sequence[str]) -> Array:
    """(2, n), as shown after EXIF rotation. Zeros where an image is missing or unreadable."""
    from PIL import Image  # slow to import, and stretching needs no sizes

    sizes = np.zeros((2, len(paths)))
    # Nothing is decoded, so Pillow's guard against huge images would only turn away aerial ones.
    pixel_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about damaged EXIF
            for number, path in enumerate(paths):
                try:
                    with Image.open(path) as image:
                        turned = (
                            "exif" in image.info and image.getexif().get(EXIF_ORIENTATION) in QUARTER_TURNS
                        )
                        sizes[:, number] = image.size[:: -1 if turned else 1]
                except (OSError, ValueError, SyntaxError):
                    continue
    finally:
        Image.MAX_IMAGE_PIXELS = pixel_limit
    return sizes
