"""The Hamming index alone, for anyone's 96-bit codes."""

from __future__ import annotations

import os
import pathlib
import weakref
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from patchdex import _native
from patchdex._arrays import (
    CODE_BITS,
    CODE_BYTES,
    Bytes,
    Codes,
    Path,
    as_code_bytes,
    as_codes,
    as_ids,
)


class HammingIndex:
    """An exact index of `(N, 12)` codes, in the directory `path` or else in a temporary one.

    Codes may be shorter, or `uint64` with the lowest byte first, but all have the length of the first.
    Ids count the codes in the order of adding.
    Every change is on disk when its call returns. A pickled index holds its path, or all of its
    files if it is temporary.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._temporary = path is None
        if path is None:
            directory = _native.TemporaryDirectory()
            weakref.finalize(self, directory.remove)
            path = directory.path
        self.path = os.path.abspath(path)
        self._native = _native.Hamming(self.path)

    @property
    def ntotal(self) -> int:
        """The number of codes."""
        return len(self._native)

    def __len__(self) -> int:
        return self.ntotal

    def add(self, codes: Codes) -> None:
        """Add codes. Many at once is much faster than one by one."""
        codes = self._check_length(codes)
        self._native = self._native.add(as_codes(codes), codes.shape[1])

    def _check_length(self, codes: Codes) -> Bytes:
        """`codes` as bytes. A distance between codes of different lengths has no meaning."""
        codes = as_code_bytes(codes)
        expected, actual = self._native.get_code_length(), codes.shape[1]
        if expected not in (None, actual):
            raise ValueError(f"the index holds codes of {expected} bytes, not {actual}")
        return codes

    def remove_ids(self, ids: Iterable[int]) -> int:
        """Remove codes, and return how many were there. The other ids stay as they are."""
        before = self.ntotal
        self._native = self._native.remove([int(i) for i in ids])
        return before - self.ntotal

    def search(
        self, queries: Codes, k: int, *, effort: int | None = None
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The distances and ids of each query's `k` nearest codes, by distance and then id.

        There are fewer columns if the index has fewer codes. `effort` from 1 to 9 is approximate.
        """
        queries = as_codes(self._check_length(queries))
        # Another thread may replace the snapshot meanwhile.
        native = self._native
        found = native.search(queries, k, None, effort)
        shape = (len(queries), min(k, len(native)))
        return found["distances"].reshape(shape), found["ids"].reshape(shape)

    def range_search(
        self, queries: Codes, radius: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int64]]:
        """Every code at distance `radius` or less: query `i` has hits `lims[i]:lims[i + 1]`."""
        found = self._native.search(
            as_codes(self._check_length(queries)), None, min(radius, CODE_BITS), None
        )
        return found["starts"], found["distances"], found["ids"]

    def codes(self, ids: ArrayLike) -> Bytes:
        """The codes of `ids`, with one more axis for their bytes. A call passes over the whole index."""
        requested = as_ids(ids)
        codes, _ = self._native.codes(requested.ravel().tolist())
        return codes.reshape(*requested.shape, CODE_BYTES)[..., : self._native.get_code_length()]

    def pairs(self, radius: int) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]:
        """Every two codes at distance `radius` or less: the lower id, the higher, and the distance."""
        codes, own = self._native.codes(None)
        codes = codes.reshape(-1, CODE_BYTES)[:, : self._native.get_code_length()]
        limits, distances, others = self.range_search(codes, radius)
        firsts = np.repeat(own.astype(np.int64), np.diff(limits))
        kept = firsts < others
        return firsts[kept], others[kept], distances[kept]

    def __getstate__(self) -> str | dict[str, bytes]:
        if not self._temporary:
            return self.path
        return {file.name: file.read_bytes() for file in pathlib.Path(self.path).iterdir()}

    def __setstate__(self, state: str | dict[str, bytes]) -> None:
        HammingIndex.__init__(self, state if isinstance(state, str) else None)
        if isinstance(state, dict):
            for name, content in state.items():
                pathlib.Path(self.path, name).write_bytes(content)
            self._native = _native.Hamming(self.path)
