"""Compile a Triton kernel with no GPU, and run its PTX on the simulator."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from Sim import driver
from support import Run, run_tool
from support.arrays import Array
from support.signature import Value
from support.workload import Workload

from .kit.triton_kernels import Launch

CHIP = "sm_90a"
_ELEMENTS = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16", "int8": "i8"}
_SWIZZLE_BYTES = (0, 32, 64, 128)


def _type(value: Value, box: list[int] | None) -> str:
    element = _ELEMENTS[value.dtype.name]
    return f"tensordesc<{element}{box}>" if box else f"*{element}"


def compile_kernel(launch: Launch, workload: Workload) -> Any:
    """Compiles into an empty cache, with the same ptxas as fuse, for aligned pointers."""
    values = [given.value for given in workload.inputs] + workload.results
    types = [_type(value, launch.boxes.get(position)) for position, value in enumerate(values)]
    names = launch.kernel.arg_names
    source = ASTSource(
        launch.kernel,
        dict(zip(names, types + ["constexpr"] * len(launch.constants), strict=True)),
        dict(zip(names[len(values) :], launch.constants, strict=True)),
        {(i,): [["tt.divisibility", 16]] for i in range(len(values)) if i not in launch.boxes},
    )
    options = {"num_warps": launch.warps, "num_stages": launch.stages}
    with tempfile.TemporaryDirectory() as cache:
        settings = {
            "TRITON_CACHE_DIR": cache,
            "TRITON_DISABLE_LINE_INFO": "1",
            "TRITON_PTXAS_PATH": str(driver.ptxas()),
        }
        with mock.patch.dict(os.environ, settings):
            return triton.compile(source, GPUTarget("cuda", 90, 32), options)


def read_resources(cubins: list[Path]) -> dict[str, int]:
    """The most that a thread of any kernel needs, by the cuobjdump that comes with Triton."""
    tool = Path(triton.knobs.nvidia.cuobjdump.path).resolve()
    usage = "".join(run_tool(tool, "--dump-resource-usage", cubin).stdout for cubin in cubins)
    return {
        figure: max(map(int, re.findall(rf"\b{word}:(\d+)", usage)))
        for figure, word in (("registers", "REG"), ("spill_bytes", "STACK"))
    }


def _descriptor(buffer: driver.Buffer, layout: dict[str, Any]) -> list[bytes | int]:
    """Triton follows a tensor map with the sizes and the strides, in elements."""
    like = buffer.like
    encoded = driver.tensor_map(buffer, layout["block_size"], _SWIZZLE_BYTES[layout["swizzle"]])
    return [encoded, *like.shape, *(stride // like.itemsize for stride in like.strides)]


def simulate(compiled: Any, launch: Launch, workload: Workload, inputs: list[Array]) -> Run:
    metadata = compiled.metadata
    with tempfile.NamedTemporaryFile("r") as report:
        with driver.Gpu(chip=CHIP, report=report.name) as gpu:
            results = [driver.Buffer(list(map(int, r.dims)), r.dtype) for r in workload.results]
            layouts = iter(metadata.tensordesc_meta or [])
            arguments: list[driver.Buffer | bytes | int] = []
            for position, buffer in enumerate([*map(driver.Buffer.holding, inputs), *results]):
                is_descriptor = position in launch.boxes
                arguments += _descriptor(buffer, next(layouts)) if is_descriptor else [buffer]
            module = driver.ask("cuModuleLoadData", compiled.asm["ptx"])
            function = driver.ask("cuModuleGetFunction", module, metadata.name)
            shared = metadata.shared
            driver.call(
                "cuFuncSetAttribute", function, driver.MAX_DYNAMIC_SHARED_SIZE_BYTES, shared
            )
            no_scratch = (0, 0)
            gpu.launch(
                function,
                *arguments,
                *no_scratch,
                grid=launch.grid,
                block=32 * metadata.num_warps,
                shared=shared,
            )
            arrays = [np.asarray(result.read()) for result in results]
        return Run(arrays, [json.loads(line) for line in report])
