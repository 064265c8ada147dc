"""Finding crops and overlaps, against OpenCV's keypoint matchers and template matching."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import faiss
import numpy as np
from common import CORES, DATA, fresh, patchdex, photos, rows, table, timed, use_cores
from crops import KINDS, Box, Crop, Kind, make_crops, make_tiles
from folders import distractors, tiles

CROPS = 200
SOURCES, STRANGERS = photos(DATA / "bsds/base"), photos(DATA / "bsds/query")


class Keypoints:
    """Nearest descriptors vote for photos, and RANSAC fits a similarity in the best few."""

    def __init__(self, detector: Any, binary: bool) -> None:
        self.detector = detector
        found = [self.detect(cv2.imread(str(path), 0)) for path in SOURCES]
        self.places = np.concatenate([places for places, _ in found])
        self.photos = np.concatenate(
            [[number] * len(places) for number, (places, _) in enumerate(found)]
        ).astype(int)
        descriptors = np.concatenate([d for _, d in found if d is not None])
        make = faiss.index_binary_factory if binary else faiss.index_factory
        self.index = make(*((256, "BIVF256") if binary else (128, "IVF256,Flat")))
        self.index.train(descriptors[::20])
        self.index.add(descriptors)
        self.index.nprobe = 8

    def detect(self, grey: Any) -> tuple[Any, Any]:
        points, descriptors = self.detector.detectAndCompute(grey, None)
        return np.array([point.pt for point in points], np.float32).reshape(-1, 2), descriptors

    def fits(self, grey: Any) -> Iterator[tuple[int, str, Box]]:
        places, descriptors = self.detect(grey)
        if len(places) < 2:
            return
        nearest = self.index.search(descriptors, 2)[1]
        asked, hits = np.repeat(np.arange(len(places)), 2), nearest.ravel()
        for photo in np.argsort(-np.bincount(self.photos[hits]))[:5]:
            mine = self.photos[hits] == photo
            if mine.sum() >= 2:
                fit, inliers = cv2.estimateAffinePartial2D(
                    places[asked[mine]], self.places[hits[mine]]
                )
                if fit is not None:
                    corners = (
                        np.array([[x, y, 1] for x in (0, grey.shape[1]) for y in (0, len(grey))])
                        @ fit.T
                    )
                    yield (
                        int(inliers.sum()),
                        SOURCES[photo].name,
                        (*corners.min(0), *np.ptp(corners, axis=0)),
                    )

    def finds(self, crop: Crop) -> bool:
        """Its best fit counts, however weak: unlike patchdex, it never has to say no."""
        grey: Any = cv2.imread(str(crop.path), 0)
        best = max([*self.fits(grey), *self.fits(grey[:, ::-1].copy())], default=None)
        return best is not None and crop.is_at(*best[1:])


def located(index: Path, crops: list[Crop]) -> tuple[float, float]:
    """The shares of crops whose best place is right, and that have any."""
    best: dict[str, dict[str, str]] = {}
    for row in rows(patchdex("locate", index, crops[0].path.parent)):
        if row["status"] == "match":
            best.setdefault(row["query"], row)
    pairs = [(crop, best[str(crop.path)]) for crop in crops if str(crop.path) in best]
    right = sum(
        c.is_at(r["path"], (int(r["x"]), int(r["y"]), int(r["width"]), int(r["height"])))
        for c, r in pairs
    )
    return right / len(crops), len(pairs) / len(crops)


def accuracy(index: Path, peers: list[Keypoints]) -> Iterator[list[object]]:
    patchdex("index", DATA / "bsds/base", distractors(), "-o", crowded := fresh("crowded"))
    shutil.copytree(DATA / "bsds/base", gone := fresh("gone"))
    patchdex("index", gone, "-o", without_files := fresh("without-files"))
    fresh("gone")
    for kind in KINDS:
        crops = make_crops(SOURCES, kind, CROPS)
        shares = [
            located(index, crops)[0],
            located(crowded, crops)[0],
            located(without_files, crops)[0],
            *(np.mean([p.finds(c) for c in crops]) for p in peers),
        ]
        shares.append(located(index, make_crops(STRANGERS, kind, CROPS // 2))[1])
        yield [kind.name, *(f"{share:.1%}" for share in shares)]


def overlaps() -> Iterator[list[object]]:
    for name, sources, mode in (
        ("Colour", SOURCES[:100], "RGB"),
        ("Colour", SOURCES + STRANGERS, "RGB"),
        ("Grey", SOURCES + STRANGERS, "L"),
    ):
        folders = make_tiles(sources, mode)
        seconds, text = timed(lambda: patchdex("overlap", *folders), 1)
        true = sum(Path(row["path_a"]).stem == Path(row["path_b"]).stem for row in rows(text))
        yield [
            name,
            2 * len(sources),
            f"{true / len(sources):.1%}",
            len(rows(text)) - true,
            1e3 * seconds / len(sources),
        ]


def speed(index: Path) -> Iterator[list[object]]:
    use_cores(1)
    cv2.setNumThreads(1)
    sift = cv2.SIFT.create()
    extracting = timed(
        lambda: [sift.detectAndCompute(cv2.imread(str(p), 0), None) and None for p in SOURCES], 1
    )[0]
    indexing = timed(lambda: patchdex("index", DATA / "bsds/base", "-o", fresh("again")))[0]
    yield [
        "`index`, against extracting SIFT",
        indexing,
        extracting,
        f"{extracting / indexing:.1f}×",
    ]
    pictures: list[Any] = [cv2.imread(str(path)) for path in SOURCES]
    patchdex("index", DATA / "bsds/base", tiles(29_700), "-o", many := fresh("many"))
    cases = {
        128: [
            ("unscaled", SOURCES, Kind("", 128, 85), index),
            ("scaled and turned", SOURCES, KINDS[-1], index),
            ("not indexed", STRANGERS, KINDS[-1], index),
        ],
        256: [
            ("found", SOURCES, Kind("", 256, 85), index),
            ("not indexed", STRANGERS, Kind("", 256, 85), index),
            ("found among 30,000", SOURCES, Kind("", 256, 85), many),
            ("not among 30,000", STRANGERS, Kind("", 256, 85), many),
        ],
    }
    for side, kinds in cases.items():
        template = pictures[0][:side, :side].copy()
        matching = timed(
            lambda: [cv2.matchTemplate(p, template, cv2.TM_SQDIFF).min() for p in pictures], 2
        )[0]
        for name, sources, kind, among in kinds:
            crops = make_crops(sources, kind, 40)
            total = timed(lambda: [patchdex("locate", among, crop.path) for crop in crops], 2)[0]
            locating = total / len(crops)
            yield [
                f"`locate`, {side} px, {name}",
                locating,
                matching,
                f"{matching / locating:.1f}×",
            ]


cv2.setNumThreads(len(CORES))
patchdex("index", DATA / "bsds/base", "-o", INDEX := fresh("index"))
PEERS = [
    Keypoints(cv2.SIFT.create(contrastThreshold=0.02), binary=False),
    Keypoints(cv2.ORB.create(2000, edgeThreshold=8, patchSize=15, fastThreshold=10), binary=True),
]
table(
    "Crops found",
    ["Crop", "patchdex", "Among 3,000 photos", "Files gone", "SIFT", "ORB", "Strangers matched"],
    accuracy(INDEX, PEERS),
)
table(
    "Overlapping tiles", ["Tiles", "Photos", "Found", "Other pairs", "ms a photo of B"], overlaps()
)
table("Speed, one thread, whole process", ["", "patchdex, s", "OpenCV, s", "Ratio"], speed(INDEX))
