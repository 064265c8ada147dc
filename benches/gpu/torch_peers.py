"""Encoding, search and training in PyTorch on the GPU, and a plain population-count scan in CuPy."""

import statistics
import time
from collections.abc import Callable

import cupy
import torch
from torch_steps import Step, bind_optimiser

POPCOUNT_SCAN = r"""
extern "C" __global__ void scan(const uint4* codes, const uint4* queries, unsigned* nearest, unsigned slice_length) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, least = ~0u;
    uint4 query = queries[index];
    codes += blockIdx.y * slice_length;
#pragma unroll 8
    for (unsigned i = 0; i < slice_length; i++) {
        uint4 code = codes[i];
        least = min(least, __popc(code.x ^ query.x) + __popc(code.y ^ query.y) + __popc(code.z ^ query.z));
    }
    atomicMin(nearest + index, least);
}
"""


def measure_seconds(call: Callable[[], object], call_count: int = 1) -> float:
    """The median time of a call, over five timings of `call_count` calls that follow a first one."""
    timings = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(call_count):
            call()
        torch.cuda.synchronize()
        timings.append((time.perf_counter() - start) / call_count)
    return statistics.median(timings[1:])


def measure_encoding_rate() -> float:
    """Patches a second, from pixels on the device to packed bits there, in half precision."""
    layers = (torch.nn.Linear(80, 128), torch.nn.ReLU(inplace=True), torch.nn.Linear(128, 96))
    network = torch.nn.Sequential(*layers).half().cuda().requires_grad_(False)
    side = 2048
    image = torch.randint(256, (side + 4, 3 * side + 13), dtype=torch.uint8, device="cuda")
    bit_values = (2 ** torch.arange(8)).to(torch.uint8).cuda()

    def encode() -> torch.Tensor:
        # Rows of 16 values, not 15, keep the product aligned for tensor cores.
        patches = image.half().unfold(0, 5, 1).unfold(1, 16, 3).reshape(-1, 80)
        return ((network(patches) > 0).view(-1, 12, 8) * bit_values).sum(2, dtype=torch.uint8)

    return side * side / measure_seconds(encode)


def measure_topk_rate() -> float:
    """Pairs a second for the top 10, by a product of signs in half precision."""
    codes = torch.randn(1 << 23, 96, device="cuda", dtype=torch.half).sign()
    return 256 * len(codes) / measure_seconds(lambda: (codes[:256] @ codes.T).topk(10))


def measure_popcount_rate() -> float:
    """Pairs a second for a scan that keeps only each query's least distance."""
    code_count, query_count, slice_count = 1 << 23, 1 << 13, 256
    codes = cupy.random.randint(1 << 31, size=(code_count, 4), dtype=cupy.uint32)
    nearest = cupy.full(query_count, 96, cupy.uint32)
    kernel = cupy.RawKernel(POPCOUNT_SCAN, "scan")
    arguments = (codes, codes, nearest, cupy.uint32(code_count // slice_count))
    grid = (query_count // 256, slice_count)
    return code_count * query_count / measure_seconds(lambda: kernel(grid, (256,), arguments))


def measure_step_seconds(step: Step) -> tuple[float, float]:
    """The seconds of an eager step, and of one that is replayed as a CUDA graph."""
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        eager_seconds = measure_seconds(bind_optimiser(step), 30)
        take_step = bind_optimiser(step, capturable=True)
        measure_seconds(take_step)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        take_step()
    return eager_seconds, measure_seconds(graph.replay, 100)
