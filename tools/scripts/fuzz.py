"""Run libFuzzer on the parsers, with ASan and UBSan.

Each corpus stays in build/fuzz/NAME, so a run goes on from the last. An input that fails is saved
there too; `build/sanitize-address/bin/NAME-fuzzer FILE` replays it. Other options go to libFuzzer.
"""

import argparse
import io
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from checkout import BUILD, ROOT
from instrumented import ADDRESS

TESTS = ROOT / "test"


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


TARGETS = {
    "attribute": Target(attribute_seeds, 256),
    "bytecode": Target(bytecode_seeds, 8192),
    "container": Target(container_seeds, 256),
    "npy": Target(npy_seeds, 1024),
    "ptx": Target(ptx_seeds, 4096, "Sim/Inputs/spellings.txt"),
}


def write_dictionary(path: Path, target: Target, corpus: Path) -> None:
    files = [TESTS / target.vocabulary] if target.vocabulary else list(corpus.iterdir())
    text = " ".join(file.read_text("latin-1") for file in files)
    words = set(re.findall(r"[.%]?[a-z][a-zA-Z0-9_:]+", text.replace("|", "|.").replace(".(", ".")))
    path.write_text("".join(f'"{word}"\n' for word in sorted({"0", *words}) if len(word) < 40))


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
    command = [str(ADDRESS.folder / "bin" / f"{name}-fuzzer"), str(corpus)]
    command += [*(f"-{flag}={value}" for flag, value in flags.items()), *options]
    return subprocess.run(command, env=ADDRESS.environment()).returncode == 0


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
