"""Other projects use fuse: the examples, built outside the checkout against an installation."""

import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from support import BUILD_DIR, EXAMPLES_DIR, Program, ToolError, assert_close, run_tool
from support.tools import CHECKOUT, cmake_variable, cuda_home, llvm_prefix

CMAKE = Path(cmake_variable("CMAKE_COMMAND"))
# The installation must not lean on a library path of the caller's.
ON_SIMULATOR = {"FUSE_DEVICE": "sim", "FUSE_SIM_CHECK": "1", "LD_LIBRARY_PATH": ""}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory) -> Path:
    """Installed in one place, and used in another."""
    folder = tmp_path_factory.mktemp("package")
    run_tool(CMAKE, "--install", BUILD_DIR, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "moved here")


def configure(project: Path, *flags: str) -> Path:
    tools = [f"CMAKE_{name}" for name in ("C_COMPILER", "CXX_COMPILER", "MAKE_PROGRAM")]
    choices = [f"-D{name}={cmake_variable(name)}" for name in tools]
    generator = f"-G{cmake_variable('CMAKE_GENERATOR')}"
    run_tool(CMAKE, "-S", project, "-B", project / "build", generator, *choices, *flags)
    return project / "build"


def build_example(name: str, folder: Path, *flags: str) -> Path:
    build = configure(shutil.copytree(EXAMPLES_DIR / name, folder / name), *flags)
    run_tool(CMAKE, "--build", build)
    return build


def check_tosa_compiler(compiler: Path, folder: Path, rng) -> None:
    source = EXAMPLES_DIR / "embed" / "classifier.mlir"
    run_tool(compiler, source, "sm_90a", folder / "classifier.so")
    x, w = (rng.normal(size=shape).astype(np.float32) for shape in [(1, 32, 16), (1, 16, 4)])
    exp = np.exp(np.tanh(x @ w + np.float32([0.5, -1, 0, 2])))
    run = Program(folder / "classifier.so", "sm_90a").run(x, w)
    assert_close(run.result, exp / exp.sum(2, keepdims=True), atol=1e-5)
    assert len(run.launches) <= 2

    lowered = run_tool(compiler, source, "sm_80").stdout
    assert "gpu.binary" in lowered and "linalg." not in lowered
    run_tool(llvm_prefix() / "bin" / "mlir-opt", stdin=lowered)
    with pytest.raises(ToolError, match=r"classifier\.mlir:\d+:\d+: error: unknown chip 'sm_1'"):
        run_tool(compiler, source, "sm_1")


def test_a_compiler_of_its_own(prefix, tmp_path, rng):
    build = build_example("embed", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    check_tosa_compiler(build / "tosa-compile", tmp_path, rng)


def test_a_c_program_needs_no_mlir(prefix, tmp_path):
    build = build_example(
        "c",
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON",
        "-DCMAKE_C_FLAGS=-std=c99 -Wall -Wextra -Wpedantic -Werror",
        f"-DCUDA_DRIVER={prefix}/lib/libfuse_sim.so",
    )
    # The loader lists every library, those that are opened later too.
    done = run_tool(build / "centre", env={**ON_SIMULATOR, "LD_DEBUG": "files"})
    assert done.stdout == "-2 -15 -2\n-1 -5 -2\n0 5 -2\n3 15 6\n"
    assert f"{prefix}/lib/libfuse_runtime.so" in done.stderr
    assert not any(text in done.stderr for text in ("libMLIR", "libLLVM", str(BUILD_DIR)))


def test_the_installed_tools_do_the_main_job(prefix, tmp_path, rng):
    library, x, y = (tmp_path / name for name in ("softmax.so", "x.npy", "y.npy"))
    np.save(x, rng.normal(size=(3, 50)).astype(np.float32))
    run_tool(prefix / "bin" / "fuse-compile", EXAMPLES_DIR / "softmax.mlir", "-o", library)
    run_tool(prefix / "bin" / "fuse-run", library, "--input", x, "--output", y, env=ON_SIMULATOR)
    exp = np.exp(np.load(x))
    assert_close(np.load(y), exp / exp.sum(1, keepdims=True), atol=1e-6)


def test_the_installation_does_not_point_at_the_checkout(prefix):
    texts = [path.read_text() for path in prefix.rglob("*.cmake")]
    for path in [*prefix.glob("bin/*"), *prefix.glob("lib/*.so")]:
        texts.append(run_tool(llvm_prefix() / "bin" / "llvm-readelf", "--dynamic", path).stdout)
    assert not [text for text in texts if str(CHECKOUT) in text or str(BUILD_DIR) in text]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("", "MLIR needs a project with the languages C and CXX"),
        ("COMPONENTS Python", "has no component Python"),
        ("9.0 COMPONENTS Runtime", 'compatible with requested version "9.0"'),
    ],
)
def test_a_request_that_cannot_be_met(prefix, tmp_path, request_, message):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(User LANGUAGES NONE)\n"
        f"find_package(FuseMLIR {request_} REQUIRED)\n"
    )
    with pytest.raises(ToolError) as error:
        configure(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert message in " ".join(str(error.value).split())


@pytest.mark.slow
def test_cpack_archives_the_installation(prefix, tmp_path):
    run_tool(CMAKE.with_name("cpack"), "--config", BUILD_DIR / "CPackConfig.cmake", "-B", tmp_path)
    (path,) = tmp_path.glob("FuseMLIR-*.tar.gz")
    with tarfile.open(path) as archive:
        names = {entry.name.split("/", 1)[1] for entry in archive if entry.isfile()}
    assert names == {os.path.relpath(path, prefix) for path in prefix.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_a_compiler_that_fetches_fuse(tmp_path, rng):
    """Builds the compiler once more, from the last commit."""
    project = shutil.copytree(EXAMPLES_DIR / "embed", tmp_path / "embed")
    commit = run_tool(shutil.which("git"), "-C", CHECKOUT, "rev-parse", "HEAD").stdout.strip()
    fetch = f"""include(FetchContent)
        FetchContent_Declare(FuseMLIR GIT_REPOSITORY "{CHECKOUT.as_uri()}" GIT_TAG {commit})
        FetchContent_MakeAvailable(FuseMLIR)"""
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("find_package(FuseMLIR REQUIRED)", fetch))
    flags = [f"-DFUSE_CUDA_HOME={cuda_home()}", f"-DMLIR_DIR={cmake_variable('MLIR_DIR')}"]
    build = configure(project, "-DFUSE_COMPILER_OPT=-O0", *flags)
    run_tool(CMAKE, "--build", build, "--target", "tosa-compile")
    check_tosa_compiler(build / "tosa-compile", tmp_path, rng)
