"""Generated pairs whose kind is known: different exposures of a scene, and edits of one as a whole."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import fresh
from edits import Photo, Random, between, blurred, part, resized, toned, words
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

# A maker gets an image, another that is unrelated, and the random choices. It gives the two of a pair.
PairMaker = Callable[[Photo, Photo, Random], tuple[Photo, Photo]]


def add_noise(image: Photo, random: Random, deviation: float) -> Photo:
    values = np.asarray(image) + random.normal(0, deviation, (image.height, image.width, 3))
    return Image.fromarray(values.clip(0, 255).round().astype(np.uint8))


def make_burst(image: Photo, other: Photo, random: Random) -> tuple[Photo, Photo]:
    """Two frames with their own noise and camera shake, between which a subject moves."""
    side = round(min(image.size) * between(random, 0.06, 0.3))
    subject = ImageOps.fit(part(other, random), (side, side))
    mask = Image.new("L", subject.size)
    ImageDraw.Draw(mask).ellipse((side // 5, 1, side - side // 5, side - 2), 255)
    start = random.uniform(0.15, 0.6, 2) * image.size
    frames = []
    for position in (start, start + side * random.uniform(0.3, 1, 2)):
        frame = image.copy()
        frame.paste(
            subject, tuple(position.astype(int).tolist()), mask.filter(ImageFilter.GaussianBlur(1))
        )
        left, top = random.integers(8, size=2).tolist()
        frame = frame.crop((left, top, image.width - 8 + left, image.height - 8 + top))
        frames.append(add_noise(frame, random, 2))
    return frames[0], frames[1]


def make_captions(image: Photo, _: Photo, random: Random) -> tuple[Photo, Photo]:
    font = ImageFont.load_default(image.height * between(random, 0.04, 0.12))
    position = image.width / 2, image.height * random.choice([0.1, 0.9])
    first, second = image.copy(), image.copy()
    for copy in (first, second):
        draw = ImageDraw.Draw(copy)
        draw.text(
            position, words(random, 2), "white", font, "mm", stroke_width=1, stroke_fill="black"
        )
    return first, second


def keep_original(edit: Callable[[Photo, Random], Photo]) -> PairMaker:
    return lambda image, _, random: (image, edit(image, random))


VARIANTS: dict[str, PairMaker] = {"A burst": make_burst, "Other captions": make_captions}
# The second image of each of these is the worse one.
COPIES: dict[str, PairMaker] = {
    "Recompressed": keep_original(lambda image, _: image),
    "Shrunk to 0.3-0.9": keep_original(lambda p, r: resized(p, r.uniform(0.3, 0.9))),
    "Enlarged 1.3-3 times": keep_original(lambda p, r: resized(p, r.uniform(1.3, 3))),
    "Grey": keep_original(lambda image, _: image.convert("L")),
    "Blurred by 1-3 px": keep_original(lambda p, r: blurred(p, r, 1, 3)),
    "Noise of 5-15 levels": keep_original(lambda p, r: add_noise(p, r, r.uniform(5, 15))),
    "Bordered": keep_original(
        lambda p, r: ImageOps.expand(
            p, int(r.integers(8, 40)), str(r.choice(["white", "black", "teal"]))
        )
    ),
    "Cropped to 0.75-0.9": keep_original(lambda p, r: part(p, r, 0.75, 0.9)),
    "Turned by 3-20°": keep_original(
        lambda p, r: p.rotate(r.uniform(3, 20), Image.Resampling.BICUBIC)
    ),
    "Hue, gamma or grey": keep_original(toned),
    "Brightness 0.6-1.4": keep_original(
        lambda p, r: ImageEnhance.Brightness(p).enhance(r.uniform(0.6, 1.4))
    ),
}


def write_pairs(name: str, make_pair: PairMaker, sources: list[Path]) -> Path:
    """A directory with a pair for each source: `STEM--0.jpg` as JPEG 92, and `STEM--1.jpg` as 50 to 90."""
    (directory := fresh(name)).mkdir()
    random = np.random.default_rng(0)
    for source, other in zip(sources, sources[1:] + sources[:1], strict=True):
        image, unrelated = (Image.open(path).convert("RGB") for path in (source, other))
        first, second = make_pair(image, unrelated, random)
        first.save(directory / f"{source.stem}--0.jpg", quality=92)
        second.save(directory / f"{source.stem}--1.jpg", quality=int(random.integers(50, 91)))
    return directory
