"""The time of `overlap` from files: against extracting SIFT, and as the photos grow in number."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import CORES, DATA, fresh, patchdex, photos, rows, table, timed, use_cores
from folders import decode, small_copies


def against_sift() -> Iterator[list[object]]:
    sift = cv2.SIFT.create()
    for name in ("insects", "mammograms"):
        paths = photos(folder := DATA / "augmented" / name)
        extracting = timed(
            lambda: [sift.detectAndCompute(cv2.imread(str(p), 0), None) and None for p in paths], 1
        )[0]
        comparing = timed(lambda: patchdex("overlap", folder))[0]
        times = (1e3 * seconds / len(paths) for seconds in (comparing, extracting))
        yield [f"600 {name}", *times, f"{extracting / comparing:.1f}×"]


def dead_leaves(path: Path) -> None:
    """A picture of 640 px that is like no other, with the statistics of a photo: overlapping discs
    of all sizes, and grain."""
    random = np.random.default_rng(int(path.stem))
    picture: Any = np.full((640, 640, 3), 128, np.uint8)
    radii = np.sort(np.minimum(5 / np.sqrt(random.uniform(size=2500)), 200))[::-1].astype(int)
    colours = random.integers(20, 200, (2500, 1)) + random.integers(0, 50, (2500, 3))
    middles = random.integers(640, size=(2500, 2))
    for middle, radius, colour in zip(
        middles.tolist(), radii.tolist(), colours.tolist(), strict=True
    ):
        cv2.circle(picture, middle, radius, colour, -1)
    grain = cv2.resize(random.integers(12, size=(213, 213, 3), dtype=np.uint8), (640, 640))
    cv2.imwrite(
        str(path),
        cv2.GaussianBlur(picture, (3, 3), 0) // 20 * 19 + grain,
        [cv2.IMWRITE_JPEG_QUALITY, 80],
    )


def growing() -> Iterator[list[object]]:
    (folder := fresh("leaves")).mkdir()
    made = 0
    for count in (1000, 30_000):
        with ThreadPoolExecutor(len(CORES)) as pool:
            list(pool.map(dead_leaves, (folder / f"{number}.jpg" for number in range(made, count))))
        made = count
        seconds, text = timed(lambda: patchdex("overlap", folder), 1)
        yield [f"{count:,} pictures of 640 px", len(rows(text)), seconds, 1e3 * seconds / count]
    fresh("leaves")


def special() -> Iterator[list[object]]:
    first, second = small_copies(50_000, 10_000)
    seconds, text = timed(lambda: patchdex("overlap", first, second), 1)
    true = sum(Path(row["path_a"]).name == Path(row["path_b"]).name for row in rows(text))
    pairs = f"{true:,} of 1,000 copies, and {len(rows(text)) - true} more"
    yield ["50,000 thumbnails of 32 px with 10,000", pairs, seconds, 1e3 * seconds / 60_000]

    (folder := fresh("equal")).mkdir()
    for number in range(5000):
        shutil.copy(photos(DATA / "bsds/base")[0], folder / f"{number}.jpg")
    seconds, text = timed(lambda: patchdex("overlap", folder), 1)
    yield ["5,000 copies of one file", len(rows(text)), seconds, seconds / 5]
    seconds = timed(lambda: decode(photos(folder)), 1)[0]
    yield ["Pillow decoding those, on one thread", "", seconds, seconds / 5]

    scene: Any = cv2.imread(str(photos(DATA / "kodak")[0]))
    for count in (100, 1000):
        (folder := fresh("frames")).mkdir()
        for number in range(count):
            pan = np.array([[1, 0, -120 * number / count], [0, 1, -30 * number / count]])
            cv2.imwrite(str(folder / f"{number}.jpg"), cv2.warpAffine(scene, pan, (640, 480)))
        seconds, text = timed(lambda: patchdex("overlap", folder), 1)
        pairs = f"{len(rows(text)):,} in {len({row['group'] for row in rows(text)})} group"
        yield [f"{count:,} video frames of one scene", pairs, seconds, 1e3 * seconds / count]


cv2.setNumThreads(1)
use_cores(1)
table(
    "`overlap`, one thread, ms a photo",
    ["", "patchdex", "Extracting SIFT", "Ratio"],
    against_sift(),
)
use_cores(len(CORES))
HEADER = ["", "Pairs", "Seconds", "ms a photo"]
table("`overlap`, all cores", HEADER, special())
table("`overlap` as it grows, all cores", HEADER, growing())
