"""How the time and the memory of fuse-compile grow with layers and weights, and its use of cores.

This is `tools/dev bench compile-scale`. It needs 2 GB of room for temporary files.
"""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from support import BUILD_DIR
from support.toolkit import make_toolkit, meet_at

TOOLS = BUILD_DIR / "bin"
MAX_GROWTH = 12
MAX_MEGABYTES = 2000

HEAD = """\
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#rows = {{indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}}
#scaled = {{indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}}
!x = tensor<?x{width}xf32>
!r = tensor<?xf32>
!w = tensor<{width}x{width}xf32>
func.func @main(%x0: !x) -> !x {{
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x0, %c0 : !x
  %matrix = tensor.empty(%n) : !x
  %vector = tensor.empty(%n) : !r
  %zeros = linalg.fill ins(%zero : f32) outs(%matrix : !x) -> !x
  %no_sums = linalg.fill ins(%zero : f32) outs(%vector : !r) -> !r
"""
# x + tanh(rmsnorm(x) @ w), with an op of the layer's own choice in the norm.
LAYER = """\
  %w{i} = arith.constant {weights} : !w
  %squares{i} = linalg.generic #rows ins(%x{i} : !x) outs(%no_sums : !r) {{
  ^bb0(%a: f32, %sum: f32):
    %square = arith.mulf %a, %a : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  }} -> !r
  %norm{i} = linalg.generic #scaled ins(%x{i}, %squares{i} : !x, !r) outs(%matrix : !x) {{
  ^bb0(%a: f32, %sum: f32, %unused: f32):
    %epsilon = arith.constant {epsilon:e} : f32
    %positive = arith.addf %sum, %epsilon : f32
    %scale = math.rsqrt %positive : f32
    %scaled = arith.mulf %a, %scale : f32
    linalg.yield %scaled : f32
  }} -> !x
  %product{i} = linalg.matmul ins(%norm{i}, %w{i} : !x, !w) outs(%zeros : !x) -> !x
  %tanh{i} = linalg.tanh ins(%product{i} : !x) outs(%matrix : !x) -> !x
  %x{next} = linalg.add ins(%x{i}, %tanh{i} : !x, !x) outs(%matrix : !x) -> !x
"""


def write_model(
    file: TextIO, layers: int, width: int, *, alike: bool = True, inline: bool = False
) -> None:
    """Layers that are not `alike` cannot share the kernel of their norm."""
    generator = random.Random(0)

    def draw() -> str:
        return generator.randbytes(4 * width * width).hex()

    file.write(HEAD.format(width=width))
    for i in range(layers):
        weights = f'dense<"0x{draw()}">' if inline else f"dense_resource<w{i}>"
        epsilon = 1e-5 * (1 if alike else i + 1)
        file.write(LAYER.format(i=i, next=i + 1, weights=weights, epsilon=epsilon))
    file.write(f"  return %x{layers} : !x\n}}\n")
    if not inline:
        file.write("{-# dialect_resources: { builtin: {\n")
        for i in range(layers):
            file.write(f'{"," if i else ""}w{i}: "0x10000000{draw()}"\n')
        file.write("} } #-}\n")


@dataclass(frozen=True)
class Cost:
    seconds: float
    """Of all cores together, so that other load matters little."""
    megabytes: float
    """The peak of the compiler, ptxas and the linker together."""
    kernels: int


def count_resident_bytes(process: int) -> int:
    """Of a process and all that it has started."""
    total, folder = 0, Path("/proc", str(process))
    with contextlib.suppress(OSError):
        total += int((folder / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for file in folder.glob("task/*/children"):
            for child in file.read_text().split():
                # Until it has loaded its program, a child shows its parent's memory.
                if Path("/proc", child, "exe").readlink() != (folder / "exe").readlink():
                    total += count_resident_bytes(int(child))
    return total


def compile_model(source: Path) -> Cost:
    temps = Path(tempfile.mkdtemp(dir=source.parent))
    library = source.with_suffix(".so")
    tool = subprocess.Popen(
        [TOOLS / "fuse-compile", source, "-o", library, f"--save-temps={temps}"]
    )
    peak = 0
    while not (ended := os.wait4(tool.pid, os.WNOHANG))[0]:
        peak = max(peak, count_resident_bytes(tool.pid))
        time.sleep(0.02)
    _, tool.returncode, usage = ended
    if tool.returncode:
        sys.exit("fuse-compile failed")
    library.unlink()
    kernels = sum(path.read_text().count(".entry ") for path in temps.glob("*.ptx"))
    return Cost(usage.ru_utime + usage.ru_stime, max(peak, 1024 * usage.ru_maxrss) / 1e6, kernels)


def show(label: str, cost: Cost) -> Cost:
    print(f"{label:34}{cost.seconds:8.2f} s{cost.megabytes:7.0f} MB{cost.kernels:6} kernels")
    return cost


def measure_growth(folder: Path, layers: int, alike: bool) -> bool:
    costs = []
    for count in (layers, 10 * layers):
        with (source := folder / "model.mlir").open("w") as file:
            write_model(file, count, 32, alike=alike)
        label = f"{count} {'identical' if alike else 'different'} layers"
        costs.append(show(label, compile_model(source)))
    few, many = costs
    slower, larger = many.seconds / few.seconds, many.megabytes / few.megabytes
    print(f"{'  ratio':34}{slower:8.1f}  {larger:7.1f}    (at most {MAX_GROWTH})")
    return max(slower, larger) <= MAX_GROWTH and (many.kernels == few.kernels or not alike)


def measure_weights(folder: Path) -> bool:
    layers, width = 30, 2048
    label = f"{4 * layers * width**2 / 1e6:.0f} MB of weights as"
    text, bytecode = folder / "model.mlir", folder / "model.mlirbc"
    costs = []
    for form in ("dense", "resources"):
        with text.open("w") as file:
            write_model(file, layers, width, inline=form == "dense")
        costs.append(show(f"{label} {form}", compile_model(text)))
    subprocess.run([TOOLS / "fuse-opt", text, "--emit-bytecode", "-o", bytecode], check=True)
    text.unlink()
    costs.append(show(f"{label} bytecode", compile_model(bytecode)))
    print(f"  (each under {MAX_MEGABYTES} MB)")
    return all(cost.megabytes < MAX_MEGABYTES for cost in costs)


def measure_cores(folder: Path) -> bool:
    cores = len(os.sched_getaffinity(0))
    with (source := folder / "model.mlir").open("w") as file:
        write_model(file, 20 * cores, 32, alike=False)
    toolkit = make_toolkit(folder / "cuda", meet_at(started := folder / "started", cores))
    command = [TOOLS / "fuse-compile", source, toolkit, "-o", folder / "a.so"]
    have_met = subprocess.run(list(map(str, command))).returncode == 0
    calls = len(list(started.iterdir()))
    print(f"{calls} calls of ptxas, {'' if have_met else 'not '}{cores} at once on {cores} cores")
    return have_met


PARTS: dict[str, Callable[[Path], bool]] = {
    "identical": lambda folder: measure_growth(folder, 100, alike=True),
    "different": lambda folder: measure_growth(folder, 10, alike=False),
    "weights": measure_weights,
    "cores": measure_cores,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, help="run just this part")
    only = parser.parse_args().only
    missed = []
    for name in [only] if only else PARTS:
        with tempfile.TemporaryDirectory(prefix="fuse-scale-") as folder:
            if not PARTS[name](Path(folder)):
                missed.append(name)
    if missed:
        print(f"past its bound: {', '.join(missed)}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
