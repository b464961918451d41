"""fuse-compile as a command: its inputs, its outputs, and how it fails."""

import gzip
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import BUILD_DIR, Program, ToolError, assert_close, hardships, run_tool
from support.toolkit import make_toolkit, meet_at
from support.tools import cuda_home, llvm_prefix

SOURCE = (Path(__file__).parent / "Inputs" / "sine.mlir").read_text()
ANGLES = np.linspace(-3, 3, 128)


@pytest.fixture
def source(tmp_path) -> Path:
    path = tmp_path / "in.mlir"
    path.write_text(SOURCE)
    return path


@pytest.fixture
def refuse(tmp_path):
    """Returns the message of a compile that must fail and leave every file as it was."""
    out, temporary = tmp_path / "out", tmp_path / "tmp"
    out.mkdir()
    temporary.mkdir()
    (out / "model.so").write_text("the last good one")

    def run(*arguments, output=out / "model.so", env=None, prepare=None) -> str:
        with pytest.raises(ToolError) as error:
            env = {"TMPDIR": str(temporary), **(env or {})}
            run_tool("fuse-compile", *arguments, "-o", output, env=env, prepare=prepare)
        assert [path.read_text() for path in out.iterdir()] == ["the last good one"]
        assert not list(temporary.iterdir())
        return str(error.value)

    return run


def chain_of_calls(depth: int, calls: int) -> str:
    bodies = [f"call @f{i + 1}(%c) : (i1) -> ()\n" * calls for i in range(depth)]
    bodies.append('cf.assert %c, "no"\n')
    return "".join(f"func.func @f{i}(%c: i1) {{ {body} return }}" for i, body in enumerate(bodies))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE[:300], r"in\.mlir:\d+:\d+: error: "),
        (SOURCE.replace("tensor.empty()", "tensor.empty(%c1)"), r"in\.mlir:10:8: error: "),
        ("", "there is no public function"),
        ("\0\1\2\xff", r"in\.mlir:1:\d: error: "),
        ("ML\xefR\x7f", "error: "),
        ("\xff\xfef\0", "UTF-16"),
        (gzip.compress(SOURCE.encode(), mtime=0).decode("latin-1"), "the file is compressed"),
        (SOURCE.replace("\n", "\r").replace("empty()", "empty(%c1)"), r"in\.mlir:10:8: error: "),
        (
            "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
            "  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>\n"
            "  return %y : tensor<4xf32> }",
            r"(?s):2:8: error: cannot compile 'tosa\.abs'.*lower the dialect 'tosa' to linalg",
        ),
        (
            "func.func @f(%x: memref<4xf32>) {\n"
            "  linalg.abs ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)\n"
            "  return }",
            r"(?s):2:3: error: cannot compile 'linalg\.abs'.*must be on tensors",
        ),
        ("\n#a = " + "[" * 100_000, r"in\.mlir:2:262: error: brackets are nested more than 256"),
        ("!a = " + "tuple<" * 100_000, "brackets are nested"),
        (chain_of_calls(20_000, 1), r":\d+:\d+: error: calls are nested more than 256 deep"),
        (chain_of_calls(40, 2), r":\d+:\d+: error: inlining calls makes more than"),
        ('func.func @main() {\n  "other.op"() : () -> ()\n  return\n}', r":2:3: .*'other\.op'"),
        ("func.func private @g()\nfunc.func @f() {\n call @g() : () -> ()\n return }", "func.call"),
        ("func.func @f(%x: complex<f32>) { return }", "argument 0 of @f cannot have type"),
        (
            "func.func @f() -> index {\n %c0 = arith.constant 0 : index\n"
            "%e = tensor.empty() : tensor<4xcomplex<f32>>\n"
            "%n = tensor.dim %e, %c0 : tensor<4xcomplex<f32>>\n return %n : index }",
            r"(?s):3:6: error: .*the elements of a tensor must be",
        ),
        ("module @inner {}\nfunc.func @f() { return }", "'builtin.module' at the top"),
        (
            "func.func @f() -> tensor<4xf32> {\n"
            "  %w = arith.constant dense_resource<__elided__> : tensor<4xf32>\n"
            "  return %w : tensor<4xf32> }",
            r":2:8: error: the file has no data for the resource '__elided__'",
        ),
        (
            "func.func @f() -> tensor<4xf32> {\n"
            "  %w = arith.constant dense_resource<w> : tensor<4xf32>\n"
            "  return %w : tensor<4xf32> }\n"
            '{-# dialect_resources: { builtin: { w: "0x0400000000000000" } } #-}',
            r"the resource 'w' has 4 bytes, but 'tensor<4xf32>' takes 16",
        ),
    ],
    ids=lambda value: re.sub(r"\W+", " ", value)[:20],
)
def test_bad_source(source, refuse, text, message):
    source.write_bytes(text.encode("latin-1"))
    assert re.search(message, refuse(source))


def test_a_line_of_weights_is_not_echoed(source, refuse):
    source.write_text(f'%w = arith.constant dense<"0x{"00" * 10_000}"> : tensor<7xf32>')
    message = refuse(source)
    assert re.match(r".*in\.mlir:1:\d+: error: elements hex data size is invalid", message)
    assert len(message) < 500


def test_unreadable_source(tmp_path, refuse):
    assert "missing.mlir: error: cannot read" in refuse(tmp_path / "missing.mlir")
    assert "cannot read" in refuse(tmp_path)


def test_unknown_chip(source, refuse):
    message = refuse(source, "--chip=sm_75")
    assert "unknown chip 'sm_75'" in message and "sm_90a" in message


def test_missing_toolkit(source, refuse, tmp_path):
    source.write_text(SOURCE.replace("math.sin", "math.atan"))  # Which libdevice computes.
    message = refuse(source, f"--cuda-home={tmp_path}")
    assert f"in.mlir:1:1: error: cannot find ptxas; tried {tmp_path}/bin/ptxas" in message
    flag = make_toolkit(tmp_path / "cuda", 'exec "$REAL" "$@"', libdevice=False)
    assert "in.mlir:1:1: error: cannot find libdevice" in refuse(source, flag)

    libdevice = tmp_path / "cuda" / "nvvm" / "libdevice" / "libdevice.10.bc"
    libdevice.parent.mkdir(parents=True)
    libdevice.write_text("damaged")
    assert "cannot read libdevice" in refuse(source, flag)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'ptxas fatal : Unsupported .version' >&2; exit 255", "too old for sm_80"),
        ('exec "$REAL" --gpu-name sm_999 "$4"', "too old for sm_80"),
        ("echo 'ptxas fatal : Memory allocation failure'; exit 255", "Memory allocation failure"),
        ("kill -KILL $$", "Killed"),
        ("exit 0", "wrote no cubin"),
    ],
)
def test_failing_ptxas(source, refuse, tmp_path, script, message):
    assert message in refuse(source, make_toolkit(tmp_path / "cuda", script))


def test_the_environment_names_the_toolkit_and_its_warnings_are_shown(source, tmp_path):
    make_toolkit(tmp_path / "cuda", 'echo \'ptxas info    : (C7514) slow\'; exec "$REAL" "$@"')
    env = {"CUDA_HOME": str(tmp_path / "cuda")}
    done = run_tool("fuse-compile", source, "-o", tmp_path / "a.so", env=env)
    assert "in.mlir:1:1: warning: ptxas: (C7514) slow" in done.stderr


def test_unusable_outputs(source, refuse, tmp_path):
    assert "No such file or directory" in refuse(source, output=tmp_path / "none" / "a.so")
    assert "not a regular file" in refuse(source, output=tmp_path / "out")
    assert "the name of its header" in refuse(source, output=tmp_path / "out" / "a.h")
    assert "would overwrite the input" in refuse(source, output=source)
    assert "cannot write" in refuse(source, f"--save-temps={source}/temps")
    assert "temporary directory" in refuse(source, env={"TMPDIR": str(tmp_path / "none")})


@pytest.mark.parametrize("size", [0, 100, 3000, 9000])
def test_a_disk_that_fills_up(source, refuse, size):
    message = refuse(source, prepare=hardships.limit_files(size))
    assert re.search("error: (cannot write|'.*' (failed|wrote no cubin))", message), message


@pytest.mark.parametrize("folder", ["out", "tmp"])
def test_a_read_only_folder(source, refuse, tmp_path, folder):
    with hardships.read_only(tmp_path / folder) as prepare:
        assert "Permission denied" in refuse(source, prepare=prepare)


def test_every_path_may_have_spaces_and_quotes(tmp_path):
    (odd := tmp_path / 'it\'s a "$HOME" `x`, %s').mkdir()
    (odd / "cuda").symlink_to(cuda_home())
    (odd / "in put.mlir").write_text(SOURCE)
    flags = ["-g", f"--cuda-home={odd}/cuda", f"--save-temps={odd}/temps", "-o", odd / "a b.so"]
    run_tool("fuse-compile", odd / "in put.mlir", *flags, env={"TMPDIR": str(odd)})
    assert_close(Program(odd / "a b.so", "sm_80").run(ANGLES).result, np.sin(ANGLES))
    assert len(list(odd.iterdir())) == 5


def test_names_that_are_not_c_identifiers(compile_mlir):
    names = ["a.b", "a-b", "a_b", "2 é", "int", "*/ x", "a\\22b\\0A"]
    kernel, function = SOURCE.replace("@sine", '@"s.1 é"').split("func.func")
    functions = ("func.func" + function.replace("@main", f'@"{name}"') for name in names)
    program = compile_mlir(kernel + "".join(functions))
    header = program.library.with_suffix(".h")
    run_tool(llvm_prefix() / "bin" / "clang", "-fsyntax-only", "-Wall", "-Werror", "-xc", header)
    assert len(set(re.findall(r"(\w+)_run\(", header.read_text()))) == len(names)
    for name in ("a-b", "2 é", 'a"b\n'):
        assert_close(program.run(ANGLES, entry=name).result, np.sin(ANGLES))


@pytest.mark.parametrize(("built", "device"), [("sm_90a", "sm_80"), ("sm_90a", "sm_120")])
def test_a_library_for_another_chip(compile_mlir, built, device):
    with pytest.raises(ToolError, match=f"compiled for {built} on .*again with --chip={device}"):
        compile_mlir(SOURCE, chip=built).run(ANGLES, env={"FUSE_SIM_CHIP": device})


def test_an_unusable_output_is_refused_before_any_work(source, refuse, tmp_path):
    broken = make_toolkit(tmp_path / "cuda", "exit 1")
    assert "cannot write" in refuse(source, broken, output=tmp_path / "none" / "a.so")


def test_an_output_may_be_a_link_or_lie_in_any_folder(source, tmp_path):
    (folder := tmp_path / "100% é").mkdir()
    (folder / "real.so").touch()
    (tmp_path / "link.so").symlink_to(folder / "real.so")
    run_tool("fuse-compile", source, "-o", tmp_path / "link.so")
    assert (tmp_path / "link.so").is_symlink()
    assert_close(Program(folder / "real.so", "sm_80").run(ANGLES).result, np.sin(ANGLES))


def test_failing_linker(source, refuse, tmp_path):
    linker = tmp_path / "ld"
    linker.write_text("#!/bin/sh\necho 'No space left on device'; exit 1\n")
    linker.chmod(0o755)
    assert "No space left on device" in refuse(source, env={"PATH": str(tmp_path)})


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_leaves_no_partial_output(source, tmp_path, name):
    linker = tmp_path / "ld"
    waits = "while kill -0 $PPID 2> /dev/null; do :; done"
    linker.write_text(f'#!/bin/sh\necho half > "$3"; kill -{name} $PPID; {waits}\n')
    linker.chmod(0o755)
    (out := tmp_path / "out").mkdir()
    command = [BUILD_DIR / "bin" / "fuse-compile", source, "-o", out / "a.so"]
    env = {"PATH": str(tmp_path), "TMPDIR": str(tmp_path), "CUDA_HOME": str(cuda_home())}
    # A shell has its background jobs ignore SIGINT.
    done = subprocess.run(
        command, env=env, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert done.returncode == -signal.Signals[f"SIG{name}"]
    assert not list(out.iterdir()) and not list(tmp_path.rglob("constants.o"))


@pytest.mark.parametrize("form", ["crlf", "cr", "bom", "bytecode", "stdin"])
def test_forms_of_input(source, tmp_path, form):
    brackets = f'// {"(" * 300}\n#text = "\\"{"[" * 300}\\\\"\n'
    if form == "bytecode":
        run_tool("fuse-opt", source, "--emit-bytecode", "-o", source := tmp_path / "in.mlirbc")
    else:
        text = (brackets + SOURCE).replace("\n", {"crlf": "\r\n", "cr": "\r"}.get(form, "\n"))
        source.write_bytes(text.encode("utf-8-sig" if form == "bom" else "utf-8"))
        run_tool("fuse-opt", source)
    library = tmp_path / 'it\'s a "model".so'
    run_tool("fuse-compile", "-" if form == "stdin" else source, "-o", library, stdin=SOURCE)
    assert_close(Program(library, "sm_80").run(ANGLES).result, np.sin(ANGLES))
    assert form == "bytecode" or "%angles" in library.with_suffix(".h").read_text()


def test_the_same_input_gives_the_same_bytes(source, tmp_path):
    libraries = [tmp_path / folder / "a.so" for folder in "xy"]
    for library in libraries:
        library.parent.mkdir()
        run_tool("fuse-compile", source, "-o", library)
    assert libraries[0].read_bytes() == libraries[1].read_bytes()


@pytest.mark.parametrize(
    "chip", ["sm_86", "sm_87", "sm_89", "sm_90", "sm_100a", "sm_103", "sm_120"]
)
def test_other_chips_assemble(compile_mlir, chip):
    program = compile_mlir(SOURCE, chip=chip)
    assert f".target {chip}\n" in program.ptx
    assert program.temps("*.cubin")[0].read_bytes().startswith(b"\x7fELF")


def test_line_information_names_the_source(compile_mlir):
    assert ".loc" not in compile_mlir(SOURCE).ptx.replace(".local", "")
    program = compile_mlir(SOURCE, "-g")
    number = re.search(r'\.file\s+(\d+) ".*program\.mlir"', program.ptx)[1]
    lines = set(re.findall(rf"\.loc\s+{number} (\d+)", program.ptx))
    assert {"4", "5", "6"} <= lines
    assert "debug" not in re.search(r"\.target.*", program.ptx)[0]
    assert_close(program.run(ANGLES).result, np.sin(ANGLES))


def test_progress_shows_during_a_long_step_and_only_on_a_terminal(source, tmp_path):
    go = tmp_path / "go"
    slow = make_toolkit(
        tmp_path / "cuda", f'until [ -e "{go}" ]; do sleep 0.05; done; sleep 0.6; exec "$REAL" "$@"'
    )
    arguments = [source, slow, "-o", tmp_path / "a.so"]
    screen, terminal = pty.openpty()
    command = [BUILD_DIR / "bin" / "fuse-compile", *arguments]
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as tool:
        shown = b""
        try:
            while b"fuse-compile: compiling kernels: 0 of 1 (" not in shown:
                assert select.select([screen], [], [], 60)[0] and len(shown) < 50_000, shown
                shown += os.read(screen, 4096)
        finally:
            go.touch()
    while select.select([screen], [], [], 0.1)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert tool.returncode == 0 and shown.endswith(b"\r\033[K")
    assert run_tool("fuse-compile", *arguments, env={"TERM": "xterm"}).stderr == ""


def test_ptxas_runs_on_several_cores_at_once(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    # Each is too large to share a binary.
    sums = "".join(f"%y{i + 1} = arith.addf %y{i}, %x : tensor<128xf64>\n" for i in range(2100))
    sums = f"%y0 = arith.negf %x : tensor<128xf64>\n{sums}"
    large = SOURCE.replace("%y = math.sin %x", f"{sums}%y = math.OP %y2100")
    (tmp_path / "in.mlir").write_text(
        "".join(
            large.replace("OP", op).replace("@sine", f"@{op}").replace("@main", f"@run_{op}")
            for op in ("floor", "ceil")
        )
    )
    flag = make_toolkit(tmp_path / "cuda", meet_at(started := tmp_path / "started", 2))
    run_tool("fuse-compile", tmp_path / "in.mlir", flag, "-o", tmp_path / "a.so")
    assert len(list(started.iterdir())) == 2


def test_two_libraries_link_into_one_c_program(source, tmp_path):
    for name in ("libfirst.so", "2nd-model.so"):
        run_tool("fuse-compile", source, "-o", tmp_path / name)
    (tmp_path / "main.c").write_text("""
        #include "libfirst.h"
        #include "2nd-model.h"
        #include <stdio.h>
        int main(void) {
          int64_t size = 128, resultSize = 0, bytes = -1;
          DLTensor angles = {.ndim = 1, .dtype = {kDLFloat, 64, 1}, .shape = &size};
          int status = first_main_shapes(&angles, 1, &resultSize, &bytes);
          printf("%d %d %d\\n", status, (int)resultSize, (int)bytes);
          size = 5;
          status = model_2nd_model_main_shapes(&angles, 1, &resultSize, &bytes);
          printf("%d %s\\n", status, model_2nd_model_last_error());
        }""")
    inputs = [tmp_path / name for name in ("main.c", "libfirst.so", "2nd-model.so")]
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wno-newline-eof"]
    clang = llvm_prefix() / "bin" / "clang"
    run_tool(clang, *flags, *inputs, f"-Wl,-rpath,{tmp_path}", "-o", tmp_path / "main")
    good, bad = run_tool(tmp_path / "main").stdout.splitlines()
    assert good == "0 128 0"
    assert bad.startswith("1 argument 0 (%angles) of @main")
