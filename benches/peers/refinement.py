"""Refinement codes: reconstruction, recall and speed against FAISS, and build time.

Times are CPU times on one thread.
"""

import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from common import (
    DATA,
    WORK,
    Bytes,
    fresh,
    patchdex,
    photos,
    random_patches,
    rows,
    saved,
    table,
    use_cores,
)
from numpy.typing import NDArray
from PIL import Image

Ids = NDArray[np.int64]
QUERIES = random_patches(DATA / "bsds/query", 1000)
TRAINING = random_patches(DATA / "train", 50_000)
COLORS = ("white", "yellow", "cyan", "lime", "magenta", "red", "blue", "black")


def to_floats(patches: Bytes) -> NDArray[np.float32]:
    return patches.reshape(-1, 75).astype(np.float32) - np.float32(128)


def measure_cpu(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least CPU time of `call` and its child processes, and what it returns."""

    def read_clock() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(repeats):
        start = read_clock()
        result = call()
        times.append(read_clock() - start)
    return min(times), result


def measure_psnr(paths: list[Path], *options: object) -> str:
    values = []
    for path in paths:
        patchdex("encode", path, "-o", WORK / "photo.pdxc", *options)
        report = patchdex("decode", WORK / "photo.pdxc", "-o", WORK / "out.bmp", "--compare", path)
        values.append(float(rows(report)[0]["psnr"]))
    return f"{np.mean(values):.2f}"


def compare_reconstructions() -> Iterator[list[object]]:
    bars = Image.new("RGB", (50 * len(COLORS), 300))
    for index, color in enumerate(COLORS):
        bars.paste(color, (50 * index, 0, 50 * index + 50, 300))
    bars.save(WORK / "bars.png")
    for name, paths in (("Kodak", photos(DATA / "kodak")), ("Colour bars", [WORK / "bars.png"])):
        for model in ("search", "paper"):
            plain = measure_psnr(paths, "--model", model)
            yield [name, f"`{model}`", plain, measure_psnr(paths, "--model", model, "--refine")]


def compare_builds() -> Iterator[list[object]]:
    def build(source: Path, *options: str) -> None:
        patchdex("index", source, "-o", fresh("built"), *options)

    array = saved("patches", random_patches(DATA / "bsds/base", 1_000_000))
    for name, source in (("300 BSDS photos", DATA / "bsds/base"), ("1M patches", array)):
        plain, _ = measure_cpu(partial(build, source), 3)
        refined, _ = measure_cpu(partial(build, source, "--refine"), 3)
        yield [name, plain, refined, f"{refined / plain:.2f}×"]


def compare_searches(count: int) -> Iterator[list[object]]:
    patches, queries = random_patches(DATA / "bsds/base", count), to_floats(QUERIES)
    parts = np.array_split(patches, count // 250_000)
    nearest = np.hstack([faiss.knn(queries, to_floats(part), 10)[0] for part in parts])
    tenth = np.sort(nearest)[:, 9:10] + 0.5

    def measure_recall(ids: Ids) -> str:
        found = to_floats(patches[ids.ravel()]).reshape(len(queries), -1, 75)
        is_near = (((found - queries[:, None]) ** 2).sum(2) <= tenth) & (ids >= 0)
        return f"{is_near.mean():.3f}"

    source, query_file = saved("patches", patches), saved("queries", QUERIES)
    shortlists = [f"--shortlist {length}" for length in (200, 300, 500, 1000)]
    for kind, settings in (
        ("", ["--rank hamming", "--rank decoded"]),
        ("--refine", [*shortlists, "--shortlist 500 --effort 5"]),
        ("--pixels", ["--effort 2", "--effort 8"]),
    ):
        index = fresh("searched")
        size = int(rows(patchdex("index", source, "-o", index, *kind.split()))[0]["bytes"]) / count
        for options in settings:
            search = partial(patchdex, "query", index, query_file, *options.split())
            seconds, answer = measure_cpu(search, 2)
            ids = np.array([int(row["id"]) for row in rows(answer)]).reshape(-1, 10)
            name = f"`{f'index {kind}'.strip()}`, `query {options}`"
            yield [name, size, measure_recall(ids), 1e6 * seconds / len(queries)]

    for factory in ("OPQ24_72,IVF1024,PQ24np", "OPQ48_96,IVF1024,PQ48x4fsr"):
        peer = faiss.index_factory(75, factory)
        faiss.downcast_VectorTransform(peer.chain.at(0)).niter = 8
        peer.train(to_floats(TRAINING))
        for part in parts:
            peer.add(to_floats(part))
        size = len(faiss.serialize_index(peer)) / count
        for probes in (1, 2, 3, 8):
            faiss.extract_index_ivf(peer).nprobe = probes
            seconds, (_, ids) = measure_cpu(partial(peer.search, queries, 10), 2)
            name = f"FAISS `{factory}`, {probes} probes"
            yield [name, size, measure_recall(ids), 1e6 * seconds / len(queries)]


use_cores(1)
faiss.omp_set_num_threads(1)
table("PSNR from tiles, dB", ["Images", "Model", "Plain", "Refined"], compare_reconstructions())
table("Seconds to build", ["Input", "`index`", "`index --refine`", "Ratio"], compare_builds())
for COUNT in (1_000_000, 10_000_000):
    HEADER = ["Method", "Bytes a patch", "Recall 10@10", "µs a query"]
    table(f"The top 10 of {COUNT:,} patches", HEADER, compare_searches(COUNT))
