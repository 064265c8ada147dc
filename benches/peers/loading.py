"""`encode` of a folder of JPEGs, against Pillow only decoding them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import CORES, DATA, WORK, patchdex, photos, table, timed, use_cores
from folders import decode, mosaics, thumbnails


def line(name: str, folder: Path, threads: int) -> list[object]:
    use_cores(threads)
    ours = timed(lambda: patchdex("encode", folder, "-o", WORK / "encoded.npy"))[0]
    with ThreadPoolExecutor(threads) as pool:
        shares = [photos(folder)[i::threads] for i in range(threads)]
        theirs = timed(lambda: list(pool.map(decode, shares)))[0]
    return [name, threads, ours, theirs, f"{ours / theirs:.2f}"]


def lines() -> Iterator[list[object]]:
    folders = {
        "300 BSDS photos": DATA / "bsds/base",
        "20,000 thumbnails of 64 px": thumbnails(20_000),
        "4 photos of 24 megapixels": mosaics("large", (6000, 4000), 4),
    }
    return (
        line(name, folder, threads)
        for name, folder in folders.items()
        for threads in sorted({1, len(CORES)})
    )


table(
    "Reading and encoding JPEGs, seconds",
    ["Folder", "Threads", "`encode`", "Pillow decoding", "Times as long"],
    lines(),
)
