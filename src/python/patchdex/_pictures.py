"""From the pictures that callers have to those that the library takes."""

import io
import itertools
import os
import pathlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from patchdex import _native
from patchdex._arrays import Bytes, Path, Paths

Picture: TypeAlias = Path | bytes | Image.Image | NDArray[Any]
Pictures: TypeAlias = Picture | Iterable[Picture | tuple[str, Picture]] | Mapping[str, Picture]
Sources: TypeAlias = Paths | Pictures

# The EXIF tag that says which way is up, and its value for an upright picture.
_ORIENTATION = 274
_UPRIGHT = 1
_MAX_CHANNELS = 4
# The mode that Pillow converts each of these to, since no file format holds them as they are.
_CONVERTED_MODES = {
    **dict.fromkeys(["RGBX", "HSV", "YCbCr", "LAB"], "RGB"),
    **dict.fromkeys(["PA", "RGBa"], "RGBA"),
    "La": "LA",
}


class Samples(NamedTuple):
    """An array of any type of number, as the library takes it."""

    data: Bytes
    height: int
    width: int
    channels: int
    kind: str
    """NumPy's letter for the type."""
    bits: int


def read_photo(picture: Picture, *, range: tuple[float, float] | None = None) -> Bytes:
    """The `(height, width, 3)` pixels that a viewer shows: upright, in sRGB and on white.

    `picture` is a path, a file's content, a Pillow image, or an array of any type of number. A deep
    image is stretched to `range`, or else to its own.
    """
    return picture if is_shown(picture) else _native.read_photo(as_native(picture), range)


def is_shown(picture: object) -> TypeGuard[Bytes]:
    """Whether `picture` is RGB pixels that need no more treatment."""
    return (
        isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.shape[2:] == (3,)
    )


def as_native(picture: Picture) -> Path | bytes | Samples:
    if isinstance(picture, str | bytes | os.PathLike):
        return picture
    if isinstance(picture, Image.Image) and not _is_plain(picture):
        return _as_file(picture)
    array = np.asarray(picture)
    if array.dtype.kind not in "buif" or array.itemsize > 8:
        raise TypeError(f"expected an image, found {type(picture).__name__} of {array.dtype}")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3:
        raise ValueError(f"expected an image of shape (height, width, 3), found {array.shape}")
    has_channels_first = array.shape[2] > _MAX_CHANNELS and array.shape[0] < min(array.shape[1:])
    if has_channels_first:
        array = np.moveaxis(array, 0, 2)
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    height, width, channels = array.shape
    data = array.reshape(-1).view(np.uint8)
    return Samples(data, height, width, channels, array.dtype.kind, bits=8 * array.itemsize)


def _is_plain(image: Image.Image) -> bool:
    """Whether its array says all that there is to say of it."""
    # Pillow turns a TIFF as it loads it, and only then drops its orientation.
    image.load()
    return (
        (image.mode in ("RGB", "RGBA", "L", "F") or image.mode.startswith("I"))
        and image.getexif().get(_ORIENTATION, _UPRIGHT) == _UPRIGHT
        and not {"icc_profile", "transparency"} & image.info.keys()
    )


def _as_file(image: Image.Image) -> bytes:
    """As a file, an image gets the same treatment as the photos that were indexed."""
    file = io.BytesIO()
    exif = Image.Exif()
    exif[_ORIENTATION] = image.getexif().get(_ORIENTATION, _UPRIGHT)
    if image.mode in _CONVERTED_MODES:
        image = image.convert(_CONVERTED_MODES[image.mode])
    kind = "TIFF" if image.mode in ("CMYK", "F", "I") else "PNG"
    image.save(file, kind, exif=exif, compress_level=0)
    return file.getvalue()


def as_sources(
    sources: Sources, first_number: int = 0
) -> tuple[list[str], Iterator[tuple[str, bytes | Samples]] | None]:
    """Either paths, or a stream of named pictures. One without a name gets its number."""
    is_one_array = isinstance(sources, np.ndarray) and (
        sources.ndim == 2 or (sources.ndim == 3 and sources.shape[2] <= _MAX_CHANNELS)
    )
    if isinstance(sources, np.ndarray) and not is_one_array and sources.shape[:-2] == (3,):
        raise ValueError(
            f"an array of shape {sources.shape} is ambiguous: "
            "pass [array] for one RGB image, or list(array) for three grey ones"
        )
    items: Iterator[Any]
    if is_one_array or isinstance(sources, str | bytes | os.PathLike | Image.Image):
        items = iter([sources])
    else:
        items = iter(sources.items() if isinstance(sources, Mapping) else sources)
    # The first item tells paths from pictures. It is put back, since the stream may not restart.
    first = list(itertools.islice(items, 1))
    items = itertools.chain(first, items)
    if not first or isinstance(first[0], str | os.PathLike):
        return [os.fspath(path) for path in items], None
    return [], (_named(item, number) for number, item in enumerate(items, first_number))


def _named(item: Any, number: int) -> tuple[str, bytes | Samples]:
    name, picture = item if isinstance(item, tuple) else (str(number), item)
    if not isinstance(name, str | os.PathLike) or isinstance(picture, Mapping):
        raise TypeError("expected an image or (name, image); take the image out of each record")
    native = as_native(picture)
    if isinstance(native, bytes | Samples):
        return os.fspath(name), native
    return os.fspath(name), pathlib.Path(native).read_bytes()
