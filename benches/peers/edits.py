"""Random edits of photos, and pasted regions, whose truth is known."""

import io
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import fresh
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Photo = Image.Image
Random = np.random.Generator
# An edit gets the photo, another to paste it into, and the random choices.
Edit = Callable[[Photo, Photo, Random], Photo]


def between(random: Random, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def part(photo: Photo, random: Random, least: float = 0.55, most: float = 0.9) -> Photo:
    """A crop that keeps between these shares of each side."""
    width, height = (round(side * random.uniform(least, most)) for side in photo.size)
    x, y = (int(random.integers(room + 1)) for room in (photo.width - width, photo.height - height))
    return photo.crop((x, y, x + width, y + height))


def resized(photo: Photo, across: float, down: float | None = None) -> Photo:
    size = round(photo.width * across), round(photo.height * (down or across))
    return photo.resize(size, Image.Resampling.BICUBIC)


def turned(photo: Photo, random: Random) -> Photo:
    return photo.rotate(random.uniform(0, 360), Image.Resampling.BICUBIC)


def warped(photo: Photo, corners: Any) -> Photo:
    """The photo with its corners moved to these points, on black."""
    own = np.array([(0, 0), (photo.width, 0), photo.size, (0, photo.height)], np.float32)
    corners = (corners - corners.min(0)).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(own, corners)
    size = [int(side) for side in corners.max(0)]
    return Image.fromarray(cv2.warpPerspective(np.asarray(photo), matrix, size))


def in_perspective(photo: Photo, random: Random) -> Photo:
    own = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return warped(photo, (own + random.uniform(-0.15, 0.15, (4, 2))) * photo.size)


def off_axis(photo: Photo, random: Random, least: float, most: float) -> Photo:
    """The photo as a flat scene, seen from this many degrees off its axis and 1.5 widths away."""
    tilt, direction = np.radians(random.uniform(least, most)), random.uniform(0, 2 * np.pi)
    rotation: Any = cv2.Rodrigues(tilt * np.array([np.cos(direction), np.sin(direction), 0]))[0]
    own = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * [*photo.size, 0] / 2
    distance = 1.5 * max(photo.size)
    seen = own @ rotation.T + [0, 0, distance]
    return warped(photo, seen[:, :2] / seen[:, 2:] * distance)


def toned(photo: Photo, random: Random) -> Photo:
    """Another hue, another gamma, or grey."""
    choice = random.integers(3)
    if choice == 0:
        hue, *rest = photo.convert("HSV").split()
        shift = int(random.integers(40, 216))
        return Image.merge("HSV", [hue.point(lambda v: (v + shift) % 256), *rest]).convert("RGB")
    gamma = random.choice([0.5, 0.6, 1.7, 2.0])
    if choice == 1:
        return photo.point(lambda value: round(255 * (value / 255) ** gamma))
    return photo.convert("L").convert("RGB")


def words(random: Random, count: int) -> str:
    letters = list("ABCDEFGHIKLMNOPRSTUVWY")
    return " ".join("".join(random.choice(letters, random.integers(2, 7))) for _ in range(count))


def captioned(photo: Photo, random: Random) -> Photo:
    """Large captions at the top and the bottom, over the photo and a border around it."""
    border = int(random.integers(10, 40))
    framed = ImageOps.expand(photo, border, tuple(int(v) for v in random.integers(256, size=3)))
    font, draw = ImageFont.load_default(framed.height // 7), ImageDraw.Draw(framed)
    for share in (0.14, 0.86):
        at = framed.width / 2, framed.height * share
        draw.text(at, words(random, 3), "white", font, "mm", stroke_width=2, stroke_fill="black")
    return framed


def pasted(photo: Photo, other: Photo, random: Random) -> Photo:
    small, other = resized(photo, random.uniform(0.35, 0.55)), other.copy()
    small = small.crop((0, 0, min(small.width, other.width), min(small.height, other.height)))
    room = other.width - small.width, other.height - small.height
    other.paste(small, (int(random.integers(room[0] + 1)), int(random.integers(room[1] + 1))))
    return other


def several(photo: Photo, random: Random) -> Photo:
    photo = resized(turned(part(photo, random), random), between(random, 0.6, 1.5))
    return toned(ImageOps.mirror(photo), random).filter(ImageFilter.GaussianBlur(0.8))


def blurred(photo: Photo, random: Random, least: float, most: float) -> Photo:
    return photo.filter(ImageFilter.GaussianBlur(random.uniform(least, most)))


def darkened(photo: Photo, random: Random) -> Photo:
    dark = np.asarray(ImageEnhance.Brightness(photo).enhance(random.uniform(0.12, 0.3)))
    return Image.fromarray((dark + random.normal(0, 1, dark.shape)).clip(0, 255).astype(np.uint8))


def magick(options: str) -> Edit:
    """An edit by ImageMagick, of a crop."""

    def edit(photo: Photo, _: Photo, random: Random) -> Photo:
        part(photo, random, 0.75, 1).save(file := io.BytesIO(), "PPM")
        command = ["convert", "-seed", "0", "ppm:-", *options.split(), "-depth", "8", "ppm:-"]
        done = subprocess.run(command, input=file.getvalue(), capture_output=True, check=True)
        return Image.open(io.BytesIO(done.stdout)).convert("RGB")

    return edit


TEN_EDITS: dict[str, Edit] = {
    "Any angle": lambda p, _, r: turned(part(p, r), r),
    "Shrunk to 0.25-0.45": lambda p, _, r: resized(part(p, r), r.uniform(0.25, 0.45)),
    "Enlarged 2.2-4 times": lambda p, _, r: resized(part(p, r, 0.3, 0.6), r.uniform(2.2, 4)),
    "Another aspect": lambda p, _, r: resized(part(p, r), *r.permutation([1, r.uniform(0.6, 0.8)])),
    "Blurred by 1.5-3 px": lambda p, _, r: blurred(part(p, r), r, 1.5, 3),
    "Perspective": lambda p, _, r: in_perspective(part(p, r), r),
    "Hue, gamma or grey": lambda p, _, r: toned(part(p, r), r),
    "Captions over a border": lambda p, _, r: captioned(part(p, r), r),
    "Pasted small into another": lambda p, other, r: pasted(part(p, r), other, r),
    "Several at once": lambda p, _, r: several(p, r),
}
VIEWS: dict[str, Edit] = {
    "20-40° off axis": lambda p, _, r: part(off_axis(p, r, 20, 40), r, 0.7, 0.9),
    "Much darker": lambda p, _, r: darkened(part(p, r), r),
    "Blurred by 3-6 px": lambda p, _, r: blurred(part(p, r, 0.8, 0.95), r, 3, 6),
}
# Other people's edits. The verifier's coarse look was added after the paint and barrel edits were seen.
MAGICK_EDITS: dict[str, Edit] = {
    f"`{options}`": magick(options)
    for options in (
        "-sepia-tone 80% -vignette 0x20",
        "-equalize -unsharp 0x3+2",
        "-motion-blur 0x6+30",
        "-attenuate 1.5 +noise Gaussian",
        "-colors 8",
        "-paint 3",
        "-shear 20x10",
        "-distort Barrel 0,0.08,0",
        "-polaroid 12",
    )
}


def make_edits(
    name: str, sources: list[Path], others: list[Path], edits: dict[str, Edit], each: int
) -> Path:
    """A folder with `each` of every edit, as JPEG 50 to 90. A file's name is the edit's number, its
    own, and its source's stem, between double dashes."""
    (folder := fresh(name)).mkdir()
    for kind, edit in enumerate(edits.values()):
        random = np.random.default_rng(kind)
        for number in range(each):
            source = sources[(kind * each + number) % len(sources)]
            photo, other = (
                Image.open(p).convert("RGB") for p in (source, others[number % len(others)])
            )
            path = folder / f"{kind}--{number}--{source.stem}.jpg"
            edit(photo, other, random).save(path, quality=int(random.integers(50, 91)))
    return folder


def forged(photo: Photo, random: Random) -> tuple[Photo, Any]:
    """The photo with an irregular region pasted elsewhere, at any angle and 0.5 to 2 times its size,
    and the middles of the two. The smaller of them is 60 to 80 px across."""
    scale = between(random, 0.5, 2)
    radius = random.uniform(30, 40) / min(scale, 1)
    radii = np.array([[radius], [radius * scale]])
    while True:
        middles = random.uniform(radii, np.array(photo.size) - radii)
        if np.linalg.norm(middles[0] - middles[1]) > 1.2 * radii.sum():
            break
    angles = np.arange(10) * np.pi / 5
    shape = np.c_[np.cos(angles), np.sin(angles)] * radii[1] * random.uniform(0.8, 1.2, (10, 1))
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).polygon((shape + middles[1]).ravel().tolist(), 255)
    matrix: Any = cv2.getRotationMatrix2D(middles[0].tolist(), random.uniform(0, 360), scale)
    matrix[:, 2] += middles[1] - middles[0]
    soft = photo.filter(ImageFilter.GaussianBlur(0.5 * max(1 / scale - 1, 0)))
    moved = cv2.warpAffine(np.asarray(soft), matrix, photo.size, flags=cv2.INTER_CUBIC)
    mask = mask.filter(ImageFilter.GaussianBlur(1))
    return Image.composite(Image.fromarray(moved), photo, mask), middles
