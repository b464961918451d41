"""Builds with a sanitizer, each in a folder of its own inside the ordinary build."""

import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

from checkout import BUILD, CORES, ROOT, cmake_variable


@dataclass(frozen=True)
class Instrumented:
    sanitizer: str
    """A value of the CMake option FUSE_SANITIZE."""
    has_compiler: bool

    @property
    def folder(self) -> Path:
        return BUILD / f"sanitize-{self.sanitizer}"

    def build(self, *targets: str) -> None:
        self.folder.mkdir(exist_ok=True)
        if not (self.folder / "venv").exists():
            (self.folder / "venv").symlink_to(BUILD / "venv")
        settings = {
            "FUSE_SANITIZE": self.sanitizer,
            "FUSE_BUILD_COMPILER": self.has_compiler,
            # Most of the compiler's time passes in MLIR's libraries anyway.
            "FUSE_COMPILER_OPT": "-O0",
            "FUSE_CUDA_HOME": cmake_variable("FUSE_CUDA_HOME"),
            "MLIR_DIR": cmake_variable("MLIR_DIR"),
        }
        flags = ["-GNinja", "--log-level=WARNING", "--no-warn-unused-cli"]
        flags += [f"-D{name}={value}" for name, value in settings.items()]
        subprocess.run(["cmake", "-S", ROOT, "-B", self.folder, *flags], check=True)
        subprocess.run(["ninja", "-C", self.folder, f"-j{CORES}", *targets], check=True)

    def find_runtime(self) -> str:
        """The sanitizer's library, which a program that was built without it must preload."""
        name = f"libclang_rt.{self.sanitizer[0]}san-{platform.machine()}.so"
        command = ["clang-22", f"-print-file-name={name}"]
        return subprocess.check_output(command, text=True).strip()

    def environment(self, log_path: str = "stderr") -> dict[str, str]:
        # Python and LLVM's tools leak by design, so each of our programs asks for the check.
        leaks = self.folder / "leak-checks"
        leaks.mkdir(exist_ok=True)
        for program in [*self.folder.glob("bin/*"), *self.folder.glob("unittests/*")]:
            (leaks / program.name).write_text("detect_leaks=1")
        # LLVM's allocators poison memory in their headers, and its libraries never undo that.
        address = f"detect_leaks=0:allow_user_poisoning=0:include_if_exists='{leaks}/%b'"
        common = f"allocator_may_return_null=1:log_path='{log_path}'"
        return {
            **os.environ,
            "FUSE_BUILD_DIR": str(self.folder),
            # TSan cannot see how the threads of numpy's products synchronise.
            "OPENBLAS_NUM_THREADS": "1",
            "ASAN_OPTIONS": f"{common}:{address}",
            "TSAN_OPTIONS": f"{common}:halt_on_error=1",
            "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
        }


ADDRESS = Instrumented("address", has_compiler=True)
THREAD = Instrumented("thread", has_compiler=False)
