"""The peers of `overlap`. Each gives the pairs of an indexed photo and an asked one that it finds."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import faiss
import numpy as np
import pdqhash
import torch
from PIL import Image
from transformers import AutoModel

# The number of a photo in each of the two lists, and how sure the finder is.
Scores = dict[tuple[int, int], float]
Finder = Callable[[list[Path], list[Path]], Scores]
HITS = 10


def by_keypoints(detector: Any, binary: bool) -> Finder:
    """Descriptors of a photo and of its mirror image vote for photos through FAISS. The score is the
    number of inliers, at distinct places, of RANSAC's affine fit in each of the best eight."""

    def describe(grey: Any) -> tuple[Any, Any]:
        points, descriptors = detector.detectAndCompute(grey, None)
        if not points:
            return np.zeros((0, 2), "f4"), np.zeros((0, 32), "u1") if binary else np.zeros(
                (0, 128), "f4"
            )
        if not binary:  # RootSIFT
            descriptors = np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1e-9))
        return np.array([point.pt for point in points], "f4"), descriptors

    def inliers(asked: Any, stored: Any) -> int:
        fit, mask = cv2.estimateAffine2D(asked, stored, ransacReprojThreshold=4, maxIters=500)
        if fit is None or not np.isfinite(fit).all():
            return 0
        most, least = np.linalg.svd(fit[:, :2])[1]
        if most > 2.5 * least or not 0.1 < most < 10:
            return 0
        return min(len(np.unique(side[mask.ravel() > 0] // 10, axis=0)) for side in (asked, stored))

    def find(indexed: list[Path], asked: list[Path]) -> Scores:
        described = [describe(cv2.imread(str(path), 0)) for path in indexed]
        places, descriptors = (np.concatenate(parts) for parts in zip(*described, strict=True))
        owners = np.repeat(np.arange(len(indexed)), [len(own) for own, _ in described])
        lists = int(len(descriptors) ** 0.5)
        make = faiss.index_binary_factory if binary else faiss.index_factory
        index = make(*((256, f"BIVF{lists}") if binary else (128, f"IVF{lists},Flat")))
        index.cp.niter = 5
        index.train(descriptors[:: max(1, len(descriptors) // lists // 40)])
        index.add(descriptors)
        index.nprobe = 8
        scores: Scores = {}
        for number, path in enumerate(asked):
            grey: Any = cv2.imread(str(path), 0)
            for own, queries in (describe(grey), describe(grey[:, ::-1].copy())):
                if len(own) < 4:
                    continue
                distances, ids = index.search(queries, HITS)
                standing = 1 - distances / np.maximum(distances[:, -1:], 1e-6)
                query, rank = np.nonzero((ids >= 0) & (standing > 0.1))
                hits = ids[query, rank]
                votes = np.bincount(owners[hits], standing[query, rank] ** 2)
                for photo in np.argsort(-votes)[:8]:
                    mine = owners[hits] == photo
                    if mine.sum() >= 4:
                        count = inliers(own[query[mine]], places[hits[mine]])
                        scores[photo, number] = max(count, scores.get((photo, number), 0))
        return scores

    return find


def nearest(likeness: Any) -> Scores:
    """The best few of each column of a matrix."""
    best = np.argsort(-likeness, axis=0)[:HITS]
    return {(int(a), b): float(likeness[a, b]) for row in best for b, a in enumerate(row)}


def by_pdq(indexed: list[Path], asked: list[Path]) -> Scores:
    """The score is the number of equal bits, in the best of eight turns."""

    def pixels(path: Path) -> Any:
        return np.asarray(Image.open(path).convert("RGB"))

    stored = np.array([pdqhash.compute(pixels(path))[0] for path in indexed], "f4") * 2 - 1
    turns = np.array([pdqhash.compute_dihedral(pixels(path))[0] for path in asked], "f4") * 2 - 1
    return nearest(128 + (turns @ stored.T).max(1).T / 2)


def by_dinov2(indexed: list[Path], asked: list[Path]) -> Scores:
    """The score is the cosine of the class tokens, of photos squashed to 224 px."""
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    def embeddings(paths: list[Path]) -> Iterator[Any]:
        for first in range(0, len(paths), 32):
            batch = [
                Image.open(p).convert("RGB").resize((224, 224)) for p in paths[first : first + 32]
            ]
            values = (np.array(batch) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            with torch.inference_mode():
                tokens = model(torch.tensor(values).float().permute(0, 3, 1, 2)).pooler_output
            yield torch.nn.functional.normalize(tokens).numpy()

    stored = np.concatenate(list(embeddings(indexed)))
    return nearest(
        stored @ (stored if asked is indexed else np.concatenate(list(embeddings(asked)))).T
    )


FINDERS: dict[str, Finder] = {
    "SIFT": by_keypoints(cv2.SIFT.create(700, contrastThreshold=0.01), binary=False),
    "ORB": by_keypoints(cv2.ORB.create(700, fastThreshold=7), binary=True),
    "PDQ": by_pdq,
    "DINOv2": by_dinov2,
}
