"""What the simulator shows through fuse-compile and fuse-run."""

import os
import pty
import re
import select
import subprocess

import numpy as np
import pytest

from support import BUILD_DIR, ToolError, assert_same

pytestmark = pytest.mark.skipif(
    not (BUILD_DIR / "bin" / "fuse-compile").exists(), reason="this build has no compiler"
)

# Every block stores its own row of the input to the first row of the result.
SOURCE = """\
fuse.tile_kernel @last_row(%x: memref<?x128xf32>, %y: memref<1x128xf32>) warps 4 {
  %c0 = arith.constant 0 : index
  %row = gpu.block_id x
  %tile = fuse.load %x[%row, %c0] : memref<?x128xf32> -> tensor<1x128xf32>
  fuse.store %tile, %y[%c0, %c0] : tensor<1x128xf32>, memref<1x128xf32>
}

func.func @main(%x: tensor<?x128xf32>) -> tensor<1x128xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x128xf32>
  %empty = tensor.empty() : tensor<1x128xf32>
  %y = fuse.launch @last_row grid(%rows)
      ins(%x : tensor<?x128xf32>) outs(%empty : tensor<1x128xf32>)
  return %y : tensor<1x128xf32>
}
"""
ROWS = np.arange(256, dtype=np.float32).reshape(2, 128)


def test_finding_in_a_compiled_kernel_names_its_mlir_line(compile_mlir, chip):
    program = compile_mlir(SOURCE, "-g", chip=chip)
    assert_same(program.run(ROWS[:1]).result, ROWS[:1])
    with pytest.raises(ToolError, match="'last_row': conflicting global writes") as caught:
        program.run(ROWS, env={"FUSE_SIM_THREADS": "1"})
    party = r"write: block \((\d), 0, 0\), .*, from .*program.mlir:(\d+:\d+)"
    assert sorted(re.findall(party, str(caught.value))) == [("0", "5:3"), ("1", "5:3")]


def test_compiled_kernel_that_runs_long_shows_progress_on_a_terminal(compile_mlir, tmp_path):
    endless = SOURCE.replace("grid(%rows)", "grid(%many, %many)").replace(
        "  %empty =", "  %many = arith.constant 65535 : index\n  %empty ="
    )
    np.save(tmp_path / "x.npy", ROWS)
    command = [BUILD_DIR / "bin" / "fuse-run", compile_mlir(endless).library, "--device=sim"]
    command += [f"--input={tmp_path}/x.npy", f"--output={tmp_path}/y.npy"]
    screen, terminal = pty.openpty()
    env = {"FUSE_SIM_THREADS": "1", "FUSE_SIM_CHIP": "sm_90a"}
    with subprocess.Popen(command, stderr=terminal, env=env) as process:
        try:
            os.close(terminal)
            assert select.select([screen], [], [], 120)[0]
            shown = os.read(screen, 1000).decode()
        finally:
            process.kill()
            os.close(screen)
    assert re.match(rf"\rsimulating launch 1, last_row: \d+ of {65535**2} blocks, \d+ s", shown)
