"""Similar regions against `matchTemplate`, true neighbours against FAISS, and fields against a kd-tree."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import faiss
import numpy as np
import patchdex as package
from common import (
    CORES,
    DATA,
    Bytes,
    fresh,
    patchdex,
    photos,
    random_patches,
    rows,
    saved,
    table,
    timed,
    use_cores,
)
from folders import distractors

BOXES = 20
RECALL = 0.9


def boxes() -> Iterator[list[object]]:
    shutil.copytree(DATA / "bsds/base", gone := fresh("gone"))
    patchdex("index", gone, "-o", index := fresh("index"))
    patchdex("index", gone, distractors(), "-o", crowded := fresh("crowded"))
    fresh("gone")
    pictures: dict[str, Any] = {
        path.name: cv2.imread(str(path)) for path in photos(DATA / "bsds/base")
    }
    random = np.random.default_rng(0)
    for side in (16, 32, 64):
        errors, times = [], []
        for path in photos(DATA / "bsds/query")[:BOXES]:
            photo: Any = cv2.imread(str(path))
            y, x = (random.integers(length - side) for length in photo.shape[:2])
            region = photo[y : y + side, x : x + side]
            matching, least = timed(
                lambda: sorted(
                    cv2.matchTemplate(p, region, cv2.TM_SQDIFF).min() for p in pictures.values()
                ),
                1,
            )
            options = (path, "--box", f"{x},{y},{side},{side}", "--per-image", 1)
            searching, text = timed(lambda: patchdex("query", index, *options))
            found = [
                pictures[Path(row["path"]).name][int(row["y"]) :, int(row["x"]) :][:side, :side]
                for row in rows(text)
            ]
            assert len(found) == 10
            ours = np.sqrt(((np.array(found, float) - region) ** 2).sum((1, 2, 3)))
            errors.append([ours.mean(), np.sqrt(np.maximum(least[:10], 0)).mean()])
            times.append(
                [searching, matching, timed(lambda: patchdex("query", crowded, *options))[0]]
            )
        own_error, least_error = np.mean(errors, axis=0)
        searching, matching, among_more = np.mean(times, axis=0)
        yield [
            f"{side} px",
            f"{own_error / least_error:.3f}",
            1e3 * searching,
            1e3 * matching,
            f"{matching / searching:.0f}×",
            1e3 * among_more,
        ]


def floats(patches: Bytes) -> Any:
    return patches.reshape(len(patches), -1).astype(np.float32) - 128


def at_recall(runs: list[tuple[float, float]]) -> float:
    """The time at which the recalls and times of `runs` reach `RECALL`."""
    recalls, seconds = np.array(runs).T
    return float(np.exp(np.interp(RECALL, recalls, np.log(seconds), right=np.nan)))


def neighbours() -> Iterator[list[object]]:
    clean = random_patches(DATA / "bsds/query", 1000)
    noisy = np.clip(clean + np.random.default_rng(0).normal(0, 25, clean.shape), 0, 255).astype(
        np.uint8
    )
    for count, sizes in ((10**6, (1024, 4096)), (10**7, (4096,))):
        use_cores(len(CORES))
        faiss.omp_set_num_threads(len(CORES))
        patches = random_patches(DATA / "bsds/base", count)
        patchdex("index", saved("patches", patches), "--pixels", "-o", index := fresh("index"))
        ours, values = package.Collection(index), floats(patches)
        truths = [faiss.knn(floats(queries), values, 10)[1][:, -1] for queries in (clean, noisy)]
        peers = [faiss.index_factory(75, f"IVF{lists},Flat") for lists in sizes]
        for peer, lists in zip(peers, sizes, strict=True):
            peer.train(values[: 40 * lists])
            peer.add(values)
        use_cores(1)
        faiss.omp_set_num_threads(1)
        for name, queries, tenths in zip(("", ", σ = 25"), (clean, noisy), truths, strict=True):
            asked = floats(queries)
            tenth = ((values[tenths] - asked) ** 2).sum(1, keepdims=True)

            def measured(search: Any) -> tuple[float, float]:
                seconds, ids = timed(search)
                distances = ((values[ids.reshape(-1, 10)] - asked[:, None]) ** 2).sum(2)
                return (distances <= tenth).mean(), 1e6 * seconds / len(asked)

            def by_faiss(peer: Any, probes: int) -> Any:
                peer.nprobe = probes
                return peer.search(asked, 10)[1]

            own = at_recall(
                [
                    measured(lambda: ours.query(queries, effort=effort)["id"])
                    for effort in range(1, 10)
                ]
            )
            best = np.nanmin(
                [
                    at_recall(
                        [
                            measured(lambda: by_faiss(peer, probes))
                            for probes in (1, 2, 3, 4, 6, 9, 14, 24)
                        ]
                    )
                    for peer in peers
                ]
            )
            default = measured(lambda: ours.query(queries)["id"])
            yield [
                f"{count // 10**6}M{name}",
                own,
                best,
                f"{best / own:.1f}×",
                f"{default[0]:.3f}",
                default[1],
            ]


def fields() -> Iterator[list[object]]:
    """Both sides begin with the two photos' pixels. The peer is FLANN's kd-tree on 16 principal axes."""
    first, second = (package.read_photo(path) for path in photos(DATA / "kodak")[:2])
    asked, stored = (
        floats(np.lib.stride_tricks.sliding_window_view(photo, (5, 5, 3)).reshape(-1, 75))
        for photo in (first, second)
    )

    def ours(effort: int) -> Any:
        index = package.Collection.build(
            fresh("field"), second, stride=1, pixels=True, progress=False
        )
        return index.field(first, stride=1, k=1, effort=effort).ids

    def kd_tree(checks: int) -> Any:
        axes = np.linalg.eigh(np.cov(stored[::50].T))[1][:, -16:].astype(np.float32)
        flann: Any = cv2.flann
        tree = flann.Index(stored @ axes, {"algorithm": 1, "trees": 1})
        return tree.knnSearch(asked @ axes, 1, params={"checks": checks})[0]

    runs = [(f"patchdex, effort {effort}", timed(lambda: ours(effort), 1)) for effort in (1, 6)]
    runs += [
        (f"kd-tree, {checks} checks", timed(lambda: kd_tree(checks), 1)) for checks in (16, 64, 256)
    ]
    for name, (seconds, ids) in runs:
        yield [name, f"{np.sqrt(((stored[ids.ravel()] - asked) ** 2).mean(1)).mean():.3f}", seconds]


use_cores(1)
cv2.setNumThreads(1)
# The package starts its threads on first use, and so has one.
table("A dense field, one thread", ["", "Mean RMSE", "Seconds"], fields())
table(
    "Similar regions, one thread",
    ["Box", "RMSE over the best", "ms", "`matchTemplate`, ms", "Ratio", "Among 3,000, ms"],
    boxes(),
)
table(
    "True neighbours, one thread",
    ["Patches", "µs at recall 0.90", "FAISS IVF", "Ratio", "Default recall", "µs"],
    neighbours(),
)
