"""Photos in containers against the same in a folder, and `split` against `overlap`."""

import io
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import patchdex as package
import pyarrow
import pyarrow.parquet
from common import DATA, WORK, fresh, patchdex, photos, rows, table, timed
from folders import thumbnails

PHOTOS_IN_A_PART = 100


def nested_tar(paths: list[Path]) -> Path:
    with tarfile.open(WORK / "nested.tar", "w") as outer:
        for first in range(0, len(paths), PHOTOS_IN_A_PART):
            with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as inner:
                for path in paths[first : first + PHOTOS_IN_A_PART]:
                    inner.add(path, path.name)
            member = tarfile.TarInfo(f"{first}.tar")
            member.size = content.tell()
            content.seek(0)
            outer.addfile(member, content)
    return WORK / "nested.tar"


def parquet(paths: list[Path]) -> Path:
    images = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
    output = WORK / "photos.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"image": images}), output, PHOTOS_IN_A_PART)
    return output


def containers(name: str, folder: Path) -> list[object]:
    def build(sources: Any) -> None:
        package.Collection.build(fresh("index"), sources, progress=False)

    paths = photos(folder)
    tar, rows_of_images = nested_tar(paths), parquet(paths)
    loose = timed(lambda: build(folder))[0]
    others = [
        timed(lambda: build(rows_of_images))[0],
        timed(lambda: build(tar))[0],
        timed(lambda: build(path.read_bytes() for path in paths))[0],
    ]
    return [name, loose, *(f"{seconds / loose:.2f}×" for seconds in others)]


def with_a_sibling_in_train(dataset: Path) -> int:
    """The export names each photo after the one that it was made from."""
    train = {path.name.split(".rf.")[0] for path in photos(dataset / "train")}
    return sum(path.name.split(".rf.")[0] in train for path in photos(dataset / "test"))


def splitting() -> Iterator[list[object]]:
    leaky = fresh("leaky")
    paths = photos(DATA / "augmented/insects")
    for path, place in zip(paths, np.random.default_rng(0).permutation(len(paths)), strict=True):
        folder = leaky / ("test" if place < len(paths) / 5 else "train")
        os.makedirs(folder, exist_ok=True)
        (folder / path.name).write_bytes(path.read_bytes())
    share = 100 * len(photos(leaky / "test")) / len(paths)
    seconds = timed(lambda: patchdex("overlap", leaky))[0]
    yield ["At random, and its `overlap`", share, with_a_sibling_in_train(leaky), seconds]
    ratios = ("--ratios", "train=80,test=20")
    seconds, text = timed(lambda: patchdex("split", leaky, "-o", fresh("clean"), *ratios))
    yield ["By `split`", rows(text)[1]["percent"], with_a_sibling_in_train(WORK / "clean"), seconds]


FOLDERS = {"300 BSDS photos": DATA / "bsds/base", "20,000 thumbnails": thumbnails(20_000)}
table(
    "Indexing the same photos",
    ["Photos", "A folder, s", "Parquet", "Nested tar", "An iterable"],
    (containers(name, folder) for name, folder in FOLDERS.items()),
)
table("Splitting", ["Split", "Test, %", "With a sibling in train", "Seconds"], splitting())
