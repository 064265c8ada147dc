"""Datasets as people keep them: in memory, in Parquet files, and from microscopes and satellites."""

import io
import os
import shutil
import subprocess
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from conftest import SAMPLES
from patchdex import Collection, Model, read_photo
from PIL import Image

CAT = read_photo(SAMPLES / "chelsea.png")
COFFEE = read_photo(SAMPLES / "coffee.png")
PARTS = [COFFEE[y : y + 100, x : x + 100] for y in range(0, 400, 100) for x in (0, 200, 400)]


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_any_iterable_of_images_is_a_dataset(workspace):
    forms = [PARTS[0], Image.fromarray(PARTS[1]), png(PARTS[2]), np.moveaxis(PARTS[3], 2, 0) / 255]
    images = Collection.build("index", iter(forms), pixels=True)
    assert images.photos == ["0", "1", "2", "3"]
    for number, part in enumerate(PARTS[:4]):
        hit = images.query(part, at=(50, 50), k=1, only=str(number))
        assert hit["rmse"][0] == 0
    assert images.update(np.stack(PARTS[4:6]))["encoded"] == 2
    assert images.update({"cat": CAT, "0": PARTS[0]})["unchanged"] == 1
    pairs = images.overlap([("leak", CAT[50:250, 100:400]), ("other", PARTS[9])])
    assert (list(pairs["path_a"]), list(pairs["path_b"])) == (["cat"], ["leak"])
    assert images.photos[4:] == ["4", "5", "cat"] and images.remove("cat") == 1


def test_images_without_files_are_compared_whatever_their_names(workspace):
    images = Collection.build("index", {"cat": CAT, "cat_small": CAT, "masks/cat": CAT})
    assert images.overlap().affected_percent == 100


def test_an_iterable_is_streamed_and_its_error_keeps_what_was_encoded(workspace):
    def frames():
        for number in range(10_000):
            if number == 200:
                raise OSError("the camera is gone")
            yield f"frame {number}", np.roll(PARTS[0], number, axis=0)

    with pytest.raises(OSError, match="camera"):
        Collection.build("index", frames())
    assert Collection("index").info["photos"] > 100
    with pytest.raises(ValueError, match="two pictures are named a"):
        Collection.build("other", [("a", PARTS[0]), ("a", PARTS[1])])
    with pytest.raises(TypeError, match="take the image out"):
        Collection.build("other", [(PARTS[0], 7)])


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "none"])
def test_each_row_of_a_parquet_file_is_a_photo(workspace, compression):
    images = [{"bytes": png(part), "path": None} for part in PARTS] + [{"path": "cup.png"}]
    table = pa.table({"label": range(13), "image": images, "caption": ["a cup"] * 13})
    os.mkdir("data")
    pq.write_table(table, "data/train.parquet", row_group_size=5, compression=compression)
    with pytest.warns(UserWarning, match="train.parquet/12: .* holds no bytes"):
        rows = Collection.build("index", "data")
    assert rows.photos == [f"data/train.parquet/{row}" for row in range(12)]
    assert list(rows.locate(PARTS[11])["path"]) == ["data/train.parquet/11"]
    assert np.array_equal(read_photo("data/train.parquet/7"), PARTS[7])
    shutil.move("data/train.parquet", "data/renamed.parquet")
    with pytest.warns(UserWarning):
        assert rows.update("data")["moved"] == 12


def test_a_parquet_file_cut_short_is_named(workspace):
    pq.write_table(pa.table({"image": [png(CAT)]}), "train.parquet")
    os.truncate("train.parquet", 5000)
    with pytest.warns(UserWarning, match="train.parquet: is damaged"), pytest.raises(ValueError):
        Collection.build("index", "train.parquet")


@pytest.mark.parametrize(
    "options",
    [
        {"tile": (64, 64), "compression": "lzw"},
        {"tile": (64, 64), "planarconfig": "separate"},
        {"compression": "zstd"},
        {"bigtiff": True, "byteorder": ">"},
    ],
)
def test_tiffs_are_read_however_they_are_laid_out(workspace, options):
    stored = np.moveaxis(CAT, 2, 0) if "planarconfig" in options else CAT
    with tifffile.TiffWriter(
        "stack.tif", **{k: options[k] for k in options.keys() & {"bigtiff", "byteorder"}}
    ) as file:
        for _ in range(2):
            file.write(
                stored,
                photometric="rgb",
                **{k: options[k] for k in options.keys() - {"bigtiff", "byteorder"}},
            )
    assert np.array_equal(read_photo("stack.tif/1"), CAT)


def test_of_extra_bands_the_first_three_are_shown(workspace):
    bands = np.dstack([CAT, CAT[:, :, :2]]).astype(np.float16) * 7
    tifffile.imwrite(
        "bands.tif", bands.astype(np.int16), photometric="minisblack", planarconfig="contig"
    )
    tifffile.imwrite("half.tif", bands[:, :, :3], photometric="rgb")
    for form in ("bands.tif", "half.tif", bands):
        assert np.corrcoef(read_photo(form).ravel(), CAT.ravel())[0, 1] > 0.999


def test_a_turned_tiff_is_the_same_as_a_pillow_image_and_by_path(workspace):
    tifffile.imwrite("turned.tif", CAT, extratags=[(274, "H", 1, 6)], compression="lzw")
    for form in ("turned.tif", Image.open("turned.tif")):
        assert np.array_equal(read_photo(form), np.rot90(CAT, -1))


def test_zip_members_are_read_or_refused_with_a_remedy(workspace):
    subprocess.run(
        ["7z", "a", "-tzip", "-mm=Deflate64", "wide.zip", "photos/rocket.jpg"], check=True
    )
    assert zipfile.ZipFile("wide.zip").infolist()[0].compress_type == 9
    assert np.array_equal(read_photo("wide.zip/photos/rocket.jpg"), read_photo("photos/rocket.jpg"))
    subprocess.run(["7z", "a", "-tzip", "-psecret", "locked.zip", "photos/rocket.jpg"], check=True)
    with pytest.raises(ValueError, match="encrypted .* password"):
        read_photo("locked.zip/photos/rocket.jpg")


@pytest.mark.parametrize(
    ("pattern", "turns"),
    [
        ("turned*", -1),
        ("fill-order-2.tif", 0),
        ("thumbnail-first.tif", 0),
        ("no-end-*", 0),
        ("trailer-*", 0),
        ("*tiles*.tif", 0),
        ("zstd.tif", 0),
    ],
)
def test_awkward_files_show_their_picture(data, pattern, turns):
    expected = np.rot90(read_photo(data / "awkward/picture.png"), turns).astype(int)
    errors = {
        path.name: np.abs(read_photo(path) - expected).mean()
        for path in data.glob(f"awkward/{pattern}")
    }
    assert errors and max(errors.values()) < 4, errors


def test_awkward_files_are_refused_with_their_cause(data):
    for name, cause in [
        ("fill-order-2-fax.tif", "not supported"),
        ("hdr-pq.png", "HDR"),
        ("progressive-cut-then-end-marker.jpg", "damaged"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read_photo(data / "awkward" / name)


def test_a_profile_is_applied_before_shadows_are_rounded(data):
    linear, srgb = (read_photo(data / f"awkward/dark-{kind}-16.tif") for kind in ("linear", "srgb"))
    assert np.abs(linear.astype(int) - srgb).max() <= 1


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize(
    ("name", "photos", "unread"),
    [
        ("nested", 2, 0),
        ("links", 4, 0),
        ("concatenated", 2, 0),
        ("sparse", 1, 1),
        ("cut-between-members", 2, 1),
    ],
)
def test_awkward_archives_lose_no_member(data, workspace, name, photos, unread):
    members = Collection.build("index", data / f"awkward/{name}.tar")
    assert (len(members.photos), len(members.unread)) == (photos, unread)


def test_scientific_images_are_read_and_their_tiles_are_found_in_their_source(data, workspace):
    sources = Collection.build("index", sorted(data.glob("scientific/*.tif")), strict=True)
    assert all(np.ptp(read_photo(photo)) > 200 for photo in sources.photos)
    source = tifffile.imread(data / "scientific/sample_geotiff.tif")
    tiles = sorted(data.glob("scientific/tiles-of-sample_geotiff/*"))
    assert len(tiles) == 20
    for tile in tiles:
        found = sources.locate(tile)
        assert str(found["path"][0]).endswith("sample_geotiff.tif"), tile.name
        x, y = np.round(np.linalg.solve(found["homography"][0], [45, 45, 1])[:2] - 45).astype(int)
        assert np.array_equal(source[y : y + 90, x : x + 90], tifffile.imread(tile)), tile.name
    assert Model().encode(source).shape == (180, 180, 12)
