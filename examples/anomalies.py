"""An anomaly map: how far each patch is from its nearest in a flawless example.

python examples/anomalies.py OUT.png
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import patchdex
from PIL import Image, ImageDraw

PHOTOS = Path(__file__).parent / "photos"

retina = patchdex.read_photo(PHOTOS / "retina.jpg")
flawless = retina[300:700, 500:1100]
flawed = Image.fromarray(retina[750:1050, 600:900])
ImageDraw.Draw(flawed).line([(190, 90), (215, 120)], fill=(200, 120, 110), width=2)

with tempfile.TemporaryDirectory() as folder:
    normal = patchdex.Collection.build(folder, flawless, stride=1, pixels=True)
    distances = normal.field(flawed, stride=1, k=1).rmse

assert distances is not None
y, x, _ = np.unravel_index(distances.argmax(), distances.shape)
print(f"the least usual patch is at {x},{y}")
heat = np.pad(255 * distances / distances.max(), ((2, 2), (2, 2), (0, 0))).astype(np.uint8)
Image.fromarray(np.hstack([np.asarray(flawed), heat.repeat(3, axis=2)])).save(sys.argv[1])
