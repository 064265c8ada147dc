"""Progress bars, and warnings of skipped files."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from tqdm.auto import tqdm

# It is told the stage, the steps done and in all, the status, and any new warnings.
Listener: TypeAlias = Callable[[str, int, int, str, list[str]], None]


@contextmanager
def listening(shown: bool) -> Iterator[Listener]:
    """A listener for a long call. Its bar appears in terminals and notebooks after half a second."""
    with tqdm(disable=None if shown else True, leave=False, delay=0.5) as bar:

        def listen(stage: str, done: int, total: int, status: str, problems: list[str]) -> None:
            for message in problems:
                warnings.warn(message, stacklevel=3)
            if not bar.disable:
                bar.desc = stage
                bar.total = total or None
                bar.set_postfix_str(status, refresh=False)
                bar.update(done - bar.n)

        yield listen
