"""Well-known anchor sets."""

import numpy as np

from anchor_core.anchors.levels import Level
from anchor_core.anchors.ssd import SsdSizes

YOLOV2_CELLS = (0.57273, 0.677385, 1.87446, 2.06253, 3.33843, 5.47434, 7.88282, 3.52778, 9.77052, 9.16828)


def _original_faster_rcnn() -> Level:
    """It rounds each ratio's 16 px box before scaling, which later generators do not."""
    widths = np.round(16 / np.sqrt([0.5, 1, 2]))
    shapes = zip(widths.tolist(), np.round(widths * [0.5, 1, 2]).tolist())
    return Level(16, tuple((w * scale, h * scale) for w, h in shapes for scale in (8, 16, 32)))


PRESETS: dict[str, tuple[Level, ...]] = {
    "yolov2": (Level(32, tuple((32 * w, 32 * h) for w, h in zip(YOLOV2_CELLS[::2], YOLOV2_CELLS[1::2]))),),
    "yolov3": (
        Level(8, ((10, 13), (16, 30), (33, 23))),
        Level(16, ((30, 61), (62, 45), (59, 119))),
        Level(32, ((116, 90), (156, 198), (373, 326))),
    ),
    "ssd300": SsdSizes(
        strides_px=(8, 16, 32, 64, 100, 300),
        min_sizes_px=(21, 45, 99, 153, 207, 261),
        max_sizes_px=(45, 99, 153, 207, 261, 315),
        ratios=((2,), (2, 3), (2, 3), (2, 3), (2,), (2,)),
    ).levels,
    "faster-rcnn": (_original_faster_rcnn(),),
}
