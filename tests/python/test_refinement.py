"""Refinement codes from Python."""

from pathlib import Path

import numpy as np
import pytest
from patchdex import Collection, Model, read_photo


def test_refined_codes_extend_plain_ones_and_decode_more_closely(workspace: Path) -> None:
    model, image = Model(), read_photo("photos/chelsea.png")[:100, :150]
    plain, refined = model.encode(image), model.encode(image, refine=True)
    assert refined.shape == (20, 30, 24) and np.array_equal(refined[..., :12], plain)
    errors = [
        np.mean((model.decode(codes) - image.astype(float)) ** 2) for codes in (plain, refined)
    ]
    assert errors[1] < errors[0] / 4

    row = model.encode_patches(image[None, :5, :5], refine=True)
    assert np.array_equal(row[0], refined[0, 0])
    assert np.array_equal(model.decode_patches(row)[0], model.decode(refined)[:5, :5])
    with pytest.raises(ValueError, match="shape"):
        model.decode(refined[..., :23])


def test_a_refined_collection_ranks_by_estimates(workspace: Path) -> None:
    image = read_photo("photos/chelsea.png")[:100, :150]
    collection = Collection.build("index", [("cat", image)], refine=True)
    assert collection.info["refined"]
    assert np.array_equal(
        collection.decode("cat"), Model().decode(Model().encode(image, refine=True))
    )
    hits = collection.query(image, at=[(20, 30)], k=3)
    assert (hits["x"][0], hits["y"][0]) == (20, 30) and hits["estimated"].tolist() == [True] * 3
    assert "estimated" not in collection.query(image, at=[(20, 30)], rank="hamming")
