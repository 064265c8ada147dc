"""Every command through every interface, on kinds of photos that nothing was tuned to."""

from collections.abc import Callable, Iterator
from pathlib import Path

import patchdex as package
from common import DATA, WORK, fresh, library, patchdex, photos, table, timed, use_cores
from folders import decode, grey, mosaics, screenshots, thumbnails
from PIL import Image
from web import serving

Calls = Iterator[tuple[str, Callable[[], object]]]


def command_line(folder: Path, index: Path, photo: Path, crop: Path) -> Calls:
    yield "Pillow decoding all", lambda: decode(photos(folder))
    yield "`encode`", lambda: patchdex("encode", folder, "-o", WORK / "encoded.npy")
    yield "`index`", lambda: patchdex("index", folder, "-o", fresh(index.name))
    yield "`index`, with nothing new", lambda: patchdex("index", folder, "-o", index)
    yield "`info`", lambda: patchdex("info", index)
    yield "Reading the index's bytes", lambda: sum(len(f.read_bytes()) for f in index.iterdir())
    yield "`verify`", lambda: patchdex("verify", index)
    yield "`merge`", lambda: patchdex("merge", index, "-o", fresh("merged"))
    yield "`query`, one patch", lambda: patchdex("query", index, photo, "--at", "9,9")
    yield "`query`, 1,000 patches", lambda: patchdex("query", index, photo, "--random", 1000)
    yield (
        "`decode`, one photo",
        lambda: patchdex("decode", index, "--image", photo, "-o", WORK / "decoded.png"),
    )
    yield "`locate`", lambda: patchdex("locate", index, crop)
    yield "`overlap` with one photo", lambda: patchdex("overlap", index, photo)
    yield "`clones`, one photo", lambda: patchdex("clones", photo)
    yield "`eval`", lambda: patchdex("eval", folder, "--patches", 100_000)


def python(folder: Path, index: Path, photo: Path, crop: Path) -> Calls:
    collection, pixels = package.Collection(index), package.read_photo(photo)
    yield "Python: build", lambda: package.Collection.build(fresh("again"), folder, progress=False)
    yield "Python: open", lambda: package.Collection(index)
    yield "Python: query one patch", lambda: collection.query(pixels, at=(9, 9))
    yield "Python: decode one photo", lambda: collection.decode(photo)
    yield "Python: locate", lambda: collection.locate(crop)


def web(index: Path, crop: Path) -> Calls:
    with serving(index) as server:

        def ask(path: str, body: bytes | None = None) -> Callable[[], object]:
            def call() -> None:
                assert server.failures([path], body) == 0, path

            return call

        yield "Web: list", ask("/api/photos")
        yield "Web: a thumbnail", ask("/api/photos/0/picture?size=160")
        yield "Web: a click", ask("/api/photos/0/nearest?x=9&y=9&k=10")
        yield "Web: locate", ask("/api/locate", crop.read_bytes())


def column(folder: Path) -> dict[str, float]:
    """The milliseconds of each call. One that is quick is repeated, and gives its least time."""
    index, photo, crop = WORK / "index", photos(folder)[0], WORK / "crop.jpg"
    with Image.open(photo) as image:
        side, x, y = min(64, image.width - 8), image.width // 8, image.height // 8
        image.crop((x, y, x + side, y + side)).save(crop, quality=85)

    def milliseconds(calls: Calls) -> Iterator[tuple[str, float]]:
        for name, call in calls:
            first = timed(call, 1)[0]
            yield name, 1e3 * (first if first > 0.5 else min(first, timed(call)[0]))

    times = dict(milliseconds(command_line(folder, index, photo, crop)))
    names = ("Library: open", "Library: query one patch", "Library: locate")
    times |= {
        name: 1e3 * s for name, s in zip(names, library("photos", index, photo, crop), strict=True)
    }
    return (
        times
        | dict(milliseconds(python(folder, index, photo, crop)))
        | dict(milliseconds(web(index, crop)))
    )


use_cores(1)
FOLDERS = {
    "One of 32 px": mosaics("tiny", (32, 32), 1),
    "2,000 of 64 px": thumbnails(2000),
    "20,000 of 64 px": thumbnails(20_000),
    "Two of 2.4 MP": mosaics("medium", (1900, 1264), 2),
    "Two of 24 MP": mosaics("large", (6000, 4000), 2),
    "300 grey": grey(DATA / "bsds/base"),
    "20 screens": screenshots(20),
}
COLUMNS = [column(folder) for folder in FOLDERS.values()]
table(
    "Every command, ms, one thread",
    ["", *FOLDERS],
    ([name, *(c[name] for c in COLUMNS)] for name in COLUMNS[0]),
)
