"""A training step of each recipe against eager PyTorch: the same network, batch and threads."""

from collections.abc import Iterator

import torch
from common import CORES, DATA, library, table, timed
from torch_steps import bind_optimiser, build_steps

STEP_COUNT = 50


def measure_rows() -> Iterator[list[object]]:
    for recipe, steps in build_steps().items():
        timings = library("train", recipe, DATA / "train")
        for part, seconds, step in zip(("encoder", "decoder"), timings, steps, strict=False):
            take_step = bind_optimiser(step)
            peer_seconds = (
                timed(lambda: [take_step() for _ in range(STEP_COUNT)], 4)[0] / STEP_COUNT
            )
            ratio = f"{peer_seconds / seconds:.1f}×"
            yield [f"`{recipe}`, {part}", 1e3 * seconds, 1e3 * peer_seconds, ratio]


torch.set_num_threads(len(CORES))
torch.set_flush_denormal(True)
table(
    f"A training step, ms, {len(CORES)} threads",
    ["Recipe", "patchdex", "PyTorch", "Ratio"],
    measure_rows(),
)
