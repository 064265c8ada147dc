"""Telling copies from variants and backdrops, and which of two copies is listed for removal."""

import json
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from common import DATA, WORK, patchdex, photos, rows, table
from exposures import COPIES, VARIANTS, write_pairs

KINDS = ["identical", "copy", "variant", "part", "backdrop"]


def find_pairs(directory: Path, *options: object) -> list[dict[str, str]]:
    return rows(patchdex("overlap", directory, "--kinds", ",".join(KINDS), *options))


def get_source(path: str) -> str:
    """The name that an image shares with its copies."""
    return Path(path).name.split(".rf.")[0].split("--")[0]


def measure_generated() -> Iterator[list[object]]:
    sources = photos(DATA / "bsds/base")[:100]
    for name, make_pair in (VARIANTS | COPIES).items():
        summary = WORK / "summary.json"
        directory = write_pairs("exposures", make_pair, sources)
        pairs = find_pairs(directory, "--drop", WORK / "drop.txt", "--summary", summary)
        kinds = Counter(
            pair["kind"]
            for pair in pairs
            if get_source(pair["path_a"]) == get_source(pair["path_b"])
        )
        removals = json.loads(summary.read_text())["removals"]
        listed = Counter(Path(removal["path"]).stem[-1] for removal in removals)
        yield [name, kinds["identical"] + kinds["copy"], kinds["variant"], listed["1"], listed["0"]]


def measure_real() -> Iterator[list[object]]:
    """Thresholds were chosen on the pairs whose first image's source has an even checksum."""
    names = ["augmented/insects", "augmented/mammograms", "datasets/chess", "datasets/clothing"]
    for name in names:
        pairs = find_pairs(DATA / name)
        if name.startswith("augmented"):
            pairs = [
                pair for pair in pairs if get_source(pair["path_a"]) == get_source(pair["path_b"])
            ]
        for label, parity in (("tuning half", 0), ("other half", 1)):
            half = (p for p in pairs if zlib.crc32(get_source(p["path_a"]).encode()) % 2 == parity)
            counts = Counter(pair["kind"] for pair in half)
            yield [f"{name}, {label}", *(counts[kind] for kind in KINDS)]
    patchdex("overlap", DATA / "datasets/chess", "--groups", WORK / "groups.csv")
    sizes = Counter(row["group"] for row in rows((WORK / "groups.csv").read_text()))
    print(
        f"\nThe {sizes.total()} chess photos: {len(sizes)} groups, the largest of {max(sizes.values())}"
    )


table(
    "100 pairs of each",
    ["Pair", "Duplicates", "Variants", "Second listed", "First listed"],
    measure_generated(),
)
table("The pairs of real datasets", ["Dataset", *KINDS], measure_real())
