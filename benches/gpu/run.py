"""Tests the CUDA code, and times it beside the CPU and PyTorch. It prints Markdown tables.

usage: run.py PHOTOS QUERIES [SECTION...]

It needs the CUDA 13 toolkit, with compute-sanitizer and ncu, and NumPy, Pillow, PyTorch and CuPy.
"""

import csv
import filecmp
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch_peers
from PIL import Image
from torch_steps import build_steps

Row = list[object]
BUNDLE = Path(__file__).resolve().parent
PHOTOS, QUERIES = (Path(argument).resolve() for argument in sys.argv[1:3])
PATCHDEX = BUNDLE / "patchdex"
DEVICES = ("cpu", "cuda")


def run_command(*arguments: object, output_name: str = "stdout") -> float:
    """Run a command that must succeed, with its output in the file `output_name`. Return its seconds."""
    with open(output_name, "w") as output:
        start = time.perf_counter()
        subprocess.run([*map(str, arguments)], check=True, stdout=output)
        return time.perf_counter() - start


def read_output(*arguments: object) -> str:
    run_command(*arguments)
    return Path("stdout").read_text()


def time_library(device: str, *arguments: object) -> list[float]:
    seconds: list[float] = json.loads(read_output(BUNDLE / "speed", "--device", device, *arguments))
    return seconds


def build_index(stride: int) -> tuple[str, int]:
    """The name of an index of PHOTOS at `stride`, and its number of patches."""
    name = f"stride-{stride}.pdx"
    run_command(PATCHDEX, "index", PHOTOS, "-o", name, "--stride", stride, "-q")
    return name, json.loads(read_output(PATCHDEX, "info", name, "--format", "json"))["patches"]


def save_queries(query_count: int) -> str:
    """The name of a file of codes of random patches of QUERIES."""
    run_command(PATCHDEX, "encode", QUERIES, "-o", "all.npy", "--stride", 1, "-q")
    np.save(
        f"{query_count}.npy", np.random.default_rng(0).permutation(np.load("all.npy"))[:query_count]
    )
    return f"{query_count}.npy"


def check_kernels() -> Iterator[Row]:
    """The tests that are otherwise emulated, then each command under compute-sanitizer."""
    yield ["Check", "Seconds"]
    yield [
        "Tests",
        run_command(
            "env", "-C", BUNDLE, "./tests", "cuda::", "gpu", "-q", output_name="/dev/stderr"
        ),
    ]
    photo = min(QUERIES.iterdir())
    for tool in ("memcheck", "racecheck"):
        for command in (
            ["index", photo, "-o", f"{tool}.pdx", "--stride", 2],
            ["encode", photo, "-o", "paper.npy", "--model", "paper"],
            ["query", f"{tool}.pdx", photo, "--random", 200],
            ["eval", photo, "--queries", photo, "--patches", 5000],
            ["train", photo, "-o", "sanitised.safetensors", "--steps", 12],
        ):
            sanitizer = [
                "compute-sanitizer",
                "--tool",
                tool,
                "--error-exitcode",
                9,
                "--log-file",
                "/dev/stderr",
            ]
            yield [
                f"`{command[0]}`, {tool}",
                run_command(*sanitizer, PATCHDEX, *command, "-q", "--device", "cuda"),
            ]


def time_encoding() -> Iterator[Row]:
    yield ["Million patches a second", "GPU kernel", "GPU, host to host", "All cores"]
    for model in ("search", "paper"):
        profiler = [
            "ncu",
            "--clock-control",
            "none",
            "--metrics",
            "gpu__time_duration.sum",
            "--csv",
            "-c",
            16,
        ]
        report = read_output(*profiler, BUNDLE / "speed", "--device", "cuda", "noise", model)
        launches = list(
            csv.DictReader(line for line in report.splitlines() if line.startswith('"'))
        )
        nanoseconds = sum(float(launch["Metric Value"].replace(",", "")) for launch in launches)
        # A block encodes 128 patches.
        patch_count = 128 * sum(
            int(re.findall(r"\d+", launch["Grid Size"])[0]) for launch in launches
        )
        rates = [1e-6 / time_library(device, "noise", model)[0] for device in ("cuda", "cpu")]
        yield [f"`{model}`", 1e3 * patch_count / nanoseconds, *rates]
    yield ["PyTorch, the shape of `search`", 1e-6 * torch_peers.measure_encoding_rate(), "", ""]


def time_search() -> Iterator[Row]:
    yield [
        "Codes",
        "Queries",
        "k",
        "GPU, µs",
        "Tree on all cores, µs",
        "Ratio",
        "GPU, pairs a second",
    ]
    for stride, query_count, k in [
        (7, 100_000, 10),
        (2, 100_000, 10),
        (1, 100_000, 10),
        (2, 1000, 10),
        (2, 100_000, 1),
        (2, 100_000, 100),
    ]:
        (index, code_count), queries = build_index(stride), save_queries(query_count)
        gpu, cpu = (
            time_library(device, "nearest", index, queries, k)[0] for device in ("cuda", "cpu")
        )
        yield [
            code_count,
            query_count,
            k,
            1e6 * gpu,
            1e6 * cpu,
            cpu / gpu,
            f"{code_count / gpu:.2e}",
        ]
    yield ["A `__popc` scan", *[""] * 5, f"{torch_peers.measure_popcount_rate():.2e}"]
    yield ["PyTorch", *[""] * 5, f"{torch_peers.measure_topk_rate():.2e}"]


def time_training() -> Iterator[Row]:
    yield ["A step, µs", "GPU", "All cores", "PyTorch, eager", "Ratio", "PyTorch, graph", "Ratio"]
    torch.set_float32_matmul_precision("high")
    with torch.device("cuda"):
        recipes = build_steps()
    for recipe, steps in recipes.items():
        timings = [time_library(device, "train", recipe, PHOTOS) for device in ("cuda", "cpu")]
        for part, gpu, cpu, step in zip(("encoder", "decoder"), *timings, steps, strict=False):
            eager, graph = torch_peers.measure_step_seconds(step)
            yield [
                f"`{recipe}`, {part}",
                1e6 * gpu,
                1e6 * cpu,
                1e6 * eager,
                eager / gpu,
                1e6 * graph,
                graph / gpu,
            ]


def time_commands() -> Iterator[Row]:
    """Whole processes. Each must write the same results on every device."""
    yield ["Seconds", *DEVICES]
    index = build_index(2)[0]
    commands: dict[str, Row] = {
        "`encode`": ["encode", PHOTOS, "-o", "{}.npy"],
        "`encode --stride 1`": ["encode", PHOTOS, "-o", "{}.npy", "--stride", 1],
        "`encode --stride 1 --model paper`": [
            "encode",
            PHOTOS,
            "-o",
            "{}.npy",
            "--stride",
            1,
            "--model",
            "paper",
        ],
        "`index --stride 1`": ["index", PHOTOS, "-o", "{}.pdx", "--stride", 1],
        "`eval`": ["eval", PHOTOS, "--queries", QUERIES],
        "`query`, 10,000 codes": ["query", index, save_queries(10_000)],
        "`query`, 1,000,000 codes": ["query", index, save_queries(1_000_000)],
    }
    for name, command in commands.items():
        seconds = []
        for device in DEVICES:
            arguments = [str(argument).replace("{}", device) for argument in command]
            options = ["--device", device, "--format", "csv", "-q"]
            seconds.append(run_command(PATCHDEX, *arguments, *options, output_name=f"{device}.out"))
            result = {"encode": "{}.npy", "index": "{}.pdx/00000002.segment"}.get(
                str(command[0]), "{}.out"
            )
            assert filecmp.cmp(result.format("cpu"), result.format(device), shallow=False), name
        yield [name, *seconds]


def compare_models() -> Iterator[Row]:
    yield ["`train`", "Seconds", "Evaluation"]
    for device, step_count in [("cpu", 10_000), ("cuda", 10_000), ("cuda", 180_000)]:
        model = BUNDLE / f"{device}-{step_count}.safetensors"
        seconds = run_command(
            PATCHDEX, "train", PHOTOS, "-o", model, "--steps", step_count, "--device", device, "-q"
        )
        report = read_output(
            PATCHDEX,
            "eval",
            PHOTOS,
            "--queries",
            QUERIES,
            "--model",
            model,
            "--format",
            "json",
            "-q",
        )
        yield [f"{step_count:,} steps, {device}", seconds, report.strip()]


def time_threads() -> Iterator[Row]:
    """The CPU's scaling, on PHOTOS in eight orientations with different crops."""
    thread_counts = [count for count in (1, 2, 4, 8, 16, 32, 64) if count <= (os.cpu_count() or 1)]
    yield ["Seconds, by threads", *thread_counts]
    Path("variants").mkdir()
    for path in PHOTOS.iterdir():
        image = Image.open(path)
        for number, method in enumerate(Image.Transpose):
            variant = image.transpose(method).crop((8 * number, 0, *image.size))
            variant.save(f"variants/{path.stem}-{number}.jpg", quality=90)
    commands: list[Row] = [["index", "variants", "-o", "threads.pdx"], ["overlap", "variants"]]
    for command in commands:
        seconds = []
        for count in thread_counts:
            shutil.rmtree("threads.pdx", ignore_errors=True)
            seconds.append(
                run_command(PATCHDEX, *command, "--threads", count, "--device", "cpu", "-q")
            )
        yield [f"`{command[0]}`", *seconds]


SECTIONS = {
    "checks": check_kernels,
    "encoding": time_encoding,
    "search": time_search,
    "training": time_training,
    "commands": time_commands,
    "models": compare_models,
    "threads": time_threads,
}

with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    for section in sys.argv[3:] or SECTIONS:
        print(f"\nSection `{section}`\n")
        for row_index, row in enumerate(SECTIONS[section]()):
            cells = (
                f"{cell:,.{max(0, 2 - int(np.log10(cell)))}f}"
                if isinstance(cell, float)
                else str(cell)
                for cell in row
            )
            print(f"| {' | '.join(cells)} |", flush=True)
            if row_index == 0:
                print("|---" * len(row) + "|")
