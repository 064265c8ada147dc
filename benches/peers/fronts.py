"""The Python package and the web server, against the library calls behind them."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import patchdex
from common import DATA, fresh, library, random_patches, saved, table, timed
from web import serving

from codes import base, padded, queries

ASKED = queries()


def python() -> Iterator[list[object]]:
    patches, model = random_patches(DATA / "bsds/base", 1_000_000), patchdex.Model()
    ours, rust = (
        timed(lambda: model.encode_patches(patches))[0],
        library("encode", "search", saved("patches", patches))[0],
    )
    yield ["Encoding 1M patches, ms", 1e3 * ours, 1e3 * rust, ""]
    faiss.omp_set_num_threads(1)
    for count in (10**4, 10**7):
        codes, index, peer = (
            base(count),
            patchdex.HammingIndex(fresh("index")),
            faiss.IndexBinaryFlat(128),
        )
        index.add(codes)
        peer.add(padded(codes))
        few, wide = ASKED[:2000], padded(ASKED[: 2000 if count < 10**6 else 20])
        ours = timed(lambda: [index.search(query[None], 10) for query in few])[0] / len(few)
        theirs = timed(lambda: [peer.search(query[None], 10) for query in wide])[0] / len(wide)
        rust = library("search", index.path, saved("queries", few), "single")[0] / len(few)
        yield [f"One query among {count:,} codes, µs", 1e6 * ours, 1e6 * rust, 1e6 * theirs]
    ours, rust = (
        timed(lambda: index.search(ASKED, 10))[0],
        library("search", index.path, saved("queries", ASKED), "batch")[0],
    )
    yield ["10,000 queries among 10M codes, ms", 1e3 * ours, 1e3 * rust, ""]


def web() -> Iterator[list[object]]:
    photos = patchdex.Collection.build(
        fresh("index"), [DATA / "bsds/base", DATA / "train"], stride=3
    )
    places = np.random.default_rng(0).integers(300, size=(1000, 2))
    pixels = patchdex.read_photo(photos.photos[0])
    codes = np.array([photos.model.encode(pixels[y : y + 5, x : x + 5])[0, 0] for x, y in places])
    yield [
        f"The library's search among {photos.info['patches']:,} patches, ms",
        library("search", photos.path, saved("queries", codes), "single")[0],
    ]
    clicks = [f"/api/photos/0/nearest?x={x}&y={y}&k=10" for x, y in places]
    with serving(photos.path) as server:
        yield [
            "A click through HTTP, with the client's own time, ms",
            timed(lambda: server.failures(clicks))[0],
        ]
        for turn in (1, 2):
            with ThreadPoolExecutor(32) as pool:
                failures = sum(pool.map(server.failures, [clicks[:300]] * 32))
            time.sleep(1)
            yield [
                f"32 clients, 9,600 clicks, round {turn}: errors; heap in MiB",
                f"{failures}; {server.heap():.0f}",
            ]


table("Python", ["", "Python", "Rust", "FAISS through Python"], python())
table("The server", ["", "Measured"], web())
