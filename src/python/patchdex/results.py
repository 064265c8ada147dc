"""What a collection answers: columns that a notebook can draw."""

from __future__ import annotations

import base64
import html
import io
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from patchdex import _native
from patchdex._arrays import Bytes

# The columns whose cells are arrays themselves.
_NESTED = ("corners", "homography")


class Results(dict[str, NDArray[Any]]):
    """Columns of equal length: `pandas.DataFrame(results)` is a table, and a notebook draws them."""

    _draw: Callable[[], str] | None = None

    def _repr_html_(self) -> str | None:
        return self._draw() if self._draw else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_draw"}


class Overlap(Results):
    """The pairs of photos that share a region."""

    affected_percent: float
    """The percentage of the later sets' photos, or of the only one's, that are in a pair."""
    groups: dict[str, int]
    """With `groups=True`, every photo's connected group. A split should keep each group on one side."""
    drop: list[str]
    """With `drop=True`, the photos that leak into a later set, or in one set the duplicates that kept files replace.
    Each is followed by its label files."""
    removals: list[dict[str, Any]]
    """For the `path` of each photo of `drop`, the file that is `kept` for it, the `reason`, and its `labels`."""
    link_targets: list[str]
    """The files that are not in `drop` only because a file that stays is a link to them."""
    kinds: dict[str, int]
    """The number of pairs of each kind, whether it was chosen or not."""
    table: list[dict[str, int]]
    """For each two sets, the photos of `set` that share content `with` the other, by kind."""
    unread: list[dict[str, str]]
    """The `path`, `cause` and `message` of each picture that could not be read, and so is in no pair."""
    passed_over: dict[str, int]
    """How many files were not taken for pictures, for each kind."""


class Pixels(NamedTuple):
    """The pixels of a photo or of patches."""

    values: Bytes
    original: bool | NDArray[np.bool_]
    """Whether they are its own, or each patch's own, and not decoded from codes."""


class Field(NamedTuple):
    """The nearest patches of every patch of an image, as arrays of shape `(rows, columns, k)`."""

    ids: NDArray[np.int64]
    hamming: Bytes
    rmse: NDArray[np.float32] | None
    """How their pixels differ, if they were ranked by that. Without stored pixels it is an estimate."""


def to_columns(table: _native._Table) -> dict[str, NDArray[Any]]:
    """One array for each column of `table`."""
    rows = json.loads(table["rows"])
    columns: dict[str, NDArray[Any]] = {}
    for name in table["columns"]:
        values = table["paths"].get(name) or [row[name] for row in rows]
        columns[name] = _array_of_arrays(values) if name in _NESTED else np.array(values)
    return columns


def to_overlap(answer: _native._Overlap) -> Overlap:
    overlap = Overlap(to_columns(answer["pairs"]))
    summary = json.loads(answer["summary"])
    overlap.affected_percent = answer["affected_percent"]
    overlap.groups = dict(answer["groups"])
    overlap.drop = answer["drop"]
    overlap.removals = summary["removals"]
    overlap.link_targets = summary["link_targets"]
    overlap.kinds = summary["kinds"]
    overlap.table = summary["table"]
    overlap.unread = summary["unread"]
    overlap.passed_over = summary["passed_over"]
    if page := answer["page"]:
        overlap._draw = lambda: framed(page)
    return overlap


def _array_of_arrays(values: Sequence[Any]) -> NDArray[np.object_]:
    cells = np.empty(len(values), object)
    for row, value in enumerate(values):
        cells[row] = np.array(value)
    return cells


def framed(page: str | None) -> str:
    """A whole page in a frame, so that its style does not reach the notebook's."""
    return f'<iframe srcdoc="{html.escape(page or "")}" style="width:100%;height:640px;border:0"></iframe>'


def inline(pixels: Bytes) -> str:
    """A picture as an HTML element."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    content = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="The nearest patches" src="data:image/png;base64,{content}">'
