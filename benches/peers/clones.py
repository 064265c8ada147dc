"""Finding a region that was pasted within a photo, against SIFT keypoints matched with each other."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import DATA, WORK, patchdex, photos, rows, table, timed, use_cores
from edits import forged
from PIL import Image

SIDE, COUNT = 64, 40
IRREGULAR = "Irregular, 60 px or more, any angle, 0.5-2×"
Point = tuple[float, float]
CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Moved": lambda part: part,
    "Mirrored": lambda part: part.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "Enlarged by a quarter": lambda part: part.resize((80, 80)),
}


def ours(path: Path) -> list[tuple[Point, Point]]:
    """The middles of each pair of regions."""

    def middle(row: dict[str, str], side: str) -> Point:
        x, y, width, height = (int(row[f"{n}_{side}"]) for n in ("x", "y", "width", "height"))
        return x + width / 2, y + height / 2

    return [(middle(row, "a"), middle(row, "b")) for row in rows(patchdex("clones", path))]


def sift(path: Path) -> list[tuple[Point, Point]]:
    """Lowe's ratio test among the photo's keypoints and its mirror image's, then RANSAC."""
    grey: Any = cv2.imread(str(path), 0)
    detector, pairs = cv2.SIFT.create(contrastThreshold=0.02), []
    points, descriptors = detector.detectAndCompute(grey, None)
    for mirrored in (False, True):
        others, theirs = (
            detector.detectAndCompute(grey[:, ::-1].copy(), None)
            if mirrored
            else (points, descriptors)
        )
        if min(len(points), len(others)) < 3:
            continue
        places = np.array(
            [(grey.shape[1] - p.pt[0] if mirrored else p.pt[0], p.pt[1]) for p in others]
        )
        nearest = (
            [m for m in matches if np.abs(places[m.trainIdx] - points[m.queryIdx].pt).max() >= 24]
            for matches in cv2.BFMatcher().knnMatch(descriptors, theirs, 5)
        )
        clear = [m[0] for m in nearest if len(m) > 1 and m[0].distance < 0.6 * m[1].distance]
        if len(clear) < 4:
            continue
        a, b = (
            np.array([points[m.queryIdx].pt for m in clear]),
            np.array([others[m.trainIdx].pt for m in clear]),
        )
        inliers = cv2.estimateAffinePartial2D(a, b)[1].ravel() > 0
        if len(np.unique(b[inliers].round(), axis=0)) >= 4:
            (x, y), (u, v) = a[inliers].mean(0), b[inliers].mean(0)
            pairs.append(((x, y), (grey.shape[1] - u if mirrored else u, v)))
    return pairs


def is_at(pair: tuple[Point, Point], truth: Any) -> bool:
    return any(np.abs(np.array(way) - truth).max() < 0.75 * SIDE for way in (pair, pair[::-1]))


def lines() -> Iterator[list[object]]:
    random, path = np.random.default_rng(0), WORK / "forged.jpg"
    for name, change in CHANGES.items():
        found, seconds = np.zeros(2), np.zeros(2)
        for source in photos(DATA / "bsds/query")[:COUNT]:
            photo = Image.open(source).convert("RGB")
            x, y, u, v = (int(at) for at in random.integers(70, size=4) + [0, 0, 170, 170])
            photo.paste(change(photo.crop((x, y, x + SIDE, y + SIDE))), (u, v))
            photo.save(path, quality=90)
            truth = np.array([(x, y), (u, v)]) + SIDE / 2
            for number, method in enumerate((ours, sift)):
                took, pairs = timed(lambda: method(path), 1)
                seconds[number] += took
                found[number] += any(is_at(pair, truth) for pair in pairs)
        yield [name, *(f"{share:.0%}" for share in found / COUNT), *(seconds / COUNT)]


def irregular() -> Iterator[list[object]]:
    """Every photo of `bsds/query` is forged twice."""
    random, path = np.random.default_rng(0), WORK / "forged.jpg"
    found, seconds = np.zeros(2), np.zeros(2)
    sources = 2 * photos(DATA / "bsds/query")
    for source in sources:
        photo, truth = forged(Image.open(source).convert("RGB"), random)
        photo.save(path, quality=90)
        for number, method in enumerate((ours, sift)):
            took, pairs = timed(lambda: method(path), 1)
            seconds[number] += took
            found[number] += any(is_at(pair, truth) for pair in pairs)
    yield [
        IRREGULAR,
        *(f"{share:.0%}" for share in found / len(sources)),
        *(seconds / len(sources)),
    ]


def clean() -> Iterator[list[object]]:
    sources = photos(DATA / "bsds/base")
    runs = [timed(lambda: sum(bool(method(p)) for p in sources), 1) for method in (ours, sift)]
    flagged = (f"{count / len(sources):.1%}" for _, count in runs)
    yield ["Nothing pasted", *flagged, *(took / len(sources) for took, _ in runs)]


use_cores(1)
cv2.setNumThreads(1)
table(
    "Pasted regions, one thread",
    ["", "patchdex", "SIFT", "patchdex, s", "SIFT, s"],
    chain(lines(), irregular(), clean()),
)
