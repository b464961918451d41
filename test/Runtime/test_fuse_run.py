"""fuse-run, on the library that Inputs/TestLibrary.cpp writes by hand."""

import io
import json
import os
import re
import subprocess

import numpy as np
import pytest

from support import (
    BUILD_DIR,
    DTYPES,
    Program,
    ToolError,
    assert_same,
    bfloat16,
    hardships,
    run_tool,
)

LIBRARY = BUILD_DIR / "test" / "Runtime" / "libFuseTestLibrary.so"
FAKE_DRIVER = LIBRARY.with_name("libFuseFakeDriver.so")
ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
SCALE = ("--entry=scale", "--input=x.npy", "--input", "factor.npy", "--output=y.npy")
COPY = ("--input=in.npy", "--output=y.npy", "--output=z.npy")

program = Program(LIBRARY, "sm_80")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", ROWS)
    np.save("factor.npy", np.float32(2))
    np.save("in.npy", CUBE)
    return tmp_path


def fuse_run(*flags, env=None):
    return run_tool("fuse-run", LIBRARY, "--device=sim", *flags, env=env).stdout


def refusal(*flags, env=None):
    """The message, having checked that no file was left behind."""
    before = sorted(os.listdir())
    with pytest.raises(ToolError) as caught:
        fuse_run(*flags, env=env)
    assert sorted(os.listdir()) == before
    return str(caught.value)


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode()


def test_kernel_with_a_scalar_and_a_constant():
    run = program.run(ROWS, np.float32(2), entry="scale")
    assert_same(run.result, ROWS * 2 + np.float32([10, 20, 30, 40]))
    assert [launch["kernel"] for launch in run.launches] == ["scale_rows"]


def test_no_elements_mean_no_launch():
    run = program.run(ROWS[:0], np.float32(2), entry="scale")
    assert run.result.shape == (0, 4) and not run.launches


def test_says_which_device_ran():
    assert fuse_run(*SCALE).startswith("ran @scale on sim: ")
    assert fuse_run(*SCALE, f"--device={FAKE_DRIVER}") == "ran @scale on cuda: Fake GPU\n"


def test_auto_finds_a_device():
    assert fuse_run(*SCALE, "--device=auto").startswith("ran @scale on ")
    assert np.load("y.npy")[0, 1] == 22


@pytest.mark.parametrize("element", [name for name in DTYPES if name != "index"])
def test_every_order_and_version(element, folder):
    array = (CUBE % 5).astype(DTYPES[element])
    stored = array.view(np.uint16) if element == "bf16" else array
    for order, byte_order, version in [("C", "<", 1), ("F", "<", 2), ("C", ">", 3), ("F", ">", 1)]:
        variant = stored.astype(stored.dtype.newbyteorder(byte_order), order=order)
        (folder / "in.npy").write_bytes(npy_bytes(variant, (version, 0)))
        fuse_run(f"--entry=copy_{element}", *COPY)
        assert_same(np.load("y.npy"), stored)


def test_bf16_as_void():
    array = CUBE.astype(bfloat16)
    assert_same(program.run(array, entry="copy_bf16").results[1], array)


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_unsigned_data_for_signless_integers(bits):
    array = np.full((1, 2, 3), 2**bits - 1, f"uint{bits}")
    result = program.run(array, entry=f"copy_i{bits}").results[0]
    assert_same(result, np.full((1, 2, 3), -1, f"int{bits}"))


def test_true_is_one():
    array = np.uint8([[[0, 1, 2, 255]]]).view(np.bool_)
    assert program.run(array, entry="copy_i1").results[0].tobytes() == b"\0\1\1\1"


def test_static_strides_and_offset_are_laid_out():
    view = np.float32([[1, 2, 3], [4, 5, 6]])
    memory, afterwards = program.run(view, entry="dump_padded").results
    assert memory.tolist() == [0, 0, 1, 4, 0, 0, 2, 5, 0, 0, 3, 6]
    assert_same(afterwards, view)


@pytest.mark.parametrize("order", ["C", "F"])
def test_dynamic_strides_follow_the_file(order):
    view = np.array([[1, 2, 3], [4, 5, 6]], np.float32, order=order)
    assert_same(program.run(view, entry="dump_any").result, view.ravel(order))


def test_profile_has_a_row_per_launch_and_keeps_the_report(folder):
    report = folder / "report.jsonl"
    fuse_run(*SCALE, env={"FUSE_SIM_REPORT": str(report)})
    table = fuse_run(*SCALE, "--profile", env={"FUSE_SIM_REPORT": str(report)})
    assert table == fuse_run(*SCALE, "--profile")
    _, second = map(json.loads, report.read_text().splitlines())
    row, total = (line.split() for line in table.splitlines()[3:])
    assert row[:4] == ["scale_rows", "3x1x1", "4x1x1", str(second["warp_instructions"])]
    assert total == ["total", *row[3:]]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (ROWS.T, "x.npy: error: argument 0 (%x) of @scale must be tensor<?x4xf32>, but is "
         "tensor<4x3xf32>: dimension 1 is 3, not 4"),
        (ROWS.astype(np.float64), "but is tensor<3x4xf64>: the element type differs"),
        (ROWS.ravel(), "x.npy: error: argument 0 (%x) of @scale must be"),
        (ROWS.astype(np.complex64), "x.npy: error: the element type '<c8' is not supported"),
        (np.zeros(2, "f4,i4"), "x.npy: error: structured arrays are not supported"),
        (np.zeros((13, 4), np.float32), "model.mlir:3:5: unlucky row count"),
        (np.float32([[1, 2, np.nan, 4]]), "on the device in @scale: model.mlir:7:9: x holds a NaN"),
    ],
)  # fmt: skip
def test_wrong_array(x, message):
    np.save("x.npy", x)
    assert message in refusal(*SCALE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\3\4 and so on", "not a .npy file but an archive"),
        (b"\x93NUMPY\4\0", "version 4 of the .npy format"),
        (npy_bytes(ROWS)[:-1], "ends after 47 of the 48 bytes of its data"),
        (with_header("{'descr': '<f4'}"), "needs descr, fortran_order and shape"),
        (with_header("{'shape': (-1,)}"), "expected a size"),
        (with_header(f"{{'descr':'<f4','fortran_order':False,'shape':({2**62},4)}}"), "too large"),
        (with_header(f"{{'descr':'<f4','fortran_order':False,'shape':({2**50},4)}}"), "ends after"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_file(content, message, folder):
    (folder / "x.npy").write_bytes(content)
    assert message in refusal(*SCALE)


def test_every_truncated_header_is_refused(folder):
    header = "{'descr': '<f4', 'fortran_order': False, 'shape': (0, 4)}"
    for length in range(len(header)):
        (folder / "x.npy").write_bytes(with_header(header[:length]))
        assert refusal(*SCALE).startswith("x.npy: error: ")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (SCALE[:2], "has 2 arguments, but the command has 1 --input file"),
        (SCALE[:-1], "has 1 result, but the command has 0 --output files"),
        (SCALE[1:], "--entry=NAME; the library has:\n  @scale(tensor<?x4xf32>, f32) -> "),
        (("--entry=nothing",), "there is no entry point 'nothing'"),
        ((*SCALE, "--device=tpu"), "unknown device 'tpu'"),
        ((*SCALE, "--device=./none.so"), "cannot load the driver"),
        ((*SCALE, "--profile", f"--device={FAKE_DRIVER}"), "--profile needs --device=sim"),
        ((*SCALE, "--fast"), "unknown option '--fast'"),
        ((*SCALE, "--output"), "--output needs a value"),
        ((*SCALE, "more.npy"), "unexpected 'more.npy'"),
        (("--entry=copy_f32", "--input=no.npy", *COPY[1:]), "no.npy: error: cannot read"),
        (("--entry=copy_f32", *COPY[:2], "--output=no/z.npy"), "no/z.npy: error: cannot write"),
        (("--entry=copy_f32", *COPY[:2], "--output=./y.npy"), "two results cannot go to one file"),
        (("--entry=copy_f32", *COPY[:2], "--output=."), "this is a directory"),
        (("--entry=copy_f32", *COPY[:2], "--output=/dev/full"), "No space left on device"),
    ],
)
def test_wrong_command(flags, message):
    assert message in refusal(*flags)


@pytest.mark.parametrize(
    ("library", "message"),
    [("x.npy", "cannot load the library"), (FAKE_DRIVER, "not a library from fuse-compile")],
)
def test_wrong_library(library, message):
    with pytest.raises(ToolError, match=message):
        run_tool("fuse-run", library)


def test_a_library_that_is_cut_short(folder):
    for size in (100, 5000):
        (folder / "cut.so").write_bytes(LIBRARY.read_bytes()[:size])
        with pytest.raises(ToolError, match=r"cut\.so: error: .* the file is cut short"):
            run_tool("fuse-run", "cut.so")


@pytest.mark.parametrize(
    "function",
    """Init DriverGetVersion DeviceGet DeviceGetName DeviceGetAttribute DevicePrimaryCtxRetain
    CtxGetCurrent CtxSetCurrent CtxGetDevice ModuleLoadData ModuleGetFunction FuncSetAttribute
    MemAlloc MemcpyHtoD MemsetD8Async LaunchKernel MemcpyDtoHAsync StreamSynchronize
    MemcpyDtoH""".split(),  # noqa: SIM905
)
def test_a_driver_that_fails_at_one_function(function):
    env = {"FAKE_DRIVER_FAILURE": f"cu{function}=2"}
    message = refusal(*SCALE, f"--device={FAKE_DRIVER}", env=env)
    assert re.search(f"error: cu{function}(_v2)? failed with CUDA_ERROR_OUT_OF_MEMORY", message)


def test_a_driver_that_is_too_old():
    env = {"FAKE_DRIVER_FAILURE": "cuModuleLoadData=222"}
    message = refusal(*SCALE, f"--device={FAKE_DRIVER}", env=env)
    assert "the driver is too old, since it supports only CUDA 12.8" in message
    assert "has no function cuInit: it is too old" in refusal(*SCALE, f"--device={LIBRARY}")


@pytest.mark.parametrize(("code", "warns"), [(100, False), (803, True)], ids=["none", "mismatch"])
def test_a_driver_with_no_usable_device(folder, code, warns):
    (folder / "libcuda.so.1").symlink_to(FAKE_DRIVER)
    env = {"LD_LIBRARY_PATH": str(folder), "FAKE_DRIVER_FAILURE": f"cuInit={code}"}
    assert "cuInit failed with CUDA_ERROR_" in refusal(*SCALE, "--device=cuda", env=env)
    done = run_tool("fuse-run", LIBRARY, *SCALE, "--device=auto", env=env)
    assert done.stdout.startswith("ran @scale on sim")
    assert ("warning: using the simulator, because cuInit failed" in done.stderr) == warns


def test_a_full_disk_and_a_read_only_folder(folder):
    np.save("y.npy", np.int8(7))
    with pytest.raises(ToolError, match=r"y\.npy: error: cannot write the file: File too large"):
        run_tool("fuse-run", LIBRARY, "--device=sim", *SCALE, prepare=hardships.limit_files(150))
    with hardships.read_only(folder) as prepare, pytest.raises(ToolError, match="denied"):
        run_tool("fuse-run", LIBRARY, "--device=sim", *SCALE, prepare=prepare)
    assert np.load("y.npy") == 7 and not list(folder.glob(".*"))


def test_paths_with_spaces_and_quotes(folder):
    (odd := folder / 'it\'s a "$HOME" `x` %s').mkdir()
    (odd / "my model.so").symlink_to(LIBRARY)
    flags = [flag.replace("y.npy", f"{odd}/y y.npy") for flag in SCALE]
    run_tool("fuse-run", odd / "my model.so", "--device=sim", *flags)
    assert np.load(odd / "y y.npy")[0, 1] == 22


def test_runs_without_llvm():
    libraries = subprocess.check_output(["ldd", BUILD_DIR / "bin" / "fuse-run"], text=True)
    assert "libfuse_runtime" in libraries
    assert not any(name in libraries for name in ("libLLVM", "libMLIR", "libcuda"))
