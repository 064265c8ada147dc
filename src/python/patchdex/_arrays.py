"""From what callers have to the arrays that the library takes."""

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Codes: TypeAlias = Bytes | NDArray[np.uint64]
Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]

CODE_BYTES = 12
CODE_BITS = 8 * CODE_BYTES


def as_paths(paths: Paths) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def as_bytes(array: Bytes) -> Bytes:
    """The array in C order, which copies it only if it is not."""
    array = np.ascontiguousarray(array)
    if array.dtype.kind == "U":
        raise TypeError("expected an array of uint8, found one or more paths")
    if array.dtype != np.uint8:
        raise TypeError(f"expected an array of uint8, found {array.dtype}")
    return array


def as_code_bytes(array: Codes) -> Bytes:
    """Codes as rows of up to 12 bytes. A `uint64` is a code of 8, with its lowest byte first."""
    given: NDArray[Any] = np.asarray(array)
    if given.dtype == np.uint64 and given.shape[1:] in ((), (1,)):
        given = np.ascontiguousarray(given, "<u8").reshape(-1, 1).view(np.uint8)
    codes = np.atleast_2d(as_bytes(given))
    if codes.ndim != 2 or not 1 <= codes.shape[1] <= CODE_BYTES:
        raise ValueError(f"expected codes of shape (N, 12) or shorter, found {codes.shape}")
    return codes


def as_codes(array: Codes) -> Bytes:
    """Codes of 12 bytes. Shorter ones are padded with zeros."""
    codes = as_code_bytes(array)
    missing = CODE_BYTES - codes.shape[1]
    return np.pad(codes, ((0, 0), (0, missing))) if missing else codes


def as_ids(ids: ArrayLike) -> NDArray[np.uint64]:
    array = np.asarray(ids)
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0):
        raise ValueError("ids are whole numbers from 0 up")
    return array.astype(np.uint64, order="C")
