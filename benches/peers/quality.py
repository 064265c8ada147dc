"""How well codes keep pixel neighbours: the bundled models, and other codes, VGG16's among them."""

from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np
import torch
from common import DATA, ROOT, Bytes, encoded, patchdex, random_patches, rows, saved, table
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from torch.nn import functional

Ids = NDArray[np.int64]
PATCHES, ASKED = (
    random_patches(DATA / "bsds/base", 1_000_000),
    random_patches(DATA / "bsds/query", 2000),
)
TRAINING = random_patches(DATA / "train", 30_000)


def floats(patches: Bytes) -> NDArray[np.float32]:
    return patches.reshape(-1, 75).astype(np.float32) - np.float32(128)


def by_hamming(codes: Bytes, asked: Bytes) -> Ids:
    index = faiss.IndexBinaryFlat(128)
    index.add(np.pad(codes, ((0, 0), (0, 4))))
    return np.asarray(index.search(np.pad(asked, ((0, 0), (0, 4))), 1000)[1])


def model(name: str) -> Ids:
    return by_hamming(
        *(encoded(saved("patches", patches), "--model", name) for patches in (PATCHES, ASKED))
    )


def hyperplanes() -> Ids:
    planes, mean = (
        np.random.default_rng(0).normal(size=(75, 96)).astype(np.float32),
        floats(TRAINING).mean(0),
    )
    return by_hamming(
        *(
            np.packbits((floats(patches) - mean) @ planes > 0, axis=1)
            for patches in (PATCHES, ASKED)
        )
    )


def product_quantisation() -> Ids:
    index = faiss.index_factory(75, "OPQ12_96,PQ12np")
    index.train(floats(TRAINING))
    decoded = index.sa_decode(index.sa_encode(floats(PATCHES)))
    return np.asarray(faiss.knn(floats(ASKED), decoded, 1000)[1])


def vgg16() -> Ids:
    """The first ten layers: two stages of two convolutions and a pooling, which leave 128 floats."""
    weights = load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def features(patches: Bytes) -> Any:
        values = ((torch.from_numpy(patches) / 255 - mean) / deviation).permute(0, 3, 1, 2)
        for layer in (0, 2, 5, 7):
            values = functional.conv2d(
                values,
                weights[f"features.{layer}.weight"],
                weights[f"features.{layer}.bias"],
                padding=1,
            ).relu_()
            values = functional.max_pool2d(values, 2) if layer in (2, 7) else values
        return values.flatten(1).numpy()

    everything = np.concatenate([features(part) for part in np.array_split(PATCHES, 2000)])
    return np.asarray(faiss.knn(features(ASKED), everything, 1000)[1])


def draw(found: dict[str, Ids]) -> None:
    """The paper's Fig. 4: sixteen patches, each with its nine nearest."""
    sheet = Image.new("RGB", (300 * len(found), 24 + 16 * 28), "white")
    for panel, (name, ids) in enumerate(found.items()):
        ImageDraw.Draw(sheet).text(
            (300 * panel + 4, 4), f"query | {name}", fill="black", font_size=14
        )
        for row in range(16):
            for column, patch in enumerate([ASKED[row], *PATCHES[ids[row, :9]]]):
                corner = (300 * panel + 4 + 28 * column + 6 * min(column, 1), 24 + 28 * row)
                sheet.paste(
                    Image.fromarray(patch).resize((25, 25), Image.Resampling.NEAREST), corner
                )
    sheet.save(ROOT / "docs/images/neighbours.png", optimize=True)


def recalls(found: dict[str, Ids]) -> Iterator[list[object]]:
    everything, asked = floats(PATCHES), floats(ASKED)
    tenth = faiss.knn(asked, everything, 10)[0][:, 9:] + 0.5
    for name, ids in found.items():
        right = (
            np.array(
                [
                    ((everything[hits] - query) ** 2).sum(1)
                    for hits, query in zip(ids, asked, strict=True)
                ]
            )
            <= tenth
        )
        yield [
            name,
            *(
                f"{np.minimum(right[:, :depth].sum(1), 10).mean() / 10:.3f}"
                for depth in (10, 100, 1000)
            ),
        ]


def decoding() -> Iterator[list[object]]:
    for name in ("search", "paper"):
        reports = (
            rows(
                patchdex("eval", DATA / "kodak", "--model", name, "--stride", s, "--patches", 1000)
            )[0]
            for s in (5, 1)
        )
        yield [
            f"`{name}`",
            *(f"{float(report['psnr']):.2f} dB, SSIM {report['ssim']}" for report in reports),
        ]


FOUND = {"search": model("search"), "paper": model("paper"), "VGG16, 512 bytes": vgg16()}
draw(FOUND)
FOUND |= {
    "Random hyperplanes": hyperplanes(),
    "Product quantisation (OPQ12)": product_quantisation(),
}
table(
    "Recall of pixel neighbours, 1M patches", ["Code", "10@10", "10@100", "10@1000"], recalls(FOUND)
)
table("Decoding Kodak", ["Model", "From tiles", "At stride 1"], decoding())
