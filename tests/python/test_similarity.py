"""Similar regions, fields, and pixels and codes given back."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import SAMPLES
from patchdex import HammingIndex, Model, read_photo

CAT = read_photo(SAMPLES / "chelsea.png")


def printed_numbers(example, tmp_path):
    text = subprocess.check_output(
        [sys.executable, SAMPLES.parent / example, tmp_path / "out.png"], text=True
    )
    assert read_photo(tmp_path / "out.png").std() > 10
    return [float(number) for number in re.findall(r"\d+\.?\d*", text)]


def test_the_examples_do_their_jobs(tmp_path):
    noisy, denoised = printed_numbers("denoise.py", tmp_path)
    assert denoised > noisy + 8
    x, y = printed_numbers("anomalies.py", tmp_path)
    assert 185 < x < 215 and 85 < y < 120
    assert printed_numbers("fill_hole.py", tmp_path)[0] < 30


def test_a_masked_box_finds_its_place_and_draws_a_sheet(photos):
    mask = np.ones(CAT.shape[:2], bool)
    mask[100:120, 150:170] = False
    hits = photos.similar(CAT * mask[:, :, None], (135, 85, 50, 50), mask=mask, per_image=1)
    assert (hits["path"][0], hits["x"][0], hits["y"][0]) == ("photos/chelsea.png", 135, 85)
    assert len(set(hits["path"])) == len(hits["path"]) > 2 and "image/png" in hits._repr_html_()
    with pytest.raises(ValueError, match="mask"):
        photos.similar(CAT, mask=mask.T)


def test_a_field_leads_back_to_codes_and_pixels(photos):
    field = photos.field(CAT, stride=50, k=2)
    assert field.ids.shape == (7, 10, 2) and field.rmse is None
    own = photos.model.encode(CAT, stride=50)[:, :, None]
    assert np.array_equal(
        np.unpackbits(photos.codes(field.ids) ^ own, axis=3).sum(3), field.hamming
    )
    patches = photos.patches(field.ids[2, 3], margin=10)
    assert patches.original.all() and np.array_equal(patches.values[0], CAT[90:115, 140:165])
    os.remove("photos/chelsea.png")
    assert (
        not photos.pixels("chelsea.png").original
        and not photos.patches(field.ids[2, 3, 0]).original
    )


def test_a_model_is_trained_with_options_and_opened_from_an_index(photos):
    assert Model("index").name == photos.model.name
    small = Model.train(SAMPLES, steps=20, patch=3, bits=32, hidden=16, rate=1e-3, progress=False)
    assert small.patch_shape == (3, 3, 3) and not small.encode(CAT)[:, :, 4:].any()
    with pytest.raises(TypeError, match="unknown field `bitz`"):
        Model.train(SAMPLES, bitz=32)


def test_the_hamming_index_takes_words_and_gives_codes_and_pairs():
    index = HammingIndex()
    index.add(np.array([0, 1, 255, 1], np.uint64))
    index.remove_ids([0])
    assert index.search(np.array([[254] + [0] * 7], np.uint8), 1)[1].tolist() == [[2]]
    assert index.codes([3, 2])[:, 0].tolist() == [1, 255]
    assert [part.tolist() for part in index.pairs(7)] == [[1, 1, 2], [3, 2, 3], [0, 7, 7]]
