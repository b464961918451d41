"""The benchmark's matmul and attention at full size, which are compiled but too large to run."""

import pytest

from Bench.kernels import KERNELS

HOPPER_INSTRUCTIONS = ["wgmma.mma_async", "cp.async.bulk.tensor", "setmaxnreg"]


@pytest.mark.parametrize("name", ["matmul_bias_gelu", "causal_attention"])
def test_hopper_kernels_assemble_with_no_spill_and_no_warning(compile_mlir, tmp_path, name):
    """ptxas warns when it has to serialise `wgmma` or to ignore `setmaxnreg`."""
    program = compile_mlir(KERNELS[name].write("round", tmp_path).path, "--report", chip="sm_90a")
    assert "in 1 kernel(s)" in program.stdout and "no spills" in program.stdout, program.stdout
    assert "warning" not in program.stderr
    assert [text for text in HOPPER_INSTRUCTIONS if text not in program.ptx] == []
    if name == "matmul_bias_gelu":
        assert ".m64n256k16." in program.ptx and "stmatrix" in program.ptx
        assert "st.global" not in program.ptx
