"""Image files against an independent decoder: Pillow with LittleCMS, tifffile or ImageMagick."""

import io
import subprocess

import numpy as np
import pillow_heif
import pytest
import tifffile
from conftest import SAMPLES
from patchdex import read_photo
from PIL import Image, ImageCms, ImageOps

pillow_heif.register_heif_opener()

# The valid files that are refused, with a word of the reason. docs/photos.md lists their kinds.
REFUSED = {
    "testimgari.jpg": "arithmetic-coded",
    "testorig12.jpg": "12-bit",
}
# These do not run from black to white, so they are stretched to their own range.
MEASUREMENTS = {"int16_rgb.tif", "rgb32f_color.tiff"}
# Pillow cannot read the second, and fills the first's uncovered canvas where viewers leave it clear.
FOR_IMAGEMAGICK = {"border_touching_layers.gif", "predictor-3-rgb-f32.tif"}
# Neither decoder reads these BMPs properly. Each is a coarser form of a picture that Pillow does read.
LIKE = {
    **dict.fromkeys(
        ["pal2", "pal2color", "rgb16-231", "rgb32-111110", "rgb32bf"],
        "rgb24.bmp",
    ),
    **dict.fromkeys(["rgba16-1924", "rgba32-61754"], "rgba32.bmp"),
}


def deep_tiff(path):
    """Pillow reads few TIFFs of more than 8 bits."""
    values = tifffile.imread(path)
    low, high = 0, 65535 if values.dtype == np.uint16 else 1
    if path.name in MEASUREMENTS:
        low, high = np.quantile(values.astype(float), [0.002, 0.998])
    values = (values.astype(float) - low) / (high - low)
    pixels = np.round(255 * np.clip(values, 0, 1)).astype(np.uint8)
    return (
        Image.frombytes("CMYK", pixels.shape[1::-1], pixels)
        if "cmyk" in path.name
        else Image.fromarray(pixels)
    )


def as_viewed(path):
    if path.name in FOR_IMAGEMAGICK:
        options = ["-background", "white", "-flatten", "-depth", "8", "ppm:-"]
        return np.asarray(
            Image.open(io.BytesIO(subprocess.check_output(["convert-im6", f"{path}[0]", *options])))
        )
    image = (
        deep_tiff(path) if path.parent.name in ("tiff-16bit", "tiff-float") else Image.open(path)
    )
    image = ImageOps.exif_transpose(image)
    profile, key = image.info.get("icc_profile"), image.info.get("transparency")
    if image.mode.startswith("I"):
        values = np.asarray(image)
        image = Image.fromarray(
            np.where(values == key, 255, np.round(values / 257)).astype(np.uint8)
        )
    opacity = image.convert("RGBA").getchannel("A")
    image = image if image.mode in ("CMYK", "L") else image.convert("RGB")
    if profile:
        image = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    return np.asarray(
        Image.composite(image.convert("RGB"), Image.new("RGB", image.size, "white"), opacity)
    )


def assert_agrees(path, tolerance):
    found, expected = read_photo(path), as_viewed(path)
    assert found.shape == expected.shape
    assert np.abs(found.astype(int) - expected).mean() <= tolerance


def test_each_file_agrees_with_another_decoder_or_is_refused(format_file):
    kind = format_file.parent.name
    if kind.endswith("corrupt") or format_file.name in REFUSED:
        with pytest.raises(
            ValueError, match=REFUSED.get(format_file.name, "damaged|not an image|not supported")
        ):
            read_photo(format_file)
    elif format_file.name in ("pal4rlecut.bmp", "pal4rletrns.bmp"):
        # These leave some pixels undefined, which come out black. The rest are those of the whole file.
        found, whole = read_photo(format_file), as_viewed(format_file.with_name("pal4rle.bmp"))
        defined = found.any(2)
        assert defined.mean() > 0.4 and np.array_equal(found[defined], whole[defined])
    elif kind == "bmp" and format_file.stem in LIKE:
        pictures = read_photo(format_file), as_viewed(format_file.with_name(LIKE[format_file.stem]))
        assert np.corrcoef([picture.mean(2).ravel() for picture in pictures])[0, 1] > 0.7
    else:
        # Lossy decoders may differ in how they enlarge chroma, and colour engines in rounding.
        lossy = (
            kind.startswith(("jpeg", "exif", "heic", "avif", "webp", "wrong"))
            or "jpeg" in format_file.name
        )
        assert_agrees(format_file, 2 if lossy else 0.6)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("progressive.jpg", "RGB", {"progressive": True}),
        ("grey.jpg", "L", {}),
        ("inks.jpg", "CMYK", {}),
        ("palette.png", "P", {}),
        ("palette.tif", "P", {}),
        ("lzw.tif", "RGB", {"compression": "tiff_lzw"}),
        ("fax.tif", "1", {"compression": "group4"}),
        ("jpeg.tif", "RGB", {"compression": "jpeg"}),
        ("ycbcr.tif", "YCbCr", {"compression": "jpeg"}),
        ("grey-alpha.tif", "LA", {}),
        ("lossy.webp", "RGB", {}),
    ],
)
def test_files_that_pillow_writes_are_read_and_their_halves_refused(tmp_path, name, mode, options):
    path = tmp_path / name
    Image.open(SAMPLES / "coffee.png").convert(mode).save(path, **options)
    assert_agrees(path, 2)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="damaged"):
        read_photo(path)
