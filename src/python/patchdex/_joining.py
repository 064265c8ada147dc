"""Joining the answers of shards into those of one index."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from patchdex import _native
from patchdex.results import Results

Columns = Mapping[str, NDArray[Any]]


@contextmanager
def whole_paths() -> Iterator[None]:
    """A collection that is opened here shows whole paths, which mean the same to the driver."""
    here = os.getcwd()
    os.chdir(os.sep)
    try:
        yield
    finally:
        os.chdir(here)


def _stacked(parts: Sequence[Columns]) -> dict[str, NDArray[Any]]:
    """The rows of all `parts`, in the columns that they share. Empty ones would spoil the types."""
    parts = [part for part in parts if len(next(iter(part.values())))] or parts[:1]
    names = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _rows(columns: Columns, chosen: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: column[chosen] for name, column in columns.items()}


def hits(answers: Sequence[tuple[int, Results | None]], k: int | None) -> Results:
    """Each answer comes with the number of ids that its shard has given out."""
    parts = []
    first = 0
    for ids, part in answers:
        if part is not None:
            parts.append({**part, "id": part["id"] + first})
        first += ids
    if not parts:
        raise _native.NothingSelected("only and exclude leave no photo")
    found = _stacked(parts)
    distance = found.get("rmse", found["hamming"])
    # By query, then distance, then id.
    found = _rows(found, np.lexsort((found["id"], distance, found["query"])))
    first_row_of_query = np.searchsorted(found["query"], found["query"])
    found["rank"] = np.arange(len(found["id"])) - first_row_of_query + 1
    return Results(found if k is None else _rows(found, found["rank"] <= k))


def places(answers: Sequence[Results]) -> Results:
    """The places of all shards, best first, without those that score too far below the best."""
    matches = [answer for answer in answers if answer["status"][0] == "match"]
    if not matches:
        return answers[0]
    found = _stacked(matches)
    found = _rows(found, np.argsort(-found["score"], kind="stable"))
    return Results(_rows(found, found["score"] >= _native.least_score(found["score"][0])))
