"""Compile with fuse-compile, and run with fuse-run on the simulator."""

import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from . import abi
from .arrays import Array, bfloat16
from .tools import run_tool

CHIPS = ("sm_80", "sm_90a")


@dataclass(frozen=True)
class Run:
    results: list[Array]
    """The function's results, then what its memref arguments hold afterwards."""
    launches: list[dict[str, Any]]
    """The simulator's report of each launch."""

    @property
    def result(self) -> Array:
        (only,) = self.results
        return only

    def total(self, *counters: str) -> int:
        """The sum of these counters over all launches."""
        return sum(launch[counter] for launch in self.launches for counter in counters)


@dataclass(frozen=True)
class Program:
    library: Path
    chip: str
    stdout: str = ""
    stderr: str = ""
    """What fuse-compile printed."""

    def temps(self, pattern: str) -> list[Path]:
        """The files of --save-temps that match, such as "*.cubin"."""
        return sorted((self.library.parent / "temps").rglob(pattern))

    @property
    def ptx(self) -> str:
        """The PTX of all kernels."""
        return "\n".join(path.read_text() for path in self.temps("*.ptx"))

    def find_access_bits(self, opcode: str = "ld|st") -> set[int]:
        """The widths of the accesses to global memory."""
        found = re.findall(rf"\b(?:{opcode})\.global[.\w:]*?(?:\.v(\d))?\.[bfsu](\d+)\s", self.ptx)
        return {int(lanes or 1) * int(bits) for lanes, bits in found}

    def run(
        self,
        *arguments: npt.ArrayLike,
        entry: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Run:
        """Runs with the simulator's checks on. A scalar needs its type: `np.int32(3)`."""
        entries = abi.read_entries(self.library)
        types = _output_types(entries[entry] if entry else next(iter(entries.values())))
        with tempfile.TemporaryDirectory(prefix="fuse-run-") as name:
            folder = Path(name)
            report = folder / "report.jsonl"
            report.touch()
            outputs = [folder / f"output{index}.npy" for index in range(len(types))]
            flags = ["--device=sim", *(f"--output={path}" for path in outputs)]
            flags += [f"--entry={entry}"] if entry else []
            for index, argument in enumerate(arguments):
                np.save(folder / f"input{index}.npy", argument)
                flags.append(f"--input={folder}/input{index}.npy")
            simulator = {
                "FUSE_SIM_CHECK": "1",
                "FUSE_SIM_CHIP": self.chip,
                "FUSE_SIM_REPORT": str(report),
            }
            run_tool("fuse-run", self.library, *flags, env={**simulator, **(env or {})})
            return Run(
                [_load(path, declared) for path, declared in zip(outputs, types, strict=True)],
                [json.loads(line) for line in report.read_text().splitlines()],
            )


def _output_types(entry: abi.Entry) -> list[abi.ValueType]:
    buffers = [a for a in entry.arguments[: entry.num_arguments] if a.kind == abi.VALUE_BUFFER]
    return [*entry.results[: entry.num_results], *buffers]


def _load(path: Path, declared: abi.ValueType) -> Array:
    array: Array = np.load(path)
    return array.view(bfloat16) if declared.code == abi.DL_BFLOAT else array


def compile_program(
    source: str | Path, folder: Path, *flags: str, chip: str = CHIPS[-1]
) -> Program:
    """Compiles MLIR text, or a file, into a folder that holds no other program."""
    temps = folder / "temps"
    temps.mkdir(parents=True)
    if isinstance(source, str):
        (folder / "program.mlir").write_text(source)
        source = folder / "program.mlir"
    library = folder / "program.so"
    done = run_tool(
        "fuse-compile", source, f"--chip={chip}", "-o", library, f"--save-temps={temps}", *flags
    )
    return Program(library, chip, done.stdout, done.stderr)
