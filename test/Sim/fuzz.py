"""Run libFuzzer on the PTX parser, decoder and interpreter, seeded with the tests' kernels.

Its corpus stays in build/fuzz-ptx, so each run goes on from the last. An input that fails is saved
there too; `build/bin/ptx-fuzzer FILE` replays it.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from support import BUILD_DIR

HERE = Path(__file__).parent
FOLDER = BUILD_DIR / "fuzz-ptx"


def write_seeds(folder: Path) -> None:
    folder.mkdir(parents=True)
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not compiled", str(HERE)]
    subprocess.run(command, env={**os.environ, "FUSE_TEST_SAVE_PTX": str(folder)}, check=True)


def write_dictionary(path: Path) -> None:
    text = "".join(file.read_text() for file in sorted((HERE / "Inputs").iterdir()))
    words = set(re.findall(r"[.%]?[a-z][\w:]+", text.replace("|", "|.").replace(".(", ".")))
    path.write_text("".join(f'"{word}"\n' for word in sorted(words) if len(word) < 40))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="how long (default: 600)")
    seconds = parser.parse_args().seconds

    corpus, dictionary = FOLDER / "corpus", FOLDER / "dictionary"
    if not corpus.exists():
        write_seeds(corpus)
    write_dictionary(dictionary)
    flags = {
        "max_total_time": seconds,
        "max_len": 4096,
        "timeout": 20,
        "dict": dictionary,
        "artifact_prefix": f"{FOLDER}/",
        "close_fd_mask": 1,  # Kernels can print.
    }
    options = (f"-{name}={value}" for name, value in flags.items())
    return subprocess.run([BUILD_DIR / "bin" / "ptx-fuzzer", *options, corpus]).returncode


if __name__ == "__main__":
    sys.exit(main())
