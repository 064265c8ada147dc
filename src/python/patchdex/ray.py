"""Indexes that are built and searched on many machines, through Ray.

The photos and the shards' directory must have the same paths on every node.
"""

from __future__ import annotations

import itertools
import json
import math
import os
import pathlib
import time
from collections.abc import Sequence
from typing import Any

import ray

from patchdex import _joining, _native
from patchdex._arrays import Path, Paths, as_paths
from patchdex._pictures import Picture
from patchdex.audit import AuditOptions
from patchdex.collection import Collection, _build
from patchdex.model import Model
from patchdex.results import Overlap, Results, to_overlap

# How often a task is run again if its worker dies.
_RETRIES = 5
# A dying worker may hold its shard's lock for some seconds.
_LOCK_WAITS = (1, 2, 4, 8, 16)
_SHARD_LIST = "shards.json"
# Ray starts a task only on a GPU that has its fraction free. Actors live long, so they take the least
# fraction that Ray counts, and a build takes just over half, so that each has a GPU to itself.
_ACTOR_GPU_FRACTION = 0.0001
_BUILD_GPU_FRACTION = 0.51


def _build_shard(path: str, sources: list[str], options: dict[str, Any]) -> dict[str, Any]:
    """A retry goes on from the shard's last commit."""
    model = options.pop("model", None)
    for wait in _LOCK_WAITS:
        try:
            return _build(path, sources, model, options, progress=False)
        except BlockingIOError:
            time.sleep(wait)
    return _build(path, sources, model, options, progress=False)


def _run_overlap_task(paths: list[str], options: dict[str, Any]) -> str:
    """Ray takes only Python functions as tasks."""
    return _native.run_overlap_task(paths, options)


class _Shard:
    """An actor that keeps one shard mapped. It has no other state, so a restart loses nothing."""

    def __init__(self, path: str, device: str) -> None:
        self._path = path
        self._device = device
        self.reopen()

    def reopen(self) -> None:
        with _joining.whole_paths():
            self._collection = Collection(self._path, device=self._device)

    def query(self, queries: Picture, options: dict[str, Any]) -> tuple[int, Results | None]:
        """The ids that the shard has given out, and its hits unless the filters leave it nothing."""
        ids = self._collection.info["next_id"]
        try:
            return ids, self._collection.query(queries, **options)
        except _native.NothingSelected:
            return ids, None

    def locate(self, image: Picture) -> Results:
        return self._collection.locate(image)


def _resources(cpus: int, gpus: float) -> dict[str, Any]:
    return {
        "num_cpus": cpus,
        "num_gpus": gpus,
        "runtime_env": {"env_vars": {"RAYON_NUM_THREADS": str(cpus)}},
    }


def _needs_gpu(device: str) -> bool:
    return device == "cuda"


def _photos_in(shard: str) -> Sequence[str]:
    try:
        return _native.Collection(shard, "cpu").names(whole=True)
    except FileNotFoundError:
        return []


def _deal(photos: Sequence[str], shards: list[str]) -> list[set[str]]:
    """Each photo stays in the shard that has it. New ones go, in runs, to those that have fewest."""
    owner = {photo: number for number, shard in enumerate(shards) for photo in _photos_in(shard)}
    shares: list[set[str]] = [set() for _ in shards]
    for photo in photos:
        if photo in owner:
            shares[owner[photo]].add(photo)
    new = (photo for photo in photos if photo not in owner)
    fair_share = math.ceil(len(photos) / len(shards))
    for share in shares:
        room = max(0, fair_share - len(share))
        share.update(itertools.islice(new, room))
    return shares


def _shareable(picture: Picture) -> Any:
    """A picture in Ray's store. A worker's working directory is not the driver's."""
    return ray.put(os.path.abspath(picture) if isinstance(picture, str | os.PathLike) else picture)


class ShardedCollection:
    """The shards in `folder`, each served by an actor. Ids are those that `merge` would give.

    An actor searches on `cpus` threads. It reserves no core, so there may be more shards than cores.
    """

    def __init__(self, folder: Path, *, cpus: int = 1, device: str = "auto") -> None:
        root = pathlib.Path(folder).absolute()
        self.paths = [str(root / name) for name in json.loads((root / _SHARD_LIST).read_text())]
        self._cpus = cpus
        self._device = device
        actor: Any = ray.remote(_Shard)
        actor = actor.options(
            max_restarts=-1,
            max_task_retries=_RETRIES,
            scheduling_strategy="SPREAD",
            **{**_resources(cpus, _ACTOR_GPU_FRACTION * _needs_gpu(device)), "num_cpus": 0},
        )
        self._actors = [actor.remote(path, device) for path in self.paths]

    @classmethod
    def build(
        cls, folder: Path, sources: Paths, shards: int, *, cpus: int = 1, **options: Any
    ) -> ShardedCollection:
        """Build each of `shards` as a task with `cpus` cores. `options` go to `Collection.build`.

        Running it again finishes an interrupted build, and takes in any photos that are new.
        """
        root = pathlib.Path(folder).absolute()
        names = [f"shard-{i}-of-{shards}" for i in range(shards)]
        if shards < 1:
            raise ValueError("there must be at least one shard")
        if (root / _SHARD_LIST).exists():
            raise ValueError(f"{root} is built already; open it, and call update")
        if any(other.name not in names for other in root.glob("shard-*-of-*")):
            raise ValueError(f"{root} was begun with another number of shards")
        _build_all([str(root / name) for name in names], sources, cpus, options)
        (root / _SHARD_LIST).write_text(json.dumps(names))
        return cls(root, cpus=cpus, device=options.get("device", "auto"))

    def update(self, sources: Paths, *, prune: bool = False) -> dict[str, int]:
        """As `Collection.update`. It returns how many were `encoded`, `unchanged` and `pruned`.

        On a shared drive, a file that another machine deletes is gone for its readers too. So the
        old files are kept until every actor has moved to the new commit.
        """
        model = Collection(self.paths[0]).model
        options = {"prune": prune, "device": self._device, "model": model, "keep_old_files": True}
        try:
            summaries = _build_all(self.paths, sources, self._cpus, options)
        finally:
            ray.get([actor.reopen.remote() for actor in self._actors])
        for path in self.paths:
            _native.Collection.sweep(path)
        return {
            name: sum(each[name] for each in summaries)
            for name in ("encoded", "unchanged", "pruned")
        }

    def query(self, queries: Picture, **options: Any) -> Results:
        """As `Collection.query`. When ranking by pixels, each shard has a shortlist of its own."""
        shared = _shareable(queries)
        parts = ray.get([actor.query.remote(shared, options) for actor in self._actors])
        k = options.get("k")
        if k is None and options.get("radius") is None:
            k = _native.DEFAULT_K
        return _joining.hits(parts, k)

    def locate(self, image: Picture) -> Results:
        """As `Collection.locate`."""
        shared = _shareable(image)
        return _joining.places(ray.get([actor.locate.remote(shared) for actor in self._actors]))

    def overlap(
        self,
        other: ShardedCollection | Collection | None = None,
        *,
        groups: bool = False,
        drop: bool = False,
        **audit_options: Any,
    ) -> Overlap:
        """As `Collection.overlap`. Every two shards are compared in a task of their own."""
        options = AuditOptions(**audit_options).to_native(groups, drop)
        sets = [self.paths]
        if other is not None:
            sets.append([other.path] if isinstance(other, Collection) else other.paths)
        sets = [[path for path in paths if _photos_in(path)] for paths in sets]
        run: Any = ray.remote(_run_overlap_task)
        run = run.options(max_retries=_RETRIES, **_resources(self._cpus, 0))
        tasks = _native.list_overlap_tasks([len(paths) for paths in sets], options)
        pairs = ray.get([run.remote([sets[i][j] for i, j in task], options) for task in tasks])
        results = list(zip(tasks, pairs, strict=True))
        return to_overlap(_native.join_overlap_tasks(sets, results, options))


def _build_all(
    shards: list[str], sources: Paths, cpus: int, options: dict[str, Any]
) -> list[dict[str, Any]]:
    """Lists the photos once, so that each is in one shard whatever is added meanwhile."""
    paths = [os.path.abspath(path) for path in as_paths(sources)]
    model = options.get("model") or "search"
    if not isinstance(model, Model):
        model = Model(model)
    photos = _native.Collection.photos_at(paths, model._native)
    task: Any = ray.remote(_build_shard)
    task = task.options(
        max_retries=_RETRIES,
        **_resources(cpus, _BUILD_GPU_FRACTION * _needs_gpu(options.get("device", "auto"))),
    )
    tasks = [
        task.remote(shard, paths, {**options, "shard": (number, len(shards)), "assigned": share})
        for number, (shard, share) in enumerate(zip(shards, _deal(photos, shards), strict=True))
    ]
    return list(ray.get(tasks))
