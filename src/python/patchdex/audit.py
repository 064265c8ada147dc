"""Finding what sets of photos share, and splitting a dataset so that nothing leaks."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from patchdex import _native
from patchdex._arrays import Path, Paths, as_paths
from patchdex._pictures import Sources, as_sources
from patchdex._progress import Listener, listening
from patchdex.results import Overlap, to_columns, to_overlap

if TYPE_CHECKING:
    from patchdex.collection import Collection


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    """The options that `overlap`, `split` and Ray share. `None` is the command's default."""

    kinds: str | Sequence[str] | None = None
    min_score: float | None = None
    min_overlap: float | None = None
    min_coverage: float | None = None
    thorough: bool = False
    group_by: str | None = None
    groups_from: Path | None = None
    decisions: Path | None = None

    def to_native(self, groups: bool = False, drop: bool = False) -> dict[str, object]:
        kinds = self.kinds if isinstance(self.kinds, str | None) else ",".join(self.kinds)
        return asdict(self) | {"kinds": kinds, "groups": groups, "drop": drop}


def overlap(
    *sets: Collection | Sources,
    groups: bool = False,
    drop: bool = False,
    range: tuple[float, float] | None = None,
    progress: bool = True,
    **options: Any,
) -> Overlap:
    """The photos that share a region, between sets or within the only one.

    Each set is compared with every later one. A set is a collection, or any sources that
    `Collection.build` takes, which are indexed for the call. `options` are `kinds`, `min_score`,
    `min_overlap`, `min_coverage`, `thorough`, `group_by`, `groups_from` and `decisions`, as for `patchdex overlap`.
    """
    native_options = AuditOptions(**options).to_native(groups, drop)
    with listening(progress) as listener:
        return to_overlap(
            _native.overlap(_open_sets(sets, range, listener), native_options, listener)
        )


def _open_sets(
    sets: Sequence[Any], value_range: tuple[float, float] | None, listener: Listener
) -> list[_native.Collection]:
    """The index of each set. Where a set is not one, a temporary one is made as the first index was."""
    opened = [getattr(each, "_native", None) for each in sets]
    template = next(filter(None, opened), None)
    return [
        native or _native.Collection.temporary(*as_sources(each), template, listener, value_range)
        for native, each in zip(opened, sets, strict=True)
    ]


def split(
    paths: Paths,
    output: Path | None = None,
    *,
    ratios: Mapping[str, float] | None = None,
    folds: int | None = None,
    unique: bool = False,
    link: bool = False,
    range: tuple[float, float] | None = None,
    seed: int = _native.DEFAULT_SPLIT_SEED,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Write a new dataset in which photos that share content are all on one side, as `patchdex split` does.

    It returns the `sets` with their sizes, the counts of the `classes`, the number of copies `dropped`, the
    files and records that were `omitted`, and the `account` of the images that could not be read. Without
    `output` it writes nothing, and returns the `manifest` too. `options` are those of `overlap`.
    """
    text = None if ratios is None else ",".join(f"{name}={share}" for name, share in ratios.items())
    settings = {
        "output": output,
        "ratios": text,
        "folds": folds,
        "unique": unique,
        "link": link,
        "range": range,
        "seed": seed,
    }
    native_options = AuditOptions(**options).to_native()
    with listening(progress) as listener:
        outcome, manifest = _native.split(as_paths(paths), settings, native_options, listener)
    return dict(json.loads(outcome)) | (
        {} if manifest is None else {"manifest": to_columns(manifest)}
    )
