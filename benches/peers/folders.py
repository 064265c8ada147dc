"""Folders of photos of several kinds, made from the data."""

from pathlib import Path

import numpy as np
from common import DATA, fresh, photos
from PIL import Image, ImageDraw, ImageOps


def mosaics(name: str, size: tuple[int, int], count: int) -> Path:
    """Large photos: mosaics of the training photos at their own resolution."""
    (folder := fresh(name)).mkdir()
    sources = photos(DATA / "train")
    for number in range(count):
        photo = Image.new("RGB", size)
        for i, corner in enumerate(
            (x, y) for x in range(0, size[0], 512) for y in range(0, size[1], 512)
        ):
            tile = Image.open(sources[(96 * number + i) % len(sources)])
            photo.paste(tile, corner)
        photo.save(folder / f"{number}.jpg", quality=90)
    return folder


def thumbnails(count: int) -> Path:
    """Photos of 64 px, cut from the data without overlap."""
    (folder := fresh(f"thumbnails-{count}")).mkdir()
    sources = photos(DATA / "bsds/base") + photos(DATA / "train")
    made = 0
    for source in sources:
        photo = Image.open(source).convert("RGB")
        for x in range(0, photo.width - 63, 64):
            for y in range(0, photo.height - 63, 64):
                if made < count:
                    photo.crop((x, y, x + 64, y + 64)).save(folder / f"{made:05}.jpg", quality=90)
                    made += 1
    return folder


def small_copies(first: int, second: int, sources: str = "bsds/*") -> tuple[Path, Path]:
    """Two folders of thumbnails of 32 px, cut from the data without overlap. A tenth of the second's
    are copies of the first's, under the same names: compressed again, mirrored, or moved by 2 px."""
    folders = fresh("small-a"), fresh("small-b")
    for folder in folders:
        folder.mkdir()
    paths = [
        path for folder in [*sorted(DATA.glob(sources)), DATA / "train"] for path in photos(folder)
    ]
    pictures = [Image.open(path).convert("RGB") for path in paths]
    places = [
        (photo, x, y)
        for photo in pictures
        for x in range(0, photo.width - 42, 40)
        for y in range(0, photo.height - 42, 40)
    ]
    order = np.random.default_rng(0).permutation(len(places))
    for number, place in enumerate(order[: first + second - second // 10]):
        photo, x, y = places[place]
        small = photo.crop((x, y, x + 40, y + 40)).resize((32, 32))
        small.save(folders[number >= first] / f"{number}.jpg", quality=95)
        if number < second // 10:
            moved = photo.resize((32, 32), box=(x + 2.5, y + 2.5, x + 42.5, y + 42.5))
            copy = [small, ImageOps.mirror(small), moved][number % 3]
            copy.save(folders[1] / f"{number}.jpg", quality=85)
    return folders


def distractors() -> Path:
    """2,688 more photos: tiles of the training photos, as they are, turned, and at half size."""
    (folder := fresh("distractors")).mkdir()
    for path in photos(DATA / "train"):
        photo = Image.open(path).convert("RGB")
        tiles = [photo.crop((x, y, x + 256, y + 256)) for x in (0, 256) for y in (0, 256)]
        for number, tile in enumerate(
            [*tiles, *(t.rotate(45) for t in tiles), *(t.rotate(20).reduce(2) for t in tiles)]
        ):
            tile.save(folder / f"{path.stem}-{number}.jpg", quality=95)
    return folder


def tiles(count: int) -> Path:
    """Tiles of 256 px of the training photos, at random places, angles and sizes."""
    (folder := fresh("tiles")).mkdir()
    random = np.random.default_rng(0)
    sources = [Image.open(path).convert("RGB") for path in photos(DATA / "train")]
    for number in range(count):
        angle, step = random.uniform(0, 2 * np.pi), random.uniform(0.6, 1.2)
        cos, sin = step * np.cos(angle), step * np.sin(angle)
        x, y = 256 + random.uniform(-1, 1, 2) * (256 - 182 * step)
        matrix = cos, -sin, x - 128 * (cos - sin), sin, cos, y - 128 * (sin + cos)
        source = sources[number % len(sources)]
        tile = source.transform(
            (256, 256), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        )
        tile.save(folder / f"{number:05}.jpg", quality=90)
    return folder


def grey(source: Path) -> Path:
    (folder := fresh(f"grey-{source.name}")).mkdir()
    for path in photos(source):
        Image.open(path).convert("L").save(folder / path.name, quality=90)
    return folder


def screenshots(count: int, seed: int = 0) -> Path:
    """Screens of 1920×1080 with a bar, a column of text and a photo."""
    (folder := fresh(f"screens-{seed}")).mkdir()
    random, sources = np.random.default_rng(seed), photos(DATA / "bsds/base")
    for number in range(count):
        screen = Image.new("RGB", (1920, 1080), "white")
        draw = ImageDraw.Draw(screen)
        draw.rectangle((0, 0, 1920, 60), fill=(40, 44, 52))
        for y in range(90, 1040, 22):
            letters = random.choice(list("eeettaaooiinnsshrdlu    "), random.integers(40, 160))
            draw.text((40, y), "".join(letters), fill=(30, 30, 30), font_size=15)
        screen.paste(Image.open(random.choice(np.array(sources))), (1380, 120))
        screen.save(folder / f"{number:03}.png")
    return folder


def decode(paths: list[Path]) -> None:
    """The floor under any work on photos: Pillow only decoding them."""
    for path in paths:
        with Image.open(path) as photo:
            photo.load()
