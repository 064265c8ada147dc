"""Encoding and decoding against ONNX Runtime, running networks of the same shapes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from common import (
    CORES,
    DATA,
    WORK,
    Bytes,
    encoded,
    library,
    random_patches,
    saved,
    table,
    timed,
    use_cores,
)
from onnx import TensorProto, helper, numpy_helper

onnxruntime.set_default_logger_severity(3)
WIDTHS = {
    "search": (75, 128, 96),
    "paper": (75, 96 * 48, 96),
    "search decoder": (96, 256, 256, 75),
    "paper decoder": (96, 256, 75),
}


def network(model: str, integer: bool) -> Path:
    """The model's shape with random weights. It stops before thresholding and packing the bits."""
    widths, random = WIDTHS[model], np.random.default_rng(0)
    constants: dict[str, object] = {
        "scale": np.float32(0.01),
        "zero": np.uint8(0),
        "signed": np.int8(0),
    }
    nodes = []

    def layer(source: str, shape: tuple[int, ...], target: str) -> None:
        name, weights = f"{target}_weights", random.integers(-63, 64, shape)
        constants[name] = weights.astype(np.int8 if integer else np.float32)
        inputs = [source, "scale", "zero", name, "scale", "signed", "scale", "zero"]
        nodes.append(
            helper.make_node(
                "QLinearMatMul" if integer else "MatMul",
                inputs if integer else [source, name],
                [target],
            )
        )

    # In integers, the clamp to 0..255 is the ReLU.
    if not integer:
        nodes.append(helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT))
    values = "x" if integer else "floats"
    for depth, shape in enumerate(zip(widths[:-2], widths[1:-1], strict=True)):
        layer(values, shape, f"sums{depth}")
        values = f"hidden{depth}"
        nodes.append(
            helper.make_node("Identity" if integer else "Relu", [f"sums{depth}"], [values])
        )
    if model != "paper":
        layer(values, widths[-2:], "y")
    else:
        # Each branch's 48 units feed one output: a depthwise product, which has its own fast kernel.
        constants["shape"] = np.array([-1, 48, 1, 96])
        constants["kernel"] = random.integers(-63, 64, (96, 1, 48, 1)).astype(
            np.int8 if integer else np.float32
        )
        nodes.append(helper.make_node("Reshape", [values, "shape"], ["stacked"]))
        nodes.append(helper.make_node("Transpose", ["stacked"], ["branches"], perm=[0, 3, 1, 2]))
        inputs = ["branches", "scale", "zero", "kernel", "scale", "signed", "scale", "zero"]
        nodes.append(
            helper.make_node(
                "QLinearConv" if integer else "Conv",
                inputs if integer else ["branches", "kernel"],
                ["y"],
                group=96,
            )
        )
    graph = helper.make_graph(
        nodes,
        model,
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [None, widths[0]])],
        [
            helper.make_tensor_value_info(
                "y", TensorProto.UINT8 if integer else TensorProto.FLOAT, None
            )
        ],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9),
        WORK / "peer.onnx",
    )
    return WORK / "peer.onnx"


def peer_rate(path: Path, patches: Bytes, threads: int) -> float:
    """Patches a second, at the best batch size."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session, flat = onnxruntime.InferenceSession(path, options), patches.reshape(len(patches), -1)

    def run(batch: int) -> None:
        for start in range(0, len(flat), batch):
            session.run(None, {"x": flat[start : start + batch]})

    return len(flat) / min(timed(lambda: run(batch), 2)[0] for batch in (128, 512, 2048, 16384))


def compare(
    name: str, model: str, inputs: Bytes, rate: Callable[[], float]
) -> Iterator[list[object]]:
    for threads in sorted({1, len(CORES)}):
        use_cores(threads)
        ours = rate()
        integer = peer_rate(network(model, integer=True), inputs, threads)
        floats = peer_rate(network(model, integer=False), inputs, threads)
        ratio = f"{ours / max(integer, floats):.1f}×"
        yield [name, threads, ours / 1e6, integer / 1e6, floats / 1e6, ratio]


def encoding_rate(model: str, patches: Bytes) -> float:
    return len(patches) / library("encode", model, saved("rows", patches))[0]


def decoding_rate(model: str, stride: int) -> float:
    return 1 / library("decode", DATA / "kodak", model, stride)[0]


def lines(patches: Bytes) -> Iterator[list[object]]:
    for model, rows in (("search", patches), ("paper", patches[:30_000])):
        yield from compare(f"Encoding, `{model}`", model, rows, partial(encoding_rate, model, rows))
    bits = np.unpackbits(encoded(saved("patches", patches[:100_000])), axis=1)
    for model, stride in (("search", 5), ("search", 2), ("paper", 5), ("paper", 2)):
        name = f"Decoding Kodak, `{model}` at stride {stride}"
        yield from compare(name, f"{model} decoder", bits, partial(decoding_rate, model, stride))


PATCHES = random_patches(DATA / "bsds/base", 500_000)
table(
    "Million patches a second",
    ["", "Threads", "patchdex", "ONNX Runtime int8", "f32", "Ratio"],
    lines(PATCHES),
)
use_cores(1)
for seconds in library("peak"):
    inputs, hidden, outputs = WIDTHS["search"]
    products = encoding_rate("search", PATCHES) * hidden * (inputs + outputs) / 1e9
    table(
        "Billion products of bytes a second, one core",
        ["The CPU's peak", "Encoding, `search`", "Share"],
        [[1 / seconds, products, f"{products * seconds:.0%}"]],
    )
