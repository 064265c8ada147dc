"""Top 10 on one thread against FAISS and USearch: exact, approximate, and by pixel distance."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import matplotlib.pyplot as plt
import numpy as np
import usearch.index
from common import (
    CORES,
    ROOT,
    Bytes,
    fresh,
    library,
    patchdex,
    saved,
    table,
    timed,
    use_cores,
)
from numpy.typing import NDArray

from codes import base, flat_times, padded, queries

# Each point of a curve is a setting, its recall, and its seconds for a query.
Curve = list[tuple[str, float, float]]
Found = NDArray[Any]


def threads(count: int) -> None:
    use_cores(count)
    faiss.omp_set_num_threads(count)


def whole_process(
    index: Path, asked: Bytes, *options: object, column: int = 3, repeats: int = 3
) -> tuple[float, Found]:
    """The seconds for a query that `patchdex query` takes, CSV included, and one of its columns."""
    path = saved("queries", asked)
    seconds, text = timed(lambda: patchdex("query", index, path, *options), repeats)
    values = np.loadtxt(text.splitlines()[1:], delimiter=",", usecols=column)
    return seconds / len(asked), values.reshape(len(asked), 10)


def sweep(search: Callable[[int], Found], name: str, settings: list[int], tenth: Found) -> Curve:
    """A hit is right if it is no farther than the true tenth."""
    curve = []
    for setting in settings:
        seconds, distances = timed(partial(search, setting), 2)
        curve.append(
            (
                f"{name} {setting}",
                float(np.mean(distances <= tenth[: len(distances)])),
                seconds / len(distances),
            )
        )
        if curve[-1][1] > 0.995:
            break
    return curve


def time_at(curve: Curve, recall: float) -> float:
    """The time at `recall`, interpolated between settings so that no peer loses to a coarse step."""
    recalls, times = (
        np.maximum.accumulate([point[1] for point in curve]),
        [point[2] for point in curve],
    )
    return float(np.interp(recall, recalls, times, right=np.inf))


def ivf(codes: Bytes, asked: Bytes, lists: int, tenth: Found) -> tuple[float, Curve]:
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(128), 128, lists)
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid, wide = 40, 1, padded(codes)
    threads(len(CORES))
    built = timed(lambda: (index.train(wide), index.add(wide)), 1)[0]
    threads(1)

    def search(probes: int) -> Found:
        index.nprobe = probes
        return np.asarray(index.search(padded(asked), 10)[0])

    return built, sweep(search, "nprobe", [1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64], tenth)


def graphs(codes: Bytes, asked: Bytes, tenth: Found) -> dict[str, Curve]:
    threads(len(CORES))
    first, second = (
        faiss.IndexBinaryHNSW(128, 16),
        usearch.index.Index(ndim=96, metric="hamming", dtype="b1", expansion_add=64),
    )
    first.add(padded(codes))
    second.add(np.arange(len(codes)), codes)
    threads(1)

    def search_first(width: int) -> Found:
        first.hnsw.efSearch = width
        return np.asarray(first.search(padded(asked), 10)[0])

    def search_second(width: int) -> Found:
        second.expansion_search = width
        return np.asarray(second.search(asked, 10, threads=1).distances)

    widths = [16, 32, 64, 128, 256]
    return {
        "FAISS HNSW": sweep(search_first, "ef", widths, tenth),
        "USearch": sweep(search_second, "ef", widths, tenth),
    }


def compare(count: int, asked: Bytes) -> dict[str, Curve]:
    threads(len(CORES))
    codes, label = base(count), f"{count // 10**6}M"
    source = saved("codes", codes)
    built = timed(lambda: patchdex("index", source, "-o", fresh("index")), 2)[0]
    index = source.parent / "index"
    threads(1)
    exact, distances = whole_process(index, asked)
    tenth, (batch, alone) = distances[:, 9:], flat_times(codes, asked)
    single = library("search", index, saved("queries", asked[:2000]), "single")[0] / 2000
    scan = library("search", index, saved("queries", asked[: 10**9 // count]), "scan")[0] / (
        10**9 // count
    )
    lines = [
        ("A batch of 10,000, whole process", exact, batch),
        ("One query at a time", single, alone),
        ("`--engine scan`, a batch", scan, batch),
    ]
    table(
        f"Exact, {label}, µs a query",
        ["", "patchdex", "IndexBinaryFlat", "Ratio"],
        ([n, 1e6 * a, 1e6 * b, f"{b / a:.1f}×"] for n, a, b in lines),
    )

    curves: dict[str, Curve] = {"patchdex": []}
    for effort in range(1, 10):
        seconds, distances = whole_process(index, asked, "--effort", effort)
        curves["patchdex"].append((str(effort), float(np.mean(distances <= tenth)), seconds))
    table(
        f"Effort, {label}, whole process",
        ["Effort", "Recall", "µs a query"],
        ([e, f"{r:.4f}", 1e6 * s] for e, r, s in curves["patchdex"]),
    )
    builds = {}
    for lists in (1024, 2048) if count <= 10**6 else (4096,):
        builds[f"FAISS IVF{lists}"], curves[f"FAISS IVF{lists}"] = ivf(
            codes, asked[:3000], lists, tenth
        )
    if count <= 10**6:
        curves |= graphs(codes, asked[:3000], tenth)
    ours = time_at(curves["patchdex"], 0.99)
    times = ((name, time_at(curve, 0.99), curve[-1][1]) for name, curve in curves.items())
    table(
        f"Recall 0.99, {label}",
        ["", "µs a query", "Ratio", "Best recall tried"],
        ([n, 1e6 * t, f"{t / ours:.1f}×", f"{r:.4f}"] for n, t, r in times),
    )
    table(
        f"Building, {label}, all cores",
        ["", "Seconds", "Ratio"],
        ([n, t, f"{t / built:.0f}×"] for n, t in ({"patchdex": built} | builds).items()),
    )
    return curves


def own_graph(asked: Bytes) -> Iterator[list[object]]:
    """The HNSW engine beside the tree, on 200,000 codes."""
    threads(len(CORES))
    source = saved("codes", base(200_000))
    for engine, options in (("tree", []), ("hnsw", ["--hnsw"])):
        threads(len(CORES))
        index = fresh("index")
        built = timed(partial(patchdex, "index", source, "-o", index, *options), 1)[0]
        size = sum(file.stat().st_size for file in index.iterdir())
        threads(1)
        tenth = whole_process(index, asked, repeats=1)[1][:, 9:]
        loading = whole_process(index, asked[:1], "--engine", engine, repeats=1)[0]
        seconds, distances = whole_process(
            index, asked, "--engine", engine, "--effort", 5, repeats=1
        )
        yield [
            engine,
            built,
            size / 1e6,
            loading,
            1e6 * (seconds - loading / len(asked)),
            f"{np.mean(distances <= tenth):.4f}",
        ]


def draw(results: dict[str, dict[str, Curve]]) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "patchdex"})
    figure, panels = plt.subplots(
        1, len(results), figsize=(10, 4), sharey=True, layout="constrained"
    )
    for panel, (title, curves) in zip(panels, results.items(), strict=True):
        for name, curve in curves.items():
            panel.semilogy(
                [p[1] for p in curve],
                [1 / p[2] for p in curve],
                marker="o",
                markersize=4,
                label=name,
            )
        panel.set(title=title, xlabel="Recall of the top 10", xlim=(0.8, 1.002))
        panel.grid(alpha=0.2, which="both")
        panel.legend(loc="lower left")
    panels[0].set(ylabel="Queries a second, one thread")
    figure.savefig(ROOT / "docs/images/recall.svg", metadata={"Date": None})


ASKED = queries()
draw({f"{count // 10**6}M codes": compare(count, ASKED) for count in (10**6, 10**7)})
table(
    "Engines at effort 5, 200,000 codes",
    ["Engine", "Build, s", "MB", "First answer, s", "µs a query", "Recall"],
    own_graph(ASKED),
)
