"""The loaders that people train with read the same images and labels from a split as from its input."""

import zipfile
from pathlib import Path

import loaders
import patchdex
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from conftest import SAMPLES

IMAGES = [
    patchdex.read_photo(SAMPLES / name)[y : y + 125, x : x + 125]
    for name in ("astronaut.png", "coffee.png")
    for y in range(0, 375, 125)
    for x in range(0, 500, 125)
][:20]


def split_and_audit(output="clean", **options):
    outcome = patchdex.split("data", output, **options)
    assert (
        patchdex.overlap(*(Path(output) / own["set"] for own in outcome["sets"])).affected_percent
        == 0
    )
    assert [own["photos"] for own in outcome["sets"]] == [16, 2, 2]
    return outcome


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (
            loaders.write_imagefolder,
            lambda path: loaders.read_hugging_face(path, "imagefolder", "cache"),
        ),
        (loaders.write_parquet, lambda path: loaders.read_hugging_face(path, "parquet", "cache")),
        (loaders.write_webdataset, loaders.read_webdataset),
        (loaders.write_coco, loaders.read_coco),
    ],
    ids=["imagefolder", "parquet", "webdataset", "coco"],
)
def test_a_loader_reads_the_same_samples_from_the_split(workspace, write, read):
    write(Path("data"), IMAGES)
    assert split_and_audit()["omitted"] == []
    expected = read("data")
    assert expected.total() == 20 and read("clean") == expected


def test_a_parquet_file_keeps_its_schema_and_metadata_and_is_balanced_by_its_labels(workspace):
    loaders.write_parquet(Path("data"), IMAGES)
    classes = {own["class"]: own["counts"] for own in split_and_audit()["classes"]}
    assert classes["even"] == classes["odd"] == [8, 1, 1]
    expected = pq.read_schema("data/data/train-00000-of-00001.parquet")
    assert all(
        pq.read_schema(path).equals(expected, check_metadata=True)
        for path in Path("clean").rglob("*.parquet")
    )


def test_a_parquet_table_of_names_follows_its_images(workspace):
    loaders.write_imagefolder(Path("data"), IMAGES)
    for offset, table in enumerate(
        map(Path, ["data/train/metadata.jsonl", "data/test/metadata.jsonl"])
    ):
        table.unlink()
        columns = {"file_name": [f"{row}.jpg" for row in range(10)], "number": range(offset, 20, 2)}
        pq.write_table(pa.table(columns), table.with_suffix(".parquet"))
    split_and_audit()
    assert loaders.read_hugging_face("clean", "imagefolder", "cache") == loaders.read_hugging_face(
        "data", "imagefolder", "cache"
    )


def test_pyyaml_reads_class_names_as_strings(workspace):
    loaders.write_imagefolder(Path("data"), IMAGES)
    Path("data/data.yaml").write_text("names: [no, on, 007, null]\nkpt_shape: [17, 3]\n")
    split_and_audit()
    description = yaml.safe_load(Path("clean/data.yaml").read_text())
    assert description["names"] == dict(enumerate(["no", "on", "007", "null"]))
    assert (description["val"], description["kpt_shape"]) == ("valid", [17, 3])


def test_a_zip_file_is_refused_but_has_a_manifest(workspace):
    with zipfile.ZipFile("data.zip", "w") as archive:
        for number, pixels in enumerate(IMAGES):
            archive.writestr(
                f"c{number % 2}/p{number // 4}_{number}.jpg", loaders.encode_image(pixels)
            )
    with pytest.raises(ValueError, match="unpack"):
        patchdex.split("data.zip", "clean")
    manifest = patchdex.split("data.zip", folds=5, group_by=r"p(\d)_")["manifest"]
    assert set(manifest["class"]) == {"c0", "c1"} and len(manifest["path"]) == 20
    assert (
        len(
            {
                (path.split("/")[2][:2], fold)
                for path, fold in zip(manifest["path"], manifest["set"], strict=True)
            }
        )
        == 5
    )
