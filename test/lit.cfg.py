# ruff: noqa: F821  (lit supplies `config`)
import os
from pathlib import Path

import lit.formats

config.name = "fuse"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
# Programs in these folders are data for other tests.
config.excludes = ["Inputs", "Workloads"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path(config.fuse_build_dir, "test"))

config.environment["CUDA_HOME"] = config.cuda_home
config.environment["PATH"] = os.pathsep.join(
    [
        str(Path(config.fuse_build_dir, "bin")),
        config.llvm_tools_dir,
        config.environment["PATH"],
    ]
)
config.substitutions.append(("%examples", str(Path(__file__).parent.parent / "docs" / "examples")))
config.substitutions.append(
    ("%runtime", str(Path(config.fuse_build_dir, "lib", "libfuse_runtime.so")))
)
config.substitutions.append(
    ("%runner_utils", str(Path(config.llvm_tools_dir).parent / "lib" / "libmlir_c_runner_utils.so"))
)
config.substitutions.append(
    ("%plugin", str(Path(config.fuse_build_dir, "lib", "libFuseMLIRPlugin.so")))
)
