"""The Python package."""

import io
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from conftest import SAMPLES
from patchdex import Collection, HammingIndex, Model, read_photo
from PIL import Image

CAT = SAMPLES / "chelsea.png"


def random_codes(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, 12), dtype=np.uint8)


def test_the_examples_in_the_docs_run(workspace):
    blocks = re.findall(
        r"```python\n(.*?)```", (SAMPLES.parents[1] / "docs/python.md").read_text(), re.S
    )
    names = {}
    for block in (block for block in blocks if "patchdex.ray" not in block):
        exec(block, names)
    assert names["hits"]["hamming"][0] == 0 and names["distances"][0, 0] == 0


def test_every_form_of_an_image_gives_the_same_codes(tmp_path):
    model, pixels = Model(), read_photo(CAT)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.png", exif=exif)
    forms = [
        str(CAT),
        CAT.read_bytes(),
        Image.open(CAT),
        Image.open(tmp_path / "turned.png"),
        np.asfortranarray(pixels),
    ]
    for form in forms:
        assert np.array_equal(model.encode(form), model.encode(CAT))
    patches = pixels[:5, :50].reshape(5, 10, 5, 3).transpose(1, 0, 2, 3)
    assert np.array_equal(model.encode_patches(patches), model.encode(CAT)[0, :10])
    assert np.abs(model.decode(model.encode(CAT), (451, 300)).astype(int) - pixels).mean() < 5


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the kernel's count of pages")
def test_contiguous_input_is_not_copied():
    """A fresh process's peak sees what Rust allocates too."""
    program = """
import re, numpy, patchdex
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
model, patches = patchdex.Model(), numpy.ones((2_000_000, 5, 5, 3), numpy.uint8)
for input in (patches, patches[::-1]):
    before = peak()
    model.encode_patches(input)
    print((peak() - before) / patches.nbytes)
"""
    contiguous, reversed = map(
        float, subprocess.check_output([sys.executable, "-c", program]).split()
    )
    assert contiguous < 0.5 < reversed


def test_the_hamming_index_agrees_with_numpy():
    codes, queries, index = random_codes(5000), random_codes(20, 1), HammingIndex()
    assert index.search(queries, 5)[1].shape == (20, 0)
    index.add(np.asfortranarray(codes))
    truth = np.unpackbits(codes ^ queries[:, None], axis=2).sum(2)
    distances, ids = index.search(queries, 7)
    assert np.array_equal(ids, truth.argsort(axis=1, kind="stable")[:, :7])
    assert np.array_equal(distances, np.sort(truth)[:, :7])
    assert np.array_equal(np.diff(index.range_search(queries, 36)[0]), (truth <= 36).sum(1))
    assert index.remove_ids(ids[0, :2]) == 2 and index.search(queries[0], 1)[1][0, 0] == ids[0, 2]


def test_a_query_gives_the_table_of_the_command_and_a_picture(photos):
    hits = photos.query("photos/coffee.png", at=[(52, 31), (7, 9)], k=3)
    line = "query index photos/coffee.png --at 52,31 --at 7,9 -k 3 --format csv"
    printed = subprocess.check_output([sys.executable, "-m", "patchdex", *line.split()])
    assert pd.DataFrame(hits).values.tolist() == pd.read_csv(io.BytesIO(printed)).values.tolist()
    assert "data:image/png" in hits._repr_html_()
    line = "query index photos/chelsea.png -k 1 --format csv"
    printed = pd.read_csv(
        io.BytesIO(subprocess.check_output([sys.executable, "-m", "patchdex", *line.split()]))
    )
    tiles = pd.DataFrame(photos.query("photos/chelsea.png", k=1))
    assert list(tiles) == list(printed) and tiles.values.tolist() == printed.values.tolist()


def test_an_overlap_accounts_for_every_file_and_survives_pickling(photos):
    os.mkdir("test")
    Image.open(CAT).save("test/cat.jpg")
    for name in ("test/empty.jpg", "test/notes.txt"):
        open(name, "w").close()
    with pytest.warns(UserWarning, match="empty.jpg"):
        pairs = pickle.loads(pickle.dumps(photos.overlap("test", groups=True)))
    assert pairs.groups["test/cat.jpg"] == pairs.groups["photos/chelsea.png"]
    assert [file["path"] for file in pairs.unread] == ["test/empty.jpg"]
    assert pairs.passed_over == {"other": 1} and pairs.affected_percent == 100


def test_hits_in_a_changed_file_give_a_warning(photos):
    Image.open("photos/coffee.png").save("photos/chelsea.png")
    with pytest.warns(UserWarning, match="chelsea.png has changed"):
        photos.query(CAT, at=(120, 80))
    assert list(photos.locate(CAT)["file"]) == ["changed"]


def test_locate_and_overlap_give_tables_and_pages(photos):
    found = photos.locate(read_photo(CAT)[87:159, 133:229])
    assert pd.DataFrame(found).loc[0, ["path", "x", "y"]].tolist() == [
        "photos/chelsea.png",
        133,
        87,
    ]
    assert list(photos.locate(np.zeros((40, 40), np.uint8))["status"]) == ["too-little-detail"]
    Image.open(CAT).crop((50, 50, 300, 250)).save("photos/part.png")
    photos.update("photos")
    pairs = photos.overlap(groups=True)
    assert list(pairs["path_b"]) == ["photos/part.png"] and pairs.affected_percent == pytest.approx(
        200 / 7
    )
    assert (
        pairs.groups["photos/part.png"]
        == pairs.groups["photos/chelsea.png"]
        != pairs.groups["photos/rocket.jpg"]
    )
    assert "image/jpeg" in found._repr_html_() and "image/jpeg" in pairs._repr_html_()


def test_regions_have_their_geometry_and_transparent_pixels_do_not_count(photos):
    turned = Image.open(CAT).crop((120, 60, 280, 220)).convert("RGBA")
    turned = turned.rotate(-30, Image.Resampling.BICUBIC, expand=True)
    for image in (turned, np.asarray(turned)):
        (place,) = pd.DataFrame(photos.locate(image)).itertuples()
        assert place.angle == pytest.approx(30, abs=0.5)
        assert np.abs(np.ptp(place.corners, axis=0) - 160).max() < 4
        x, y, w = place.homography @ (200, 140, 1)
        assert (x / w, y / w) == pytest.approx((turned.width / 2, turned.height / 2), abs=1)
    os.mkdir("test")
    Image.open(CAT).crop((120, 60, 280, 220)).save("test/part.png")
    pairs = photos.overlap("test")
    assert list(pairs["kind"]) == ["part"] and pairs["homography"][0].shape == (3, 3)
    with pytest.raises(ValueError, match="from 0 to 1"):
        photos.overlap("test", min_overlap=5)


def test_overlap_takes_a_folder_and_an_update_counts_its_work(photos):
    os.mkdir("test")
    Image.open(CAT).resize((64, 64)).save("test/small.jpg")
    pairs = photos.overlap("test")
    assert list(pairs["path_a"]) == ["photos/chelsea.png"] and pairs.affected_percent == 100
    assert photos.update(["photos", "test"])["encoded"] == 1


def test_hits_in_arrays_give_their_rows(photos):
    codes = random_codes(50)
    np.save("codes.npy", codes)
    photos.update("codes.npy")
    hits = photos.query(codes[7:9], k=1)
    assert list(hits["row"]) == [7, 8] and "data:image/png" in hits._repr_html_()


def test_mistakes_raise_ordinary_exceptions(photos):
    for error, call in [
        (FileNotFoundError, lambda: Collection("nowhere")),
        (FileNotFoundError, lambda: Model().encode("nothing.png")),
        (FileExistsError, lambda: Collection.build("photos", "photos")),
        (TypeError, lambda: Model().encode_patches(np.zeros((3, 5, 5, 3)))),
        (ValueError, lambda: Model().encode_patches(np.zeros((3, 3, 5, 5), np.uint8))),
        (ValueError, lambda: Model().decode(Model().encode(CAT), (300, 451))),
        (ValueError, lambda: photos.query(CAT, at=(999, 0))),
        (ValueError, lambda: photos.query(CAT, at=(-1, 0))),
        (ValueError, lambda: photos.query(CAT, rank="best")),
        (ValueError, lambda: HammingIndex("index").add(random_codes(1))),
    ]:
        with pytest.raises(error):
            call()
    open("photos/empty.jpg", "w").close()
    with pytest.warns(UserWarning, match="empty.jpg: is empty"):
        photos.update("photos")


def use(model, photos, index):
    codes = model.encode(CAT).reshape(-1, 12)
    return (
        photos.query(codes, k=1)["id"].sum(),
        index.search(codes, 1)[1].sum(),
        Collection.build(f"{os.getpid()}", "photos").info["patches"],
    )


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_models_and_indexes_work_in_other_processes(photos, method):
    index = HammingIndex()
    index.add(random_codes(1000))
    things = (Model(), photos, index)
    expected = use(*things)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert (
            pool.apply_async(use, things).get(60)
            == expected
            == use(*pickle.loads(pickle.dumps(things)))
        )


def test_ctrl_c_stops_training_while_other_threads_run():
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        Model.train(SAMPLES, recipe="paper-gray", steps=10_000_000)


def test_an_index_has_one_length_of_code(tmp_path) -> None:
    index = HammingIndex(tmp_path / "index")
    index.add(np.array([0x0102, 0x0103], np.uint64))
    index = HammingIndex(tmp_path / "index")
    assert index.codes([0]).tolist() == [[2, 1, 0, 0, 0, 0, 0, 0]]
    assert index.search(index.codes([0]), 2)[0].tolist() == [[0, 1]]
    assert [column.tolist() for column in index.pairs(1)] == [[0], [1], [1]]
    for call in (index.add, lambda codes: index.search(codes, 1)):
        with pytest.raises(ValueError, match="8 bytes, not 12"):
            call(random_codes(1))


def test_an_iterable_may_call_patchdex_on_one_thread(workspace) -> None:
    program = """
import patchdex
cat = patchdex.read_photo("photos/chelsea.png")
def crop_images():
    for x in (0, 100, 200):
        yield patchdex.Collection.build(f"inner-{x}", [cat[:50, x : x + 50]]).decode("0")
assert len(patchdex.Collection.build("outer", crop_images()).photos) == 3
"""
    environment = os.environ | {"RAYON_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=120)
