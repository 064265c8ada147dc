from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from patchdex._pictures import Samples
from patchdex._progress import Listener

_Bytes: TypeAlias = NDArray[np.uint8]
_Path: TypeAlias = str | PathLike[str]
_Options: TypeAlias = Mapping[str, object]
_Picture: TypeAlias = _Path | bytes | Samples
_Pictures: TypeAlias = Iterator[tuple[str, bytes | Samples]] | None
_Task: TypeAlias = list[tuple[int, int]]

DEFAULT_K: int
DEFAULT_SPLIT_SEED: int

# Each of these is the Rust struct of the same name, which documents its fields.
class _Table(TypedDict):
    columns: list[str]
    rows: str
    paths: dict[str, list[str]]

class _Hits(TypedDict):
    columns: list[str]
    numbers: NDArray[np.int64]
    paths: list[str]
    rmse: NDArray[np.float32] | None
    estimated: bool
    warning: str | None

class _Field(TypedDict):
    shape: tuple[int, int, int]
    ids: NDArray[np.uint64]
    hamming: _Bytes
    rmse: NDArray[np.float32] | None
    painted: _Bytes | None

class _Lookalikes(TypedDict):
    hits: _Table
    warning: str | None
    sheet: _Bytes | None

class _Location(TypedDict):
    status: str
    places: _Table
    page: str | None

class _Overlap(TypedDict):
    pairs: _Table
    affected_percent: float
    summary: str
    groups: list[tuple[str, int]]
    drop: list[str]
    page: str | None

class _Neighbours(TypedDict):
    starts: NDArray[np.int64]
    distances: NDArray[np.int32]
    ids: NDArray[np.int64]

def main(arguments: list[str]) -> int: ...
def read_photo(picture: _Picture, range: tuple[float, float] | None) -> _Bytes: ...
def least_score(best: float) -> float: ...

class NothingSelected(ValueError): ...

class Model:
    def __init__(self, source: _Path | bytes, device: str) -> None: ...
    @staticmethod
    def train(
        paths: Sequence[_Path],
        range: tuple[float, float] | None,
        recipe: str,
        steps: int | None,
        seed: int,
        changes: str,
        device: str,
        listener: Listener,
    ) -> Model: ...
    def about(self) -> tuple[str, int, int]: ...
    def content(self) -> bytes: ...
    def save(self, path: _Path) -> None: ...
    def encode_patches(self, patches: _Bytes, refine: bool) -> _Bytes: ...
    def encode(self, image: _Bytes, stride: int, refine: bool) -> tuple[_Bytes, int]: ...
    def decode_patches(self, array: _Bytes) -> _Bytes: ...
    def decode(self, array: _Bytes, size: tuple[int, int], stride: int) -> _Bytes: ...

class TemporaryDirectory:
    path: str
    def remove(self) -> None: ...

class Hamming:
    def __init__(self, path: _Path) -> None: ...
    def __len__(self) -> int: ...
    def get_code_length(self) -> int | None: ...
    def add(self, array: _Bytes, code_length: int) -> Hamming: ...
    def codes(self, ids: list[int] | None) -> tuple[_Bytes, NDArray[np.uint64]]: ...
    def remove(self, ids: list[int]) -> Hamming: ...
    def search(
        self, array: _Bytes, k: int | None, radius: int | None, effort: int | None
    ) -> _Neighbours: ...

class Collection:
    def __init__(self, path: _Path, device: str) -> None: ...
    @staticmethod
    def build(
        path: _Path,
        sources: Sequence[_Path],
        pictures: _Pictures,
        model: Model | None,
        options: _Options,
        listener: Listener,
    ) -> str: ...
    @staticmethod
    def temporary(
        sources: Sequence[_Path],
        pictures: _Pictures,
        like: Collection | None,
        listener: Listener,
        range: tuple[float, float] | None = None,
    ) -> Collection: ...
    @staticmethod
    def photos_at(sources: Sequence[_Path], model: Model) -> Sequence[str]: ...
    @staticmethod
    def remove(path: _Path, photos: Sequence[_Path]) -> int: ...
    @staticmethod
    def sweep(path: _Path) -> None: ...
    @staticmethod
    def compact(path: _Path) -> None: ...
    @staticmethod
    def merge(
        inputs: Sequence[_Path], output: _Path, partial: bool, listener: Listener
    ) -> None: ...
    def info(self) -> str: ...
    def model(self) -> Model: ...
    def names(self, whole: bool) -> list[str]: ...
    def has_arrays(self) -> bool: ...
    def account(self) -> str: ...
    def read(self, picture: _Picture) -> _Bytes: ...
    def cut(self, image: _Bytes, positions: list[tuple[int, int]] | None) -> _Bytes: ...
    def query(self, array: _Bytes, patches: bool, settings: _Options) -> _Hits: ...
    def sheet(self, array: _Bytes, patches: bool, settings: _Options) -> _Bytes: ...
    def decode(self, path: _Path) -> _Bytes: ...
    def pixels(self, path: _Path) -> tuple[_Bytes, bool]: ...
    def patches(self, ids: NDArray[np.uint64], margin: int) -> tuple[_Bytes, NDArray[np.bool_]]: ...
    def codes(self, ids: NDArray[np.uint64]) -> _Bytes: ...
    def field(self, image: _Picture, stride: int, settings: _Options, paint: bool) -> _Field: ...
    def similar(
        self,
        image: _Picture,
        area: Sequence[int] | None,
        mask: _Bytes | None,
        settings: _Options,
        draw: bool,
    ) -> _Lookalikes: ...
    def locate(self, image: _Picture, name: _Path, draw: bool) -> _Location: ...

def overlap(sets: Sequence[Collection], options: _Options, listener: Listener) -> _Overlap: ...
def list_overlap_tasks(shard_counts: list[int], options: _Options) -> list[_Task]: ...
def run_overlap_task(paths: list[str], options: _Options) -> str: ...
def join_overlap_tasks(
    sets: list[list[str]], results: list[tuple[_Task, str]], options: _Options
) -> _Overlap: ...
def split(
    paths: Sequence[_Path],
    split_options: _Options,
    options: _Options,
    listener: Listener,
) -> tuple[str, _Table | None]: ...
