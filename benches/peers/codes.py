"""Codes of real photos to search, and the exact peer."""

import subprocess
import time
from pathlib import Path

import faiss
import numpy as np
from common import DATA, ROOT, Bytes, encoded, random_patches, saved, timed


def queries() -> Bytes:
    """10,000 codes from photos that are in no index."""
    return encoded(saved("patches", random_patches(DATA / "bsds/query", 10_000)))


def base(count: int) -> Bytes:
    """A million random patches; or more, from a grid over more photos."""
    if count <= 1_000_000:
        return encoded(saved("patches", random_patches(DATA / "bsds/base", count)))
    stride = 3 if count <= 10_000_000 else 1
    codes = np.concatenate(
        [encoded(DATA / folder, "--stride", stride) for folder in ("bsds/base", "train")]
    )
    kept: Bytes = codes[np.random.default_rng(0).random(len(codes)) < 1.005 * count / len(codes)][
        :count
    ]
    return kept


def padded(codes: Bytes) -> Bytes:
    """FAISS is several times faster on 128 bits than on 96."""
    return np.pad(codes, ((0, 0), (0, 4)))


def flat_times(codes: Bytes, asked: Bytes) -> tuple[float, float]:
    """The seconds that `IndexBinaryFlat` takes for a query: in a batch, and alone."""
    index, asked = faiss.IndexBinaryFlat(128), padded(asked[: max(32, 640_000_000 // len(codes))])
    index.add(padded(codes))
    repeats = 2 if len(codes) <= 10**7 else 1
    batch = timed(lambda: index.search(asked, 10), repeats)[0] / len(asked)
    return batch, timed(lambda: [index.search(query[None], 10) for query in asked[:8]], repeats)[
        0
    ] / 8


def build(sources: list[Path], index: Path) -> tuple[float, int]:
    """The seconds that `patchdex index` takes, and the most anonymous memory that it holds."""
    start, most = time.perf_counter(), 0
    command = [
        str(ROOT / "target/release/patchdex"),
        "index",
        "-q",
        *map(str, sources),
        "-o",
        str(index),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            most = max(
                [
                    most,
                    *(1024 * int(line.split()[1]) for line in status if line.startswith("RssAnon")),
                ]
            )
            time.sleep(0.005)
    return time.perf_counter() - start, most
