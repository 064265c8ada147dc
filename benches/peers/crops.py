"""Random crops and tiles whose origin is known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import fresh
from PIL import Image, ImageEnhance

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Kind:
    name: str
    side: int
    quality: int
    scales: tuple[float, float] = (1, 1)
    turned: bool = False
    brightness: float = 1
    any_angle: bool = False


KINDS = [
    Kind("32 px, JPEG 75", 32, 75),
    Kind("64 px, JPEG 75", 64, 75),
    Kind("64 px, 10% brighter, JPEG 85", 64, 85, brightness=1.1),
    Kind("64 px, scaled 0.66-1.5, JPEG 85", 64, 85, (0.66, 1.5)),
    Kind("128 px, scaled 0.5-2, mirrored or turned, JPEG 85", 128, 85, (0.5, 2), turned=True),
    Kind("128 px, scaled 0.5-2, at any angle, JPEG 85", 128, 85, (0.5, 2), any_angle=True),
]


@dataclass(frozen=True)
class Crop:
    path: Path
    source: str
    box: Box

    def is_at(self, source: str, box: Box) -> bool:
        """Whether an answer names the right photo, with an IoU of 0.8 or more."""
        (x, y, w, h), (u, v, p, q) = self.box, box
        shared = max(0, min(x + w, u + p) - max(x, u)) * max(0, min(y + h, v + q) - max(y, v))
        return Path(source).name == self.source and shared >= 0.8 * (w * h + p * q - shared)


def make_crops(sources: list[Path], kind: Kind, count: int, name: str = "crops") -> list[Crop]:
    folder, random, crops = fresh(name), np.random.default_rng(kind.side + kind.quality), []
    folder.mkdir()
    for number in range(count):
        source = sources[random.integers(len(sources))]
        photo = Image.open(source).convert("RGB")
        angle = random.uniform(0, 2 * np.pi) if kind.any_angle else 0
        # The side of the box around the crop.
        outer = round(kind.side * (abs(np.cos(angle)) + abs(np.sin(angle))))
        x, y = (int(random.integers(length - outer + 1)) for length in photo.size)
        crop = photo.crop((x, y, x + outer, y + outer))
        if kind.any_angle:
            crop = crop.rotate(np.degrees(angle), Image.Resampling.BICUBIC)
            margin = (outer - kind.side) // 2
            crop = crop.crop((margin, margin, margin + kind.side, margin + kind.side))
        side = round(kind.side * float(np.exp(random.uniform(*np.log(kind.scales)))))
        crop = crop.resize((side, side), Image.Resampling.BICUBIC)
        if kind.turned:
            crop = crop.transpose(Image.Transpose(int(random.integers(7))))
        path = folder / f"{number:04}.jpg"
        ImageEnhance.Brightness(crop).enhance(kind.brightness).save(path, quality=kind.quality)
        crops.append(Crop(path, source.name, (x, y, outer, outer)))
    return crops


def make_tiles(sources: list[Path], mode: str = "RGB") -> tuple[Path, Path]:
    """Two folders with a 256 px tile of each photo. The two overlap by 10% or more."""
    first, second, random = fresh("tiles-a"), fresh("tiles-b"), np.random.default_rng(1)
    first.mkdir()
    second.mkdir()
    for source in sources:
        photo = Image.open(source).convert(mode)
        while True:
            # One tile starts at the edge, so that small overlaps are as common as large ones.
            step = [int(random.integers(min(length - 256, 230) + 1)) for length in photo.size]
            if (256 - step[0]) * (256 - step[1]) >= 0.1 * 256 * 256:
                break
        photo.crop((0, 0, 256, 256)).save(first / f"{source.stem}.png", compress_level=1)
        tile = photo.crop((step[0], step[1], step[0] + 256, step[1] + 256))
        tile.save(second / f"{source.stem}.jpg", quality=90)
    return first, second
