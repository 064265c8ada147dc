"""Datasets in each layout, and what the real loaders read from them: a multiset of (image, label)."""

import hashlib
import io
import json
import tarfile
from collections import Counter
from pathlib import Path

import datasets
import numpy as np
import webdataset
from PIL import Image
from pycocotools.coco import COCO


def hash_image(image):
    image = Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image
    return hashlib.md5(image.convert("RGB").tobytes()).hexdigest()


def read_hugging_face(directory, builder, cache_directory):
    """Every column of every split that the loader finds by itself."""
    items = Counter()
    splits = datasets.load_dataset(builder, data_dir=str(directory), cache_dir=str(cache_directory))
    for split in splits.values():
        for row in split:
            cells = {k: hash_image(v) if isinstance(v, Image.Image) else v for k, v in row.items()}
            items[json.dumps([cells, repr(split.features)], sort_keys=True)] += 1
    return items


def read_coco(directory):
    items = Counter()
    for path in Path(directory).rglob("*.json"):
        coco = COCO(path)
        for image_id, image in coco.imgs.items():
            boxes = [
                (coco.cats[a["category_id"]]["name"], *a["bbox"]) for a in coco.imgToAnns[image_id]
            ]
            items[hash_image(Image.open(path.parent / image["file_name"])), str(sorted(boxes))] += 1
    return items


def read_webdataset(directory):
    shards = sorted(map(str, Path(directory).rglob("*.tar")))
    samples = webdataset.WebDataset(shards, shardshuffle=False)
    return Counter(tuple(sorted((k, v) for k, v in s.items() if "__" not in k)) for s in samples)


def encode_image(pixels, image_format="JPEG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), image_format)
    return file.getvalue()


def draw_mask(pixels, number):
    return (np.indices(pixels.shape[:2])[1] > 20 + number).astype(np.uint8)


def write_imagefolder(directory, images):
    for number, pixels in enumerate(images):
        (split := directory / ["train", "test"][number % 2]).mkdir(parents=True, exist_ok=True)
        (split / f"{number // 2}.jpg").write_bytes(encode_image(pixels))
        with (split / "metadata.jsonl").open("a") as table:
            print(
                json.dumps({"file_name": f"{number // 2}.jpg", "text": f"é {number}"}), file=table
            )


def write_parquet(directory, images):
    features = datasets.Features(
        image=datasets.Image(),
        annotation=datasets.Image(),
        label=datasets.ClassLabel(names=["even", "odd"]),
        objects={"category": [datasets.Value("int64")], "bbox": [[datasets.Value("float32")]]},
    )
    rows = [
        {
            "image": {"bytes": encode_image(pixels), "path": f"{number}.jpg"},
            "annotation": {"bytes": encode_image(draw_mask(pixels, 0), "PNG"), "path": None},
            "label": number % 2,
            "objects": {"category": [7] * (number % 3), "bbox": [[number, 2.5]] * (number % 3)},
        }
        for number, pixels in enumerate(images)
    ]
    (directory / "data").mkdir(parents=True)
    for name, part in [("train", rows[5:]), ("test", rows[:5])]:
        table = datasets.Dataset.from_list(part, features)
        table.to_parquet(directory / f"data/{name}-00000-of-00001.parquet", batch_size=4)


def write_webdataset(directory, images):
    directory.mkdir(parents=True)
    for shard in range(2):
        with tarfile.open(directory / f"shard-{shard}.tar", "w") as archive:
            for number in range(shard, len(images), 2):
                for extension, content in [
                    ("jpg", encode_image(images[number])),
                    ("seg.png", encode_image(draw_mask(images[number], number), "PNG")),
                    ("cls", b"%d" % (number % 4 // 2)),
                    ("left.meta.bin", b"\0%d" % number),
                ]:
                    member = tarfile.TarInfo(f"{'long/' * 30}{number // 2:04}.{extension}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


def write_coco(directory, images):
    for offset, name in enumerate(["train", "test"]):
        (directory / name).mkdir(parents=True)
        document = {
            "images": [],
            "annotations": [],
            "categories": [{"id": 1, "name": name}, {"id": 2 + offset, "name": "both"}],
        }
        for image_id, pixels in enumerate(images[offset::2]):
            (directory / f"{name}/{image_id}.jpg").write_bytes(encode_image(pixels))
            document["images"].append({"id": image_id, "file_name": f"{image_id}.jpg"})
            for category in document["categories"][: image_id % 3]:
                box = {
                    "image_id": image_id,
                    "category_id": category["id"],
                    "bbox": [image_id, offset, 9, 9],
                }
                document["annotations"].append(
                    box | {"id": len(document["annotations"]), "score": float("nan")}
                )
        (directory / name / "_annotations.coco.json").write_text(json.dumps(document))
