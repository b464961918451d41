"""Run libFuzzer on the parsers, with ASan and UBSan.

Each corpus stays in build/fuzz/NAME, so a run goes on from the last. An input that fails is saved
there too; `build/sanitize-address/bin/NAME-fuzzer FILE` replays it. Other options go to libFuzzer.
"""

import argparse
import contextlib
import io
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from checkout import BUILD, ROOT
from instrumented import ADDRESS

TESTS = ROOT / "test"
TIGHT_LIMITS = ["-malloc_limit_mb=256", "-timeout=5", "-detect_leaks=0"]


def ptx_seeds() -> list[bytes]:
    """The kernels that the simulator's tests load."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-q", "-k", "not compiled", str(TESTS / "Sim")]
        subprocess.run(command, env={**os.environ, "FUSE_TEST_SAVE_PTX": folder}, check=True)
        return [path.read_bytes() for path in Path(folder).iterdir()]


def npy_seeds() -> Iterable[bytes]:
    for version, dtype, shape in [(1, "<f4", (2, 3)), (2, ">i8", ()), (3, "?", (3, 0, 2))]:
        stream = io.BytesIO()
        np.lib.format.write_array(stream, np.ones(shape, dtype, order="F"), (version, 0))
        yield stream.getvalue()


def container_seeds() -> list[bytes]:
    return [struct.pack("<8s7Q", b"FUSEMOD", 1, 64, 4, 68, 4, 72, 4) + b"\x7fELFptx\0a\0b\0"]


def attribute_seeds() -> Iterable[bytes]:
    for path in [*TESTS.rglob("*.mlir"), *(ROOT / "docs").rglob("*.m*")]:
        yield from re.findall(rb"#fuse\.(\w+(?:<(?:[^<>]|<[^<>]*>)*>)?)", path.read_bytes())


def bytecode_seeds() -> list[bytes]:
    return [path.read_bytes() for path in TESTS.rglob("*.mlirbc")]


@dataclass(frozen=True)
class Target:
    seeds: Callable[[], Iterable[bytes]]
    longest_input: int
    vocabulary: str = ""
    """A file of words that inputs may have."""
    meets_upstream_faults: bool = False


TARGETS = {
    "attribute": Target(attribute_seeds, 256),
    "bytecode": Target(bytecode_seeds, 8192, meets_upstream_faults=True),
    "container": Target(container_seeds, 256),
    "npy": Target(npy_seeds, 1024),
    "ptx": Target(ptx_seeds, 4096, "Sim/Inputs/spellings.txt"),
}


def write_dictionary(path: Path, target: Target, corpus: Path) -> None:
    files = [TESTS / target.vocabulary] if target.vocabulary else list(corpus.iterdir())
    text = " ".join(file.read_text("latin-1") for file in files)
    words = set(re.findall(r"[.%]?[a-z][a-zA-Z0-9_:]+", text.replace("|", "|.").replace(".(", ".")))
    path.write_text("".join(f'"{word}"\n' for word in sorted({"0", *words}) if len(word) < 40))


def are_all_upstreams(program: Path, folder: Path) -> bool:
    """MLIR's reader trusts the counts in a file. A failure is ours if it is deeper in our code."""
    ours = []
    failures = [path for path in folder.iterdir() if re.match("(crash|oom|timeout)-", path.name)]
    for path in failures:
        command = [str(program), *TIGHT_LIMITS, str(path)]
        done = subprocess.run(command, env=ADDRESS.environment(), capture_output=True)
        innermost = re.search(rb"#\d+ .*?mlir::(fuse|\w*BytecodeReader)::", done.stderr)
        if innermost and innermost[1] == b"fuse":
            ours.append(path)
    print(*ours, f"{len(ours)} of {len(failures)} failures are ours", sep="\n")
    return not ours


def fuzz(name: str, seconds: int, options: list[str]) -> bool:
    print(f"==== {name}", flush=True)
    target, folder = TARGETS[name], BUILD / "fuzz" / name
    corpus, dictionary = folder / "corpus", folder / "dictionary"
    if not dictionary.exists():
        corpus.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(sorted(set(target.seeds()))):
            (corpus / f"seed-{index}").write_bytes(seed)
        write_dictionary(dictionary, target, corpus)
    flags = {
        "max_total_time": seconds,
        "max_len": target.longest_input,
        "timeout": 20,
        "dict": dictionary,
        "artifact_prefix": f"{folder}/",
        "close_fd_mask": 1,  # Kernels can print.
    }
    program = ADDRESS.folder / "bin" / f"{name}-fuzzer"
    command = [str(program), str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    if not target.meets_upstream_faults:
        return subprocess.run(command + options, env=ADDRESS.environment()).returncode == 0
    env, end = ADDRESS.environment(), time.monotonic() + seconds
    env["ASAN_OPTIONS"] += ":symbolize=0"
    while (left := round(end - time.monotonic())) > 0:
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run([*command, *TIGHT_LIMITS, *options], env=env, timeout=left)
    return are_all_upstreams(program, folder)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each (default: 600)")
    given, options = parser.parse_known_args()
    if given.seconds < 1 or set(given.names) - set(TARGETS):
        parser.error(f"give a positive time, and some of {', '.join(TARGETS)}")
    names = given.names or list(TARGETS)
    ADDRESS.build(*(f"{name}-fuzzer" for name in names))
    failed = [name for name in names if not fuzz(name, given.seconds, options)]
    print(f"failed: {', '.join(failed)}" if failed else "nothing found")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
