"""Shards on a real Ray cluster of two nodes, on loopback."""

import functools
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pandas as pd
import pytest
from conftest import SAMPLES

os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
import ray
from patchdex import Collection
from patchdex.ray import ShardedCollection
from PIL import Image
from ray.cluster_utils import Cluster


@pytest.fixture(scope="module", autouse=True)
def cluster():
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    # Ray only counts GPUs, so this one need not exist.
    head = {**node, "include_dashboard": False, "num_gpus": 1}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    cluster.add_node(**node)
    ray.init(cluster.address, _node_ip_address="127.0.0.1")
    assert len(ray.nodes()) == 2
    yield
    ray.shutdown()
    cluster.shutdown()


def kill_a_user_of(directory, name, killed):
    """Kills the first other process that has a file of this `name` below `directory` open or mapped."""
    deadline = time.monotonic() + 60
    while not killed and time.monotonic() < deadline:
        for process in Path("/proc").glob("[0-9]*"):
            try:
                files = [os.readlink(fd) for fd in (process / "fd").iterdir()] + (
                    process / "maps"
                ).read_text().split()
            except OSError:
                continue
            if int(process.name) != os.getpid() and any(
                f.startswith(str(directory)) and name in f for f in files
            ):
                os.kill(int(process.name), signal.SIGKILL)
                killed.append(process.name)
                return


def test_hits_equal_the_merged_index_though_workers_are_killed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory, builders, searchers = tmp_path / "shards", [], []
    killer = threading.Thread(target=kill_a_user_of, args=(directory, "patchdex.lock", builders))
    killer.start()
    shards = ShardedCollection.build(directory, SAMPLES, 3, stride=1)
    killer.join()
    merged = Collection.merge(shards.paths, "merged")
    assert builders and merged.info["photos"] == 6

    def same(**options):
        found, expected = (
            pd.DataFrame(each.query(SAMPLES / "coffee.png", **options)) for each in (shards, merged)
        )
        return len(found) > 0 and found.equals(expected)

    assert same(at=[(7, 9), (300, 200)], radius=9)
    assert same(at=(7, 9), per_image=2, exclude="*.png")
    killer = threading.Timer(0.2, kill_a_user_of, (directory, ".segment", searchers))
    killer.start()
    assert same(k=50)
    killer.join()
    assert searchers and same(at=(7, 9))


def test_photos_that_are_added_later_are_each_in_one_shard(workspace):
    ShardedCollection.build("shards", "photos", 3)
    # As if the build had been interrupted.
    os.remove("shards/shards.json")
    shutil.rmtree("shards/shard-1-of-3")
    cat = Image.open("photos/chelsea.png")
    cat.crop((50, 50, 300, 250)).save("photos/a-part.png")
    shards = ShardedCollection.build("shards", "photos", 3)
    cat.rotate(20).save("photos/z-turned.jpg")
    os.remove("photos/coffee.png")
    assert shards.update("photos", prune=True) == {"encoded": 1, "unchanged": 6, "pruned": 1}
    held = [photo for path in shards.paths for photo in Collection(path).photos]
    assert sorted(held) == sorted(f"photos/{name}" for name in os.listdir("photos"))

    merged = Collection.merge(shards.paths, "merged")
    crop = cat.crop((120, 80, 280, 220))
    found, expected = (each.locate(crop) for each in (shards, merged))
    assert [os.path.relpath(path) for path in found["path"]] == list(expected["path"])
    assert len(found["path"]) == 3 and list(found["x"]) == list(expected["x"])
    found, expected = (each.overlap(groups=True) for each in (shards, merged))
    for side in ("path_a", "path_b"):
        assert [os.path.relpath(path) for path in found[side]] == list(expected[side])
    assert {os.path.relpath(path): group for path, group in found.groups.items()} == expected.groups
    assert found.affected_percent == pytest.approx(expected.affected_percent)

    assert found.kinds == expected.kinds
    found, expected = (
        each.overlap(drop=True, kinds=["identical", "copy"]) for each in (shards, merged)
    )
    assert [os.path.relpath(path) for path in found.drop] == expected.drop
    other = Collection.build("other", [("leak", crop)])
    found, expected = (each.overlap(other, groups=True, drop=True) for each in (shards, merged))
    assert [os.path.relpath(path) for path in found.drop] == expected.drop and found.drop
    assert found.table == expected.table and list(found["group"]) == list(expected["group"])


def test_an_update_finishes_while_actors_use_the_only_gpu(workspace, monkeypatch) -> None:
    monkeypatch.setattr("patchdex.ray._needs_gpu", lambda device: True)
    monkeypatch.setattr(ray, "get", functools.partial(ray.get, timeout=120))
    shards = ShardedCollection.build("shards", "photos", 1)
    assert len(shards.query("photos/coffee.png", at=(7, 9), k=1)["id"]) == 1
    shutil.copy("photos/coffee.png", "photos/leak.png")
    with pytest.raises(ValueError, match="stale"):
        shards.overlap()
    assert shards.update("photos")["encoded"] == 1


def test_refined_shards_rank_as_one_index_does(workspace: Path) -> None:
    sources = ["a.png", "b.png"]
    for source, name in zip(sources, ("chelsea.png", "rocket.jpg"), strict=True):
        Image.open(f"photos/{name}").crop((100, 100, 200, 160)).save(source)
    shards = ShardedCollection.build("shards", sources, 2, refine=True)
    options = {"at": [(120, 80)]}
    found = shards.query("photos/coffee.png", **options)
    expected = Collection.build("index", sources, refine=True).query("photos/coffee.png", **options)
    assert found["estimated"].all()
    # Shards name their photos by absolute paths.
    assert (
        pd.DataFrame(found).drop(columns="path").equals(pd.DataFrame(expected).drop(columns="path"))
    )
