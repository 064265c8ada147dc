"""`split` on real and generated datasets, as their loaders read them, and on a large COCO file."""

import csv
import json
import logging
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, ROOT, fresh, patchdex, photos, rows, table, timed
from PIL import Image
from torchvision.datasets import ImageFolder, VOCDetection
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset

sys.path.append(str(ROOT / "tests/python"))
import loaders  # noqa: E402

logging.getLogger("ultralytics").setLevel(logging.ERROR)
Items = Counter[Any]
SETS = {"train": 80, "valid": 10, "test": 10}
CLASSES = ["no", "train", "007"]


def read_class_directories(directory: Path) -> Items:
    sets = [ImageFolder(path) for path in directory.iterdir()]
    return Counter((loaders.hash_image(image), label) for own in sets for image, label in own)


def read_voc(directory: Path) -> Items:
    items: Items = Counter()
    for image_sets in directory.rglob("ImageSets/Main"):
        (root := fresh("voc") / "VOCdevkit").mkdir(parents=True)
        (root / "VOC2007").symlink_to(image_sets.parents[1])
        for name in ("train", "val", "test"):
            if (image_sets / f"{name}.txt").exists():
                samples = VOCDetection(root.parent, "2007", name)
                items.update((loaders.hash_image(image), str(label)) for image, label in samples)
    return items


def read_yolo(directory: Path) -> Items:
    data, items = (
        check_det_dataset(str(directory / "data.yaml"), autodownload=False),
        Counter[Any](),
    )
    for images in filter(None, map(data.get, ("train", "val", "test"))):
        for label in YOLODataset(images, data=data, augment=False).labels:
            names = [data["names"][int(number)] for number in label["cls"].ravel()]
            items[
                loaders.hash_image(Image.open(label["im_file"])),
                str(names),
                label["bboxes"].tobytes(),
            ] += 1
    return items


def read_tables(directory: Path, pattern: str, name_format: str) -> Items:
    items: Items = Counter()
    for path in directory.rglob(pattern):
        header, *lines = csv.reader(path.read_text().splitlines())
        for name, *cells in lines:
            image = Image.open(path.parent / name_format.format(name))
            items[loaders.hash_image(image), str(header), str(cells)] += 1
    return items


def read_masks(directory: Path) -> Items:
    def read_sample(path: Path) -> tuple[str, bytes, str]:
        mask = path.with_name(f"{path.stem}_mask.png").read_bytes()
        return (
            loaders.hash_image(Image.open(path)),
            mask,
            path.with_name("_classes.csv").read_text(),
        )

    return Counter(map(read_sample, directory.rglob("*.jpg")))


def write_class_directories(directory: Path, images: list[Any]) -> None:
    for number, pixels in enumerate(images):
        (path := directory / ["train", "test"][number % 2] / CLASSES[number % 3]).mkdir(
            parents=True, exist_ok=True
        )
        (path / f"{number // 2}.jpg").write_bytes(loaders.encode_image(pixels))


def write_yolo(directory: Path, images: list[Any]) -> None:
    for number, pixels in enumerate(images):
        stem = f"{['train', 'val'][number % 2]}/{number // 2}"
        label = f"{number % 3} 0.5 0.5 0.2 {0.1 + number / 1000}\n".encode()
        for name, content in [
            (f"images/{stem}.jpg", loaders.encode_image(pixels)),
            (f"labels/{stem}.txt", label),
        ]:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(content)
    (directory / "data.yaml").write_text(
        f"train: images/train\nval: images/val\nnames: {CLASSES}\n"
    )


def generate_dataset(write: Callable[[Path, list[Any]], None]) -> Path:
    write(
        directory := fresh("generated"),
        [np.asarray(Image.open(path)) for path in photos(DATA / "bsds/query")],
    )
    return directory


def check_split(
    name: str, source: Path, read: Callable[[Path], Items], *options: str
) -> list[object]:
    audit_seconds = timed(lambda: patchdex("overlap", source, *options), 1)[0]
    command: list[str | Path] = [
        ROOT / "target/release/patchdex",
        "split",
        source,
        "-o",
        output := fresh("clean"),
        *options,
        "--format",
        "csv",
    ]
    seconds, result = timed(
        lambda: subprocess.run(command, check=True, capture_output=True, text=True), 1
    )
    patchdex("overlap", *(output / own for own in SETS), "--fail-over", 0, *options)
    # The table of classes lies between its header and the closing line.
    lines = [line.split()[-3:] for line in result.stderr.partition("test\n")[2].splitlines()[:-1]]
    sizes = [[row["photos"] for row in rows(result.stdout)]]
    counts = np.array(sizes + lines, float)
    errors = np.abs(100 * counts / counts.sum(1, keepdims=True) - list(SETS.values())).max(1)
    large = errors[1:][counts[1:].sum(1) >= 25]
    with redirect_stdout(sys.stderr):
        expected, actual = read(source), read(output)
    verdict = f"{(expected & actual).total()} of {expected.total()}" + (
        "" if expected == actual else ", differs"
    )
    return [
        name,
        verdict,
        float(errors[0]),
        float(large.max()) if len(large) else "",
        seconds,
        audit_seconds,
    ]


def list_splits() -> Iterator[list[object]]:
    def read_hugging_face(builder: str) -> Callable[[Path], Items]:
        return lambda path: loaders.read_hugging_face(path, builder, fresh("cache"))

    real = DATA / "datasets"
    yield check_split("Blood cells, `VOCDetection`", real / "blood-cells", read_voc)
    yield check_split(
        "Candling, `csv`", real / "candling", lambda path: read_tables(path, "_classes.csv", "{}")
    )
    yield check_split("Chess, pycocotools", real / "chess", loaders.read_coco)
    yield check_split(
        "Clothing, `csv`",
        real / "clothing",
        lambda path: read_tables(path, "images.csv", "images/{}.jpg"),
    )
    yield check_split(
        "Road masks, by name", real / "road-masks", read_masks, "--kinds", "identical,copy"
    )
    for name, write, read in [
        ("`ImageFolder`", write_class_directories, read_class_directories),
        ("Ultralytics", write_yolo, read_yolo),
        ("Hugging Face imagefolder", loaders.write_imagefolder, read_hugging_face("imagefolder")),
        ("Hugging Face Parquet", loaders.write_parquet, read_hugging_face("parquet")),
        ("`webdataset`", loaders.write_webdataset, loaders.read_webdataset),
    ]:
        yield check_split(f"Generated, {name}", generate_dataset(write), read)


def measure_coco(sample_count: int) -> list[object]:
    """Images of 8×8 random pixels keep the comparison short. Each has 1 kB of records, in 1,000 categories."""
    (directory := fresh("large")).mkdir()
    random = np.random.default_rng(0)
    names = [f"{number}.ppm" for number in range(sample_count)]
    (directory / "images").mkdir()
    for name in names:
        (directory / "images" / name).write_bytes(b"P6 8 8 255\n" + random.bytes(192))
    polygon = [[round(value, 2) for value in random.uniform(0, 640, 27)]]
    document = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [
            {
                "id": number,
                "image_id": number // 3,
                "category_id": int(category),
                "bbox": [1, 2, 3, 4],
                "segmentation": polygon,
            }
            for number, category in enumerate(random.integers(1000, size=3 * sample_count))
        ],
        "categories": [{"id": number, "name": f"class {number}"} for number in range(1000)],
    }
    megabytes = (directory / "instances.json").write_text(json.dumps(document)) / 1e6
    del document
    start = time.perf_counter()
    command: list[str | Path] = [
        "/usr/bin/time",
        "-f",
        "%M",
        ROOT / "target/release/patchdex",
        "split",
        directory,
        "-o",
        fresh("clean"),
        "-q",
    ]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    peak = int(report.split()[-1]) * 1024 / 1e6
    return [
        f"{sample_count:,}",
        megabytes,
        time.perf_counter() - start,
        peak,
        f"{peak / megabytes:.1f}×",
    ]


table(
    "Splits",
    ["Dataset and loader", "Same", "Sets, points", "Classes, points", "`split`, s", "`overlap`, s"],
    list_splits(),
)
table(
    "A large COCO file",
    ["Samples", "File, MB", "Seconds", "Peak memory, MB", "Of the file"],
    map(measure_coco, (50_000, 500_000)),
)
