"""pip installs the last commit into clean environments: `tools/dev build check-install`.

These tests download packages, PyTorch among them. FUSE_WHEEL names a wheel to test in place of a
new one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import EXAMPLES_DIR, assert_close
from support.tools import CHECKOUT, cmake_variable, cuda_home

pytestmark = pytest.mark.install

# A build folder like ours lets ccache reuse what tools/dev has compiled.
BUILD_FLAGS = [
    "--config-settings=build-dir=build",
    f"--config-settings=cmake.define.FUSE_COMPILER_OPT={cmake_variable('FUSE_COMPILER_OPT')}",
]


class Environment:
    def __init__(self, folder: Path):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", self.bin.parent], check=True)

    def pip(self, *arguments):
        environment = {**os.environ, "CUDA_HOME": str(cuda_home())}
        subprocess.run([self.bin / "pip", "-q", *arguments], env=environment, check=True)

    def run(self, program, *arguments):
        """With no toolkit in sight, and nothing of the checkout."""
        environment = {"PATH": "/nowhere", "HOME": str(self.folder), "FUSE_DEVICE": "sim"}
        command = [self.bin / program, *arguments]
        return subprocess.run(command, env=environment, cwd=self.folder).returncode


@pytest.fixture
def environment(tmp_path):
    yield Environment(tmp_path)
    # With PyTorch it takes gigabytes, and pytest would keep it.
    shutil.rmtree(tmp_path / "venv")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if path := os.environ.get("FUSE_WHEEL"):
        return Path(path).absolute()
    builder = Environment(folder := tmp_path_factory.mktemp("wheel"))
    subprocess.run(["git", "clone", "-q", CHECKOUT, folder / "source"], check=True)
    builder.pip("wheel", "--no-deps", *BUILD_FLAGS, f"--wheel-dir={folder}", folder / "source")
    shutil.rmtree(folder / "source")
    (path,) = folder.glob("*.whl")
    return path


def check_main_job(environment, rng):
    folder = environment.folder
    shutil.copy(EXAMPLES_DIR / "softmax.mlir", folder)
    np.save(folder / "x.npy", x := rng.normal(size=(3, 50)).astype(np.float32))
    code = """import fuse_mlir, numpy
numpy.save("python.npy", fuse_mlir.compile("softmax.mlir")(numpy.load("x.npy")))"""
    assert environment.run("python", "-c", code) == 0
    assert environment.run("fuse-compile", "softmax.mlir", "-o", "softmax.so") == 0
    assert environment.run("fuse-run", "softmax.so", "--input=x.npy", "--output=tools.npy") == 0
    for name in ("python.npy", "tools.npy"):
        assert_close(np.load(folder / name), np.exp(x) / np.exp(x).sum(1, keepdims=True), atol=1e-6)
    for tool in ("fuse-opt", "fuse-layout", "fuse-lsp-server"):
        assert environment.run(tool, "--version") == 0

    # It was the wheel's ptxas that did the work.
    (ptxas,) = folder.glob("venv/**/nvidia/cu13/bin/ptxas")
    ptxas.write_text("#!/bin/sh\nexit 1\n")
    assert environment.run("python", "-c", code) == 1
    assert environment.run("fuse-compile", "softmax.mlir", "-o", "softmax.so") == 1


def test_a_wheel(environment, wheel, rng):
    environment.pip("install", wheel)
    check_main_job(environment, rng)


def test_a_git_url(environment, rng):
    commit = subprocess.check_output(["git", "-C", CHECKOUT, "rev-parse", "HEAD"], text=True)
    environment.pip("install", *BUILD_FLAGS, f"git+{CHECKOUT.as_uri()}@{commit.strip()}")
    check_main_job(environment, rng)


def test_pytorch_models(environment, wheel):
    environment.pip("install", "--no-compile", f"{wheel}[torch]", "transformers==5.27.1")
    models = Path(__file__).with_name("torch_models.py")
    assert environment.run("python", models) == 0
    assert environment.run("python", models, "mlp", "--fast-math") == 0
