"""A binary-code search index for image patches."""

import os

# candle's own threads would spin on the cores that training needs. It reads this on first use.
os.environ.setdefault("CANDLE_NUM_THREADS", "1")

from patchdex._pictures import read_photo
from patchdex.audit import overlap, split
from patchdex.collection import Collection
from patchdex.hamming import HammingIndex
from patchdex.model import Model
from patchdex.results import Field, Overlap, Pixels, Results

__all__ = [
    "Collection",
    "Field",
    "HammingIndex",
    "Model",
    "Overlap",
    "Pixels",
    "Results",
    "overlap",
    "read_photo",
    "split",
]
