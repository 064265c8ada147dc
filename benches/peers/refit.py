"""Fits the least scores of `src/region/thresholds.rs` to pictures that match nothing, and writes them.

There are four kinds of match: a footprint or an inset, of the same tone or not. For each kind it builds
patchdex with the other three turned off, and sees what scores chance gives. Only `DATA/train` and
`DATA/augmented` are read.
"""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from common import DATA, ROOT, fresh, patchdex, photos, rows, table
from crops import KINDS, make_crops
from PIL import Image

TABLE = ROOT / "src/region/thresholds.rs"
KINDS_OF_MATCH = ["Footprint, same tone", "Footprint", "Inset, same tone", "Inset"]
# Chance is watched from this score up, and a least score is this far above the best that must fail.
LOWEST, MARGIN, NEVER = 0.6, 0.1, 99.0
# No least score is below its floor. These leave room for collections far larger than the data, and
# for the words, outlines and markers that real datasets repeat.
FLOORS = {"LOCATE": [0.6, 0.6, 1.6, 2.2], "OVERLAP": [1.5, 2.0, 2.4, 3.0], "CLONES": [1.2] * 4}
# The chance matches that each kind may let through: of 240 crops, of 4,500 tiles and of 224 photos.
ALLOWED = {"LOCATE": 0, "OVERLAP": 1, "CLONES": 7}


def build(least: dict[str, list[float]]) -> None:
    text = TABLE.read_text()
    for name, scores in least.items():
        values = "footprint: [{:.1f}, {:.1f}], inset: [{:.1f}, {:.1f}]".format(*scores)
        text = re.sub(
            rf"(const {name}: LeastScores =\s+LeastScores \{{)[^}}]*", rf"\1 {values} ", text
        )
    TABLE.write_text(text)
    subprocess.run(["cargo", "build", "-q", "--release", "--bin", "patchdex"], cwd=ROOT, check=True)


def unrelated_photos() -> list[Path]:
    """The training photos, but for those that truly share content."""
    paired = {row["path_b"] for row in rows(patchdex("overlap", DATA / "train", "--thorough"))}
    return [path for path in photos(DATA / "train") if str(path) not in paired]


def make_tiles(sources: list[Path]) -> Path:
    """Tiles of three sizes. Those of one photo have the same name before two dashes."""
    (folder := fresh("refit-tiles")).mkdir()
    for path in sources:
        photo = Image.open(path).convert("RGB")
        for side, size in ((512, 320), (256, 128), (128, 32)):
            for x, y in ((x, y) for x in range(0, 512, side) for y in range(0, 512, side)):
                tile = photo.crop((x, y, x + side, y + side)).resize((size, size))
                tile.save(folder / f"{path.stem}--{side}-{x}-{y}.jpg", quality=85)
    return folder


def chance_scores(index: Path, crops: list[Path], tiles: Path) -> dict[str, list[float]]:
    """For each command, the best score of each crop, pair or photo that should have none."""

    def best(found: list[dict[str, str]], *columns: str) -> list[float]:
        in_order = sorted(
            (row for row in found if row["score"]), key=lambda row: float(row["score"])
        )
        return list(
            {tuple(row[c] for c in columns): float(row["score"]) for row in in_order}.values()
        )

    def is_chance(pair: dict[str, str]) -> bool:
        sources = {pair[side].split("--")[0] for side in ("path_a", "path_b")}
        return len(sources) == 2 and pair["kind"] != "identical"

    pairs = [pair for pair in rows(patchdex("overlap", tiles)) if is_chance(pair)]
    return {
        "LOCATE": best(rows(patchdex("locate", index, *crops)), "query"),
        "OVERLAP": best(pairs, "path_a", "path_b"),
        "CLONES": best(rows(patchdex("clones", DATA / "train")), "path"),
    }


def fitted() -> Iterator[list[object]]:
    sources = unrelated_photos()
    strangers = sources[::4]
    indexed = [path for path in sources if path not in strangers]
    patchdex("index", *indexed, DATA / "augmented", "-o", index := fresh("refit-index"))
    crops = [
        make_crops(strangers, kind, 40, f"refit-{i}")[0].path.parent for i, kind in enumerate(KINDS)
    ]
    tiles = make_tiles(sources)

    least: dict[str, list[float]] = {name: [] for name in ALLOWED}
    before = TABLE.read_text()
    try:
        for number, kind in enumerate(KINDS_OF_MATCH):
            build({name: [LOWEST if i == number else NEVER for i in range(4)] for name in ALLOWED})
            for name, scores in chance_scores(index, crops, tiles).items():
                failing = sorted(scores, reverse=True)[ALLOWED[name] :]
                above_chance = round(failing[0] + MARGIN, 1) if failing else 0
                least[name].append(max(above_chance, FLOORS[name][number]))
            yield [kind, *(scores[-1] for scores in least.values())]
    finally:
        TABLE.write_text(before)
    build(least)


table("Least scores", ["", *ALLOWED], fitted())
