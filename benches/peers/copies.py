"""Finding whole copies: those of 100 indexed photos, among those of 80 that are not."""

from collections.abc import Callable, Iterator
from pathlib import Path

from common import DATA, fresh, patchdex, photos, rows, table
from PIL import Image, ImageOps

CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Squashed to 224×224": lambda photo: photo.resize((224, 224)),
    "Squashed to 64×64, grey": lambda photo: photo.resize((64, 64)).convert("L"),
    "Squashed to 32×32": lambda photo: photo.resize((32, 32)),
    "The middle square at 32×32": lambda photo: ImageOps.fit(photo, (32, 32)),
}


def lines() -> Iterator[list[object]]:
    patchdex("index", DATA / "bsds/base", "-o", index := fresh("index"))
    for name, change in CHANGES.items():
        (folder := fresh("copies")).mkdir()
        for path in photos(DATA / "bsds/base")[:100] + photos(DATA / "bsds/query"):
            change(Image.open(path)).save(folder / path.name, quality=75)
        pairs = rows(patchdex("overlap", index, folder))
        true = sum(Path(row["path_a"]).name == Path(row["path_b"]).name for row in pairs)
        yield [name, f"{true}%", len(pairs) - true]


table("Whole copies", ["Copy", "Found", "Other pairs"], lines())
