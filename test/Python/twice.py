"""A small program, and a Python of its own to run it in."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

SOURCE = """func.func @twice(%x: tensor<8xi32>) -> tensor<8xi32> {
  %r = linalg.add ins(%x, %x : tensor<8xi32>, tensor<8xi32>)
      outs(%x : tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32>
}
"""


X = np.arange(8, dtype=np.int32)


def start_python(code: str, *arguments: str | Path, **environment: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-c", f"import sys, numpy, fuse_mlir\n{code}", *arguments]
    return subprocess.Popen(command, env={**os.environ, "FUSE_DEVICE": "sim", **environment})
