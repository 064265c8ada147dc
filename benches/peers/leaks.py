"""Finding edited copies, against SIFT and ORB with FAISS and RANSAC, PDQ and DINOv2."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from common import DATA, fresh, patchdex, photos, rows, table, timed
from edits import MAGICK_EDITS, TEN_EDITS, VIEWS, make_edits
from finders import FINDERS, Scores
from folders import distractors

EACH = 60
# A peer's threshold is the best that it could have: the lowest at which it has no more false pairs
# than this, which is one for 1,000 photos.
FALSE_PAIRS = 3
# The names of an indexed photo and of an asked one.
Pairs = set[tuple[str, str]]


def ours(command: str, *sets: Path) -> Pairs:
    first, second = ("path_a", "path_b") if command == "overlap" else ("path", "query")
    found = rows(patchdex(command, *sets))
    return {(Path(row[first]).stem, Path(row[second]).stem) for row in found if row[first]}


def named(scores: Scores, indexed: list[Path], asked: list[Path]) -> dict[tuple[str, str], float]:
    return {(indexed[a].stem, asked[b].stem): score for (a, b), score in scores.items()}


def is_true(pair: tuple[str, str]) -> bool:
    return pair[0] == pair[1].split("--")[-1]


def edited() -> Iterator[list[object]]:
    """It also fills `THRESHOLDS`."""
    base, more = photos(DATA / "bsds/base"), distractors()
    edits = TEN_EDITS | VIEWS | MAGICK_EDITS
    folder = make_edits("edits", base, photos(DATA / "bsds/query"), edits, EACH)
    seconds, _ = timed(
        lambda: patchdex("index", DATA / "bsds/base", more, "-o", fresh("crowded")), 1
    )
    index = folder.with_name("crowded")
    runs = [timed(lambda: ours(command, index, folder), 1) for command in ("overlap", "locate")]
    shutil.copytree(DATA / "bsds/base", gone := fresh("gone"))
    patchdex("index", gone, more, "-o", without_files := fresh("without-files"))
    fresh("gone")
    runs.append(timed(lambda: ours("overlap", without_files, folder), 1))
    runs = [(seconds + took, pairs) for took, pairs in runs]

    indexed, asked = base + photos(more), photos(folder)
    for name, finder in FINDERS.items():
        took, numbered = timed(lambda: finder(indexed, asked), 1)
        scores = named(numbered, indexed, asked)
        THRESHOLDS[name] = sorted(s for p, s in scores.items() if not is_true(p))[-1 - FALSE_PAIRS]
        runs.append((took, {pair for pair, score in scores.items() if score > THRESHOLDS[name]}))

    def shares(kinds: range) -> list[str]:
        kinds_found = ([int(p[1].split("--")[0]) for p in pairs if is_true(p)] for _, pairs in runs)
        return [
            f"{sum(k in kinds for k in found) / (EACH * len(kinds)):.1%}" for found in kinds_found
        ]

    for kind, name in enumerate(edits):
        yield [name, *shares(range(kind, kind + 1))]
        if kind + 1 == len(TEN_EDITS):
            yield ["**All ten**", *shares(range(kind + 1))]
    yield ["False pairs", *(sum(not is_true(pair) for pair in pairs) for _, pairs in runs)]
    yield ["Seconds, with indexing", *(took for took, _ in runs)]


def exports() -> Iterator[list[object]]:
    """Files of one name before `.rf.` are copies. The peers keep the thresholds of the last table."""
    for folder in (DATA / "augmented/insects", DATA / "augmented/mammograms"):
        paths = photos(folder)
        runs = [timed(lambda: ours("overlap", folder), 1)]
        for name, finder in FINDERS.items():
            took, numbered = timed(lambda: finder(paths, paths), 1)
            scores = named(numbered, paths, paths).items()
            sure = (sorted(pair) for pair, score in scores if score > THRESHOLDS[name])
            runs.append((took, {(a, b) for a, b in sure if a != b}))
        true = [
            sum(a.split(".rf.")[0] == b.split(".rf.")[0] for a, b in found) for _, found in runs
        ]
        yield [f"{folder.name}: copies found", *(f"{count / len(paths):.1%}" for count in true)]
        others = (len(found) - count for (_, found), count in zip(runs, true, strict=True))
        yield [f"{folder.name}: other pairs", *others]
        yield [f"{folder.name}: seconds", *(took for took, _ in runs)]


THRESHOLDS: dict[str, float] = {}
table("Edited copies", ["Edit", "`overlap`", "`locate`", "Files gone", *FINDERS], edited())
table("Real exports", ["", "`overlap`", *FINDERS], exports())
