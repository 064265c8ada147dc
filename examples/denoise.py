"""Denoising: each patch becomes the mean of its nearest clean patches.

python examples/denoise.py OUT.png
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import patchdex
from PIL import Image

PHOTOS = Path(__file__).parent / "photos"

cat = patchdex.read_photo(PHOTOS / "chelsea.png")
clean = cat[:, :220]
noisy = np.clip(clean + np.random.default_rng(0).normal(0, 25, clean.shape), 0, 255).astype(
    np.uint8
)

with tempfile.TemporaryDirectory() as folder:
    # The other half of the photo, and an unrelated one, give the clean patches.
    examples = [cat[:, 220:], patchdex.read_photo(PHOTOS / "coffee.png")]
    patches = patchdex.Collection.build(folder, examples, stride=1, pixels=True)
    denoised = patches.rebuild(noisy, stride=1, k=8)

for name, image in (("noisy", noisy), ("denoised", denoised)):
    print(f"{name}: {10 * np.log10(255**2 / np.mean((image - clean.astype(float)) ** 2)):.1f} dB")
Image.fromarray(np.hstack([clean, noisy, denoised])).save(sys.argv[1])
