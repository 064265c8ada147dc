"""Exact searches that nothing was tuned to, against FAISS, both through Python on one thread."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import faiss
import numpy as np
import patchdex as package
from common import DATA, Bytes, encoded, fresh, patchdex, saved, table, timed, use_cores
from folders import grey, screenshots

from codes import base, padded, queries

RANDOM = np.random.default_rng(0)


def line(
    name: str, count: int, ours: Callable[[], object], theirs: Callable[[], object]
) -> list[object]:
    mine, peer = timed(ours)[0], timed(theirs, 2)[0]
    return [name, 1e6 * mine / count, 1e6 * peer / count, f"{peer / mine:.1f}×"]


def both(*parts: Bytes) -> tuple[package.HammingIndex, faiss.IndexBinaryFlat]:
    index, peer = package.HammingIndex(fresh("index")), faiss.IndexBinaryFlat(128)
    for part in parts:
        index.add(part)
        peer.add(padded(part))
    return index, peer


def top(
    name: str, pair: tuple[package.HammingIndex, faiss.IndexBinaryFlat], asked: Bytes, k: int = 10
) -> list[object]:
    wide = padded(asked)
    return line(name, len(asked), lambda: pair[0].search(asked, k), lambda: pair[1].search(wide, k))


def some(codes: Bytes, count: int) -> Bytes:
    chosen: Bytes = codes[RANDOM.permutation(len(codes))[:count]]
    return chosen


def settings(codes: Bytes, asked: Bytes) -> Iterator[list[object]]:
    index, peer = pair = both(codes)
    yield top("k = 1", pair, asked, 1)
    yield top("k = 1,000", pair, asked, 1000)
    for radius in (8, 24):
        hits, wide = index.range_search(asked, radius)[0][-1] // len(asked), padded(asked)
        yield line(
            f"Radius {radius}: {hits:,} hits a query",
            len(asked),
            lambda: index.range_search(asked, radius),
            lambda: peer.range_search(wide, radius + 1),
        )
    # Each part is a fifth of the one before, which keeps as many segments as an index can have.
    yield top(
        "Seven segments",
        both(*np.split(codes, [10**6 - 10**6 // 5**i for i in range(1, 7)])),
        asked,
    )


def kinds(asked: Bytes) -> Iterator[list[object]]:
    yield top("1,000 codes", both(base(1000)), asked)
    for name, folders in (
        ("Grey photos", (grey(DATA / "bsds/base"), grey(DATA / "bsds/query"))),
        ("Screenshots", (screenshots(20), screenshots(2, seed=1))),
    ):
        yield top(
            name, both(some(encoded(folders[0]), 10**6)), some(encoded(folders[1]), len(asked))
        )
    noise = RANDOM.integers(256, size=(10**6 + len(asked), 12), dtype=np.uint8)
    yield top("Uniformly random codes", both(noise[: 10**6]), noise[10**6 :])


def filtered(asked: Bytes) -> Iterator[list[object]]:
    """FAISS gets the allowed codes as an index of their own, which is faster than its selectors."""
    photos = package.Collection.build(fresh("index"), DATA / "bsds/base", progress=False)
    for count in (1, 30):
        only, peer, wide = photos.photos[:count], faiss.IndexBinaryFlat(128), padded(asked)
        for path in only:
            peer.add(padded(photos.model.encode(path).reshape(-1, 12)))
        yield line(
            f"Only {count} of 300 photos",
            len(asked),
            lambda: photos.query(asked, only=only),
            lambda: peer.search(wide, 10),
        )


def evict(*files: Path) -> None:
    for file in files:
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold(asked: Bytes) -> Iterator[list[object]]:
    """From opening the files to the answer, with none of them in the page cache."""
    codes, index = base(10**7), fresh("index")
    patchdex("index", source := saved("codes", codes), "-o", index)
    peer, stored = faiss.IndexBinaryFlat(128), source.with_suffix(".faiss")
    peer.add(padded(codes))
    faiss.write_index_binary(peer, str(stored))
    for count in (1, 100):

        def ours() -> None:
            evict(*index.iterdir())
            package.HammingIndex(index).search(asked[:count], 10)

        def theirs() -> None:
            evict(stored)
            faiss.read_index_binary(str(stored)).search(padded(asked[:count]), 10)

        yield line(
            f"Cold cache, 10M codes, {count} queries"
            if count > 1
            else "Cold cache, 10M codes, one query",
            count,
            ours,
            theirs,
        )


use_cores(1)
faiss.omp_set_num_threads(1)
ASKED = queries()[:1000]
table(
    "Other exact searches, µs a query",
    ["", "patchdex", "IndexBinaryFlat", "Ratio"],
    (
        row
        for rows in (settings(base(10**6), ASKED), kinds(ASKED), filtered(ASKED), cold(ASKED))
        for row in rows
    ),
)
