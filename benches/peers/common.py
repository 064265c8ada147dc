"""What the benchmarks share: the data, running patchdex, timing and tables."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Bytes = NDArray[np.uint8]

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(sys.argv[1])
WORK = ROOT / "target/benchmarks"
WORK.mkdir(exist_ok=True)
CORES = sorted(os.sched_getaffinity(0))


def use_cores(count: int) -> None:
    """Confine this thread, and every process that it starts, to `count` cores."""
    os.sched_setaffinity(0, CORES[:count])


def patchdex(*args: object) -> str:
    command = [str(ROOT / "target/release/patchdex"), *map(str, args), "--quiet", "--format", "csv"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text)))


def library(*args: object) -> list[float]:
    """The seconds that `benches/speed.rs` measures for a library call."""
    seconds: list[float] = json.loads(
        subprocess.check_output([str(ROOT / "target/speed"), *map(str, args)])
    )
    return seconds


def timed(call: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The least time that `call` takes, and what it returns."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def fresh(name: str) -> Path:
    """A path in the working folder at which there is nothing."""
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def saved(name: str, array: Bytes) -> Path:
    np.save(WORK / f"{name}.npy", array)
    return WORK / f"{name}.npy"


def photos(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix in (".jpg", ".png"))


def random_patches(folder: Path, count: int) -> Bytes:
    """`count` random 5x5 patches, spread evenly over the photos, in random order."""
    random, paths, parts = np.random.default_rng(0), photos(folder), []
    for path in paths:
        pixels = np.asarray(Image.open(path).convert("RGB"))
        windows = np.lib.stride_tricks.sliding_window_view(pixels, (5, 5, 3))
        y, x = (random.integers(size, size=-(-count // len(paths))) for size in windows.shape[:2])
        parts.append(windows[y, x, 0])
    patches: Bytes = np.concatenate(parts)[random.permutation(sum(map(len, parts)))[:count]]
    return patches


def encoded(source: Path, *options: object) -> Bytes:
    patchdex("encode", source, "-o", WORK / "encoded.npy", *options)
    codes: Bytes = np.load(WORK / "encoded.npy")
    return codes


def table(title: str, header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a line as soon as it is known."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for line in lines:
        cells = (
            f"{c:.3g}"
            if isinstance(c, float) and c < 1000
            else f"{c:,.0f}"
            if isinstance(c, float)
            else str(c)
            for c in line
        )
        print(f"| {' | '.join(cells)} |", flush=True)
