"""Files as released formats wrote them, which every later release must open. Never remake them.

The models are tiny, and were trained on `drawing`s alone. Each JSON file holds what they gave
when they were made; megc.pt was saved without its progress, to keep it small.
A new format adds a folder of its own.
"""

from pathlib import Path

import numpy as np

FORMAT_1 = Path(__file__).with_name("format1")


def drawing(index):
    """A frame and the box of the oval in it, which is striped, as an attack, at odd indices."""
    y, x, channel = np.indices((240, 320, 3))
    left, top, w, h = 90 + index * 7 % 60, 50 + index * 11 % 50, 64 + index % 5 * 4, 88
    ground = 40 + (x + 2 * y + 30 * channel + 13 * index) % 320 // 8
    oval = 140 + 25 * channel + (x * y + index) % 23 - index % 2 * (y // 12 % 2) * 70
    inside = ((2 * (x - left) - w) * h) ** 2 + ((2 * (y - top) - h) * w) ** 2 < (w * h) ** 2
    return np.where(inside, oval, ground).astype(np.uint8), (left, top, w, h)
