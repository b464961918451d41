"""A CUDA Toolkit whose ptxas does what a test wants."""

from pathlib import Path

from .tools import cuda_home


def make_toolkit(folder: Path, ptxas: str, libdevice: bool = True) -> str:
    """Gives the flag for a toolkit whose ptxas is a shell script, with the true one in $REAL."""
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "ptxas").write_text(f"#!/bin/sh\nREAL='{cuda_home()}/bin/ptxas'\n{ptxas}\n")
    (folder / "bin" / "ptxas").chmod(0o755)
    if libdevice:
        (folder / "nvvm").symlink_to(cuda_home() / "nvvm")
    return f"--cuda-home={folder}"


def meet_at(started: Path, calls: int) -> str:
    """A ptxas that leaves a file in `started`, and fails unless so many calls run at once."""
    started.mkdir()
    return f"""
        touch "{started}/$$"
        for i in $(seq 600); do
          [ "$(ls "{started}" | wc -l)" -ge {calls} ] && exec "$REAL" "$@"
          sleep 0.1
        done
        echo "fewer than {calls} ran at once"; exit 1"""
