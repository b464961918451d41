"""The code on the manual's pages is valid. Other tests check what the larger pieces compute."""

import re
import sys

import pytest

from support import BUILD_DIR, EXAMPLES_DIR, ToolError, run_tool
from support.manual import find_blocks
from support.tools import CHECKOUT, llvm_prefix

SHARED = "memref<3x128x64xf16, #gpu.address_space<workgroup>>"
# What an alias stands for if a fragment does not define it.
ALIASES = {
    "!matrix": "tensor<64x512xf32>",
    "!column": "tensor<64xf32>",
    "!mbarriers": "memref<3xi64, #gpu.address_space<workgroup>>",
}


def each_block(*languages):
    return pytest.mark.parametrize("block", find_blocks(*languages), ids=str)


@each_block("mlir")
def test_ir(block):
    """A whole function or kernel verifies. A fragment parses, but for the values that it lacks."""
    text = block.text.replace(" ...", "")
    # An attribute or a type on its own becomes an alias.
    text = re.sub(r"(?m)^(?=#fuse\.)", lambda match: f"#at{match.start()} = ", text)
    text = re.sub(r"(?m)^(?=!fuse\.|tensor<)", lambda match: f"!at{match.start()} = ", text)
    lacking = set(re.findall(r"!\w+\b(?!\.)", text)) - set(re.findall(r"(!\w+) =", text))
    aliases = "".join(f"{name} = {ALIASES.get(name, SHARED)}\n" for name in lacking)
    is_whole = re.match(r"func\.func|fuse\.(tile_)?kernel", text)
    flags = [] if is_whole else ["--mlir-very-unsafe-disable-verifier-on-parsing"]
    try:
        run_tool("fuse-opt", *flags, stdin=aliases + text)
    except ToolError as error:
        errors = set(re.findall("error: (.*)", str(error)))
        assert not is_whole and errors == {"use of undeclared SSA value name"}, str(error)


@each_block("c", "c++")
def test_c_and_cpp(block):
    if block.language == "c":
        start = """#include "fuse-mlir-c/Compile.h"\n#include "mlir-c/Diagnostics.h"
            void f(MlirDiagnosticHandler handler, MlirStringRef path, MlirStringRef output) {"""
    else:
        start = "void f(mlir::DialectRegistry &registry, mlir::OpPassManager &passes) {"
    includes, _, body = block.text.rpartition('.h"\n')
    source = f'{includes}.h"\n' * bool(includes) + f"{start}\n{body}}}"
    folders = [f"-I{root}/include" for root in (CHECKOUT, BUILD_DIR, llvm_prefix())]
    standard = "-std=c99" if block.language == "c" else "-std=c++20"
    flags = ["-fsyntax-only", standard, f"-x{block.language}", *folders]
    run_tool(llvm_prefix() / "bin" / "clang", *flags, "-", stdin=source)


@each_block("cmake")
def test_cmake_comes_from_an_example_that_is_built(block):
    built = "".join(path.read_text() for path in EXAMPLES_DIR.rglob("CMakeLists.txt"))
    lines = block.text.replace("program", "centre").splitlines()
    assert [line for line in lines if line.removesuffix(")") not in built] == []


@each_block("python")
def test_python(block, tmp_path, monkeypatch):
    if "torch" in block.text:
        pytest.skip("test/Installation runs torch.compile")
    monkeypatch.chdir(CHECKOUT)
    env = {"PYTHONPATH": str(BUILD_DIR / "python"), "XDG_CACHE_HOME": str(tmp_path)}
    run_tool(sys.executable, "-c", block.text, env=env)
