"""Filling a hole: each piece comes from the region whose known pixels are most like its surroundings.

python examples/fill_hole.py OUT.png
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import patchdex
from PIL import Image

PHOTOS = Path(__file__).parent / "photos"
PIECE = 8
MARGIN = 8

cat = patchdex.read_photo(PHOTOS / "chelsea.png")
known = np.ones(cat.shape[:2], bool)
known[24:72, 192:248] = False
holed = cat * known[:, :, None]

filled = holed.copy()
side = PIECE + 2 * MARGIN
pieces = [(x, y) for y in range(24, 72, PIECE) for x in range(192, 248, PIECE)]
with tempfile.TemporaryDirectory() as folder:
    around = {"left": holed[:, :192], "right": holed[:, 248:], "below": holed[72:]}
    regions = patchdex.Collection.build(folder, around, stride=1, pixels=True)
    # From the rim inwards, so that each piece has some known pixels around it.
    for x, y in sorted(pieces, key=lambda at: -max(abs(at[0] - 216), abs(at[1] - 44))):
        hit = regions.similar(filled, (x - MARGIN, y - MARGIN, side, side), mask=known, k=1)
        source = around[hit["path"][0]][hit["y"][0] + MARGIN :, hit["x"][0] + MARGIN :]
        filled[y : y + PIECE, x : x + PIECE] = source[:PIECE, :PIECE]
        known[y : y + PIECE, x : x + PIECE] = True

print(f"the hole's mean error: {np.abs(filled - cat.astype(int))[24:72, 192:248].mean():.1f}")
Image.fromarray(np.hstack([holed[:160, 100:340], filled[:160, 100:340]])).save(sys.argv[1])
