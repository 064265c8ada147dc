"""What the manual tells users to do works."""

import os
import re
import subprocess
import sys
import zlib

import patchdex
import pytest
from conftest import SAMPLES

GUIDES = SAMPLES.parents[1] / "docs/guides"


@pytest.mark.parametrize(
    ("guide", "expected"),
    [
        ("searching", r"crop.jpg +match +\S*coffee.png"),
        ("cleaning", r"cat.jpg .* copy .*\n.*cup.jpg .* part"),
        ("training", r"psnr +[23]\d\."),
    ],
)
def test_a_guide_gives_what_it_promises(tmp_path, guide, expected):
    (tmp_path / "examples").symlink_to(SAMPLES.parent)
    script = "".join(re.findall(r"```sh\n(.*?)```", (GUIDES / f"{guide}.md").read_text(), re.S))
    assert re.search(
        expected, subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, text=True)
    )


def test_a_reader_that_follows_the_page_on_formats_gets_the_photos_and_codes(tmp_path):
    photos = patchdex.Collection.build(tmp_path / "index", SAMPLES, stride=16)
    photos.remove(photos.photos[1])
    reader = SAMPLES.parent / "read_index.py"
    lines = subprocess.check_output([sys.executable, reader, photos.path], text=True).splitlines()
    assert len(lines) == len(photos.photos)
    for line, photo in zip(lines, photos.photos, strict=True):
        first, end, digest, path = line.split(" ", 3)
        assert os.path.samefile(path, photo)
        assert int(digest, 16) == zlib.crc32(photos.codes(range(int(first), int(end))).tobytes())
