"""Collections: indexes that know which photo each patch came from."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from patchdex import _native, audit
from patchdex._arrays import CODE_BYTES, Bytes, Path, Paths, as_codes, as_ids, as_paths
from patchdex._pictures import Picture, Sources, as_native, as_sources, is_shown
from patchdex._progress import listening
from patchdex.model import Model
from patchdex.results import Field, Overlap, Pixels, Results, framed, inline, to_columns

# The queries that a notebook draws.
_SHEET_ROWS = 16
# The options of a build that leave an index's settings as they are.
_NEUTRAL_OPTIONS: dict[str, object] = {
    "keypoint_model": None,
    "stride": None,
    "range": None,
    "assigned": None,
    "pixels": False,
    "refine": False,
    "prune": False,
    "strict": False,
    "keep_old_files": False,
    "shard": (0, 1),
    "device": "auto",
}
_Positions = tuple[int, int] | Iterable[tuple[int, int]]


class _Queries(NamedTuple):
    rows: Bytes
    are_patches: bool
    """Whether the rows are patches rather than codes."""
    tiles: NDArray[np.int64] | None = None
    """The `x` and `y` of each, if they are all the tiles of an image."""


class Collection:
    """The index in the folder `path`, as of its last commit. A pickled one holds only its path."""

    def __init__(self, path: Path, *, device: str = "auto") -> None:
        self.path = os.path.abspath(path)
        self._device = device
        self._reopen()

    def _reopen(self) -> None:
        self._native = _native.Collection(self.path, self._device)
        self.model = Model(self._native.model())

    @classmethod
    def build(
        cls,
        path: Path,
        sources: Sources,
        *,
        model: Model | Path | None = None,
        keypoint_model: Path | None = None,
        stride: int | None = None,
        range: tuple[float, float] | None = None,
        pixels: bool = False,
        refine: bool = False,
        prune: bool = False,
        strict: bool = False,
        shard: tuple[int, int] = (0, 1),
        device: str = "auto",
        progress: bool = True,
    ) -> Collection:
        """Index photos, folders, archives or `.npy` files, or bring the index at `path` up to date.

        `sources` may instead be any iterable of images, or of pairs of a name and an image. An
        image without a name is named by its number, from 0.

        The options are those of `patchdex index`. A photo that cannot be read gives a warning.
        """
        options = {
            "keypoint_model": keypoint_model,
            "stride": stride,
            "range": range,
            "pixels": pixels,
            "refine": refine,
            "prune": prune,
            "strict": strict,
            "shard": shard,
            "device": device,
        }
        _build(path, sources, model, options, progress)
        return cls(path, device=device)

    @classmethod
    def merge(
        cls, inputs: Paths, output: Path, *, partial: bool = False, progress: bool = True
    ) -> Collection:
        """Join indexes into a new one, numbering their ids one after another.

        Shards must all be there, unless the merge is `partial`.
        """
        with listening(progress) as listener:
            _native.Collection.merge(as_paths(inputs), output, partial, listener)
        return cls(output)

    def update(
        self, sources: Sources, *, prune: bool = False, progress: bool = True
    ) -> dict[str, Any]:
        """Encode the photos that are new or changed; with `prune`, drop those that are gone.

        It returns how many were `encoded`, `unchanged`, `moved` and `pruned`, and by cause or kind
        `skipped` and `passed_over`. Images without names are numbered on from those that it has.
        """
        numbers = [int(name) for name in self._native.names(whole=True) if name.isdecimal()]
        first = max(numbers, default=-1) + 1
        options = {"prune": prune, "device": self._device}
        summary = _build(self.path, sources, None, options, progress, first)
        self._reopen()
        return summary

    def remove(self, photos: Paths) -> int:
        """Take photos, or whole folders of them, out of the index, and return their number."""
        removed = _native.Collection.remove(self.path, as_paths(photos))
        self._reopen()
        return removed

    def compact(self) -> None:
        """Rewrite the index without what was removed."""
        _native.Collection.compact(self.path)
        self._reopen()

    @property
    def info(self) -> dict[str, Any]:
        """What `patchdex info` prints, and `next_id`."""
        return dict(json.loads(self._native.info()))

    @property
    def unread(self) -> list[dict[str, str]]:
        """The `path`, `cause` and `message` of each picture that its builds could not read."""
        return list(json.loads(self._native.account())["unread"])

    @property
    def photos(self) -> list[str]:
        """The paths of its photos and arrays, in order of id."""
        return self._native.names(whole=False)

    def query(
        self,
        queries: Picture,
        *,
        at: _Positions | None = None,
        k: int | None = None,
        radius: int | None = None,
        effort: int | None = None,
        rank: str | None = None,
        shortlist: int | None = None,
        per_image: int | None = None,
        only: Paths = (),
        exclude: Paths = (),
    ) -> Results:
        """The nearest patches, in the columns of `patchdex query`, whose options these are.

        `queries` is `(N, 12)` codes, `(N, 5, 5, 3)` patches, or an image. Of an image, the patches
        whose top-left pixels are `at` are queried, or else all its tiles.
        """
        native = self._native
        rows, are_patches, tiles = self._queries(queries, at)
        options = _settings(
            k=k,
            radius=radius,
            effort=effort,
            rank=rank,
            shortlist=shortlist,
            per_image=per_image,
            only=only,
            exclude=exclude,
        )
        hits = native.query(rows, are_patches, options)
        if hits["warning"]:
            warnings.warn(hits["warning"], stacklevel=2)
        numbers = hits["numbers"].reshape(-1, len(hits["columns"]))
        results = Results(zip(hits["columns"], numbers.T, strict=True))
        results["path"] = np.array(hits["paths"], dtype=object)[results["path"]]
        if not native.has_arrays():
            del results["row"]
        if hits["rmse"] is not None:
            results["rmse"] = hits["rmse"]
        if hits["estimated"]:
            results["estimated"] = np.ones(len(results["id"]), bool)
        if tiles is not None:
            if isinstance(queries, str | os.PathLike):
                results["query_path"] = np.full(len(numbers), os.fspath(queries), object)
            results["query_x"], results["query_y"] = tiles[results["query"]].T
        drawn = rows[:_SHEET_ROWS].copy()
        results._draw = lambda: inline(native.sheet(drawn, are_patches, options))
        return results

    def _queries(self, queries: Picture, at: _Positions | None) -> _Queries:
        """Codes and patches as they are, or the patches that are cut from an image."""
        if isinstance(queries, np.ndarray) and at is None:
            if queries.ndim <= 2 and queries.shape[-1:] == (CODE_BYTES,):
                return _Queries(as_codes(queries), are_patches=False)
            if queries.ndim == 4:
                return _Queries(self.model._rows(queries), are_patches=True)
        positions = None if at is None else _positions(at)
        pixels = queries if is_shown(queries) else self._native.read(as_native(queries))
        patches = self._native.cut(pixels, positions).reshape(-1, *self.model.patch_shape)
        tiles = _tiles(pixels, self.model.patch_shape[0]) if at is None else None
        return _Queries(self.model._rows(patches), are_patches=True, tiles=tiles)

    def similar(
        self,
        image: Picture,
        box: tuple[int, int, int, int] | None = None,
        *,
        mask: NDArray[np.bool_] | None = None,
        k: int | None = None,
        per_image: int | None = None,
        only: Paths = (),
        exclude: Paths = (),
    ) -> Results:
        """The regions that look most like `image`, or like its `box` of `(x, y, width, height)`.

        Transparent pixels do not count, and nor do those where `mask`, of the image's size, is false.
        """
        options = _settings(k=k, per_image=per_image, only=only, exclude=exclude)
        counted = None if mask is None else np.ascontiguousarray(mask, bool).view(np.uint8)
        search = partial(self._native.similar, as_native(image), box, counted, options)
        found = search(draw=False)
        if found["warning"]:
            warnings.warn(found["warning"], stacklevel=2)
        results = Results(to_columns(found["hits"]))
        results._draw = lambda: inline(cast(Bytes, search(draw=True)["sheet"]))
        return results

    def field(self, image: Picture, *, stride: int | None = None, **options: Any) -> Field:
        """The nearest patches of every patch of `image` at `stride`. The options are those of `query`."""
        found = self._native.field(
            as_native(image), self.model._stride(stride), _settings(**options), paint=False
        )
        shape = found["shape"]
        return Field(
            ids=found["ids"].view(np.int64).reshape(shape),
            hamming=found["hamming"].reshape(shape),
            rmse=None if found["rmse"] is None else found["rmse"].reshape(shape),
        )

    def rebuild(self, image: Picture, *, stride: int | None = None, **options: Any) -> Bytes:
        """`image` painted from its `field`: each pixel is the mean of all the hits that cover it."""
        found = self._native.field(
            as_native(image), self.model._stride(stride), _settings(**options), paint=True
        )
        return cast(Bytes, found["painted"])

    def codes(self, ids: ArrayLike) -> Bytes:
        """The codes of the patches `ids`, with one more axis of 12 bytes."""
        wanted = as_ids(ids)
        return self._native.codes(wanted.ravel()).reshape(*wanted.shape, CODE_BYTES)

    def patches(self, ids: ArrayLike, margin: int = 0) -> Pixels:
        """The pixels of the patches `ids`, each with `margin` more on every side.

        They are its own if those are kept or on disk, and else decoded.
        """
        wanted = as_ids(ids)
        values, original = self._native.patches(wanted.ravel(), margin)
        side, _, channels = self.model.patch_shape
        side += 2 * margin
        return Pixels(
            values.reshape(*wanted.shape, side, side, channels), original.reshape(wanted.shape)
        )

    def pixels(self, photo: Path) -> Pixels:
        """A photo's own pixels if those are kept or on disk, and else its reconstruction."""
        return Pixels(*self._native.pixels(photo))

    def decode(self, photo: Path) -> Bytes:
        """A photo rebuilt from the index alone. `photo` is its path, or the end of it."""
        return self._native.decode(photo)

    def locate(self, image: Picture) -> Results:
        """Every place where `image` appears, best first; or one row whose status says why none.

        Its transparent pixels do not count.
        """
        search = partial(self._native.locate, as_native(image), "image")
        found = search(draw=False)
        places = to_columns(found["places"])
        if found["status"] != "match":
            places = {name: np.array([None]) for name in places}
        results = Results(status=np.full(len(places["path"]), found["status"]), **places)
        results._draw = lambda: framed(search(draw=True)["page"])
        return results

    def overlap(self, other: Collection | Sources | None = None, **options: Any) -> Overlap:
        """The photos of `other` that share a region with one of these, or these with each other.

        The options are those of `patchdex.overlap`.
        """
        return audit.overlap(self, *([] if other is None else [other]), **options)

    def __reduce__(self) -> tuple[type[Collection], tuple[str]]:
        return Collection, (self.path,)

    def __repr__(self) -> str:
        return f"Collection({self.path!r})"


def _build(
    path: Path,
    sources: Sources,
    model: Model | Path | None,
    options: Mapping[str, object],
    progress: bool,
    first_number: int = 0,
) -> dict[str, Any]:
    """Builds or updates an index, and returns the summary."""
    chosen = model if model is None or isinstance(model, Model) else Model(model)
    paths, pictures = as_sources(sources, first_number)
    with listening(progress) as listener:
        summary = _native.Collection.build(
            path,
            paths,
            pictures,
            chosen._native if chosen else None,
            {**_NEUTRAL_OPTIONS, **options},
            listener,
        )
    return dict(json.loads(summary))


def _settings(*, only: Paths = (), exclude: Paths = (), **others: object) -> dict[str, object]:
    """The settings of a search, with `None` for those that are not given."""
    settings = dict.fromkeys(["k", "radius", "effort", "rank", "shortlist", "per_image"])
    if unknown := others.keys() - settings.keys():
        raise TypeError(f"unknown options: {sorted(unknown)}")
    return {**settings, **others, "only": as_paths(only), "exclude": as_paths(exclude)}


def _positions(at: _Positions) -> list[tuple[int, int]]:
    """One position or several, as a list."""
    positions = [(int(x), int(y)) for x, y in np.array(list(at)).reshape(-1, 2)]
    if any(x < 0 or y < 0 for x, y in positions):
        raise ValueError("a position counts pixels from the top left, so it is not negative")
    return positions


def _tiles(pixels: Bytes, side: int) -> NDArray[np.int64]:
    """The `x` and `y` of each tile. The last row and column move back to end at the edge."""
    height, width = pixels.shape[:2]
    across = np.minimum(np.arange(0, width, side), width - side)
    down = np.minimum(np.arange(0, height, side), height - side)
    return np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
