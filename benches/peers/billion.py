"""A billion patches, and a million photos. It needs 60 GB of disk and no swap."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np
from common import (
    CORES,
    DATA,
    WORK,
    Bytes,
    fresh,
    library,
    patchdex,
    photos,
    rows,
    saved,
    table,
    timed,
    use_cores,
)
from PIL import Image

from codes import base, build, flat_times, queries

BILLION = 10**9
EFFORTS = (1, 2, 3, 4, 5, 7, 9)
ASKED = queries()
QUERIES = saved("queries", ASKED)


def turned_codes() -> list[Path]:
    """Every patch of the photos in their eight flips and turns, in a file for each: a billion in all."""
    (folder := WORK / "turned-codes").mkdir(exist_ok=True)
    sources = [
        path
        for name in ("bsds/base", "train", "kodak", "large-photos")
        for path in photos(DATA / name)
    ]
    sources += photos(DATA / "augmented/insects")[:60:3]
    outputs = [folder / f"{number}.npy" for number in range(8)]
    pictures: list[Image.Image] = []
    for turn, output in zip([None, *Image.Transpose], outputs, strict=True):
        if not output.exists():
            pictures = pictures or [Image.open(path).convert("RGB") for path in sources]
            (turned := fresh("turned")).mkdir()
            for number, picture in enumerate(pictures):
                (picture if turn is None else picture.transpose(turn)).save(
                    turned / f"{number:03}.ppm"
                )
            patchdex("encode", turned, "--stride", 1, "-o", output)
            with open(output, "r+b") as file:
                header = {"descr": "|u1", "fortran_order": False, "shape": (BILLION // 8, 12)}
                np.lib.format.write_array_header_1_0(file, header)
    return outputs


def distances(index: Path, asked: Path, *options: object) -> Bytes:
    found = rows(patchdex("query", index, asked, *options))
    return np.array([row["hamming"] for row in found], np.uint8).reshape(-1, 10)


def sizes(files: list[Path], indexes: dict[str, Path]) -> Iterator[list[object]]:
    """It also fills `indexes`."""
    parts = [np.load(file, mmap_mode="r") for file in files]
    twentieth = np.concatenate([part[: len(part) // 20] for part in parts])
    inputs = {"10M": [saved("10M", base(10**7))], "50M": [saved("50M", twentieth)], "1,000M": files}
    del twentieth
    for name, sources in inputs.items():
        use_cores(len(CORES))
        os.sync()
        seconds, memory = build(sources, indexes.setdefault(name, fresh(f"index-{name}")))
        info = rows(patchdex("info", indexes[name]))[0]
        use_cores(1)
        exact = timed(lambda: patchdex("query", indexes[name], QUERIES), 2)[0] / len(ASKED)
        # FAISS's time is proportional to the codes, and it takes them a file at a time.
        flat = sum(flat_times(np.load(source), ASKED)[0] for source in sources)
        size = int(info["bytes"]) / int(info["patches"])
        yield [
            name,
            seconds,
            memory / 2**20,
            size,
            info["segments"],
            1e6 * exact,
            f"{flat / exact:.0f}×",
        ]


def recalls(indexes: dict[str, Path]) -> Iterator[list[object]]:
    tenth = {name: distances(index, QUERIES)[:, -1:] for name, index in indexes.items()}
    for effort in EFFORTS:
        line: list[object] = [effort]
        for name, index in indexes.items():
            recall = (distances(index, QUERIES, "--effort", effort) <= tenth[name]).mean()
            line += [
                f"{recall:.3f}",
                1e6 * library("search", index, QUERIES, effort)[0] / len(ASKED),
            ]
        yield line


def short_of_memory(index: Path) -> Iterator[list[object]]:
    """All memory but a quarter of the index's size is taken up, and each run begins with a cold cache."""
    size = int(rows(patchdex("info", index))[0]["bytes"])
    cases = [(1, []), (100, ["--effort", 5]), (100, []), (10_000, ["--effort", 5]), (10_000, [])]
    asked = {count: saved(f"first-{count}", ASKED[:count]) for count, _ in cases}
    use_cores(len(CORES))
    warm = [
        timed(lambda: patchdex("query", index, asked[count], *options), 2)
        for count, options in cases
    ]
    available = re.findall(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[0]
    ballast = np.ones(1024 * int(available) - size // 4, np.uint8)
    for (count, options), (seconds, right) in zip(cases, warm, strict=True):
        for file in index.iterdir():
            with open(file) as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        cold, answer = timed(lambda: patchdex("query", index, asked[count], *options), 1)
        yield [
            f"{count:,} {'at effort 5' if options else 'exact'}",
            seconds,
            cold,
            "yes" if answer == right else "no",
        ]
    del ballast


def many_photos() -> Iterator[list[object]]:
    pixels = np.asarray(Image.open(photos(DATA / "large-photos")[0]).convert("RGB"))
    windows = np.lib.stride_tricks.sliding_window_view(pixels[:1009, :1009], (10, 10, 3))
    tiny = windows.reshape(-1, 10, 10, 3)
    for count in (100, 10**6):
        patchdex("index", saved("tiny", tiny[:count]), "-o", index := fresh("many"))
        opening = library("open", index)[0]
        before = set(index.iterdir())
        seconds = timed(lambda: patchdex("index", photos(DATA / "bsds/base")[0], "-o", index), 1)[0]
        written = sum(file.stat().st_size for file in set(index.iterdir()) - before)
        yield [f"{count:,}", 1e3 * opening, 1e3 * seconds, written / 1e3]


faiss.omp_set_num_threads(1)
table("Many photos", ["Photos", "Open, ms", "Adding one, ms", "That writes, kB"], many_photos())
INDEXES: dict[str, Path] = {}
HEADER = [
    "Codes",
    "Build, s",
    "Heap, MiB",
    "Bytes a patch",
    "Segments",
    "Exact, µs",
    "Against IndexBinaryFlat",
]
table("Size", HEADER, sizes(turned_codes(), INDEXES))
table("Recall", ["Effort", *(cell for name in INDEXES for cell in (name, "µs"))], recalls(INDEXES))
table(
    "Short of memory",
    ["Queries", "Warm, s", "Cold, s", "The same hits"],
    short_of_memory(INDEXES["1,000M"]),
)
subprocess.run(["rm", "-r", *INDEXES.values(), WORK / "turned-codes"], check=True)
