"""The rules of the driver API, and PTX that is not valid."""

import ctypes
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_uint32, c_uint64

import numpy as np
import pytest

from Sim import kernels
from Sim.driver import (
    LIBRARY,
    MAX_DYNAMIC_SHARED_SIZE_BYTES,
    Buffer,
    CudaError,
    Gpu,
    ask,
    call,
    device_attribute,
    tensor_map,
)
from Sim.ptx import kernel

EMPTY = kernel("", "", target="sm_80")
STORE = kernel("st.global.b32 [%out], 1;")
MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 5, 6


def refuses(pattern):
    return pytest.raises(CudaError, match=re.compile(pattern, re.S))


@pytest.mark.parametrize(
    "launch",
    [
        {"grid": 0},
        {"grid": 2**31},
        {"grid": (1, 65536)},
        {"grid": (1, 1, 65536)},
        {"block": (32, 0)},
        {"block": 1025},
        {"block": (1, 1, 65)},
        {"block": (33, 32)},
    ],
    ids=str,
)
def test_launch_limits(checked, launch):
    function = checked.load(EMPTY)
    with refuses("INVALID_VALUE.*cannot launch"):
        checked.launch(function, **launch)
    checked.launch(function, block=(16, 1, 64))


@pytest.mark.parametrize("directive", [".maxntid 64", ".reqntid 64"])
def test_launch_bounds(checked, directive):
    function = checked.load(kernel("", "", directives=directive))
    checked.launch(function, block=64)
    with refuses("INVALID_VALUE.*64"):
        checked.launch(function, block=96)


def test_registers_of_a_block_must_fit(checked):
    ptx = kernel("setmaxnreg.dec.sync.aligned.u32 24;", "", directives=".maxnreg 168")
    checked.launch(checked.load(ptx), block=384)
    with refuses("OUT_OF_RESOURCES.*168 registers"):
        checked.launch(checked.load(ptx), block=512)


@pytest.mark.parametrize(
    ("chip", "kilobytes"), [("sm_80", 163), ("sm_86", 99), ("sm_89", 99), ("sm_90a", 227)]
)
def test_shared_memory_needs_an_opt_in_and_has_a_limit(chip, kilobytes, monkeypatch):
    most = kilobytes << 10
    monkeypatch.setenv("FUSE_SIM_CHIP", chip)
    with Gpu(chip=chip) as gpu:
        assert device_attribute(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) == most
        function = gpu.load(EMPTY)
        gpu.launch(function, shared=48 << 10)
        with refuses("INVALID_VALUE.*opt in"):
            gpu.launch(function, shared=(48 << 10) + 1)
        with refuses(f"INVALID_VALUE.*{chip} leaves it {most}"):
            call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, most + 1)
        call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, most)
        gpu.launch(function, shared=most)


@pytest.mark.parametrize(("version", "most"), [("8.0", 4352), ("8.8", 32764)])
def test_parameter_limit(checked, version, most):
    ptx = EMPTY.replace("8.8", version).replace("test()", "test(.param .b8 all[SIZE])")
    checked.load(ptx.replace("SIZE", str(most)))
    with refuses(f"INVALID_PTX.*the limit is {most}"):
        checked.load(ptx.replace("SIZE", str(most + 1)))


@pytest.mark.parametrize(("chip", "target"), [("sm_80", "sm_86"), ("sm_100a", "sm_90a")])
def test_module_for_another_chip(chip, target):
    with Gpu(chip=chip) as gpu, refuses(f"NO_BINARY_FOR_GPU.*{target} cannot run on {chip}"):
        gpu.load(kernel("", target=target))


def test_each_thread_needs_a_current_context(checked):
    with ThreadPoolExecutor(1) as other:
        with refuses("INVALID_CONTEXT.*no current context"):
            other.submit(Buffer, 1, "u1").result()
        other.submit(call, "cuCtxSetCurrent", checked.context).result()
        assert other.submit(lambda: Buffer.holding(np.uint8([7])).read()).result() == 7


def test_handles_and_pointers_belong_to_their_context(checked):
    function, buffer = checked.load(STORE), Buffer(1, "u4")
    with Gpu() as other:
        with refuses("INVALID_HANDLE"):
            other.launch(function, buffer)
        with refuses("ILLEGAL_ADDRESS.*no live allocation of this context"):
            other.run(STORE, buffer)
    checked.launch(function, buffer)


def test_host_pointer_is_not_a_device_pointer(gpu):
    host = np.zeros(1, np.uint32)
    with refuses("INVALID_VALUE.*host pointer"):
        call("cuMemcpyHtoD_v2", host, host, 4)
    with refuses("INVALID_VALUE.*not a host pointer"):
        call("cuMemcpyDtoH_v2", Buffer(1, "u4").address, Buffer(1, "u4").address, 4)
    with refuses("ILLEGAL_ADDRESS.*host pointer"):
        gpu.launch(gpu.load(STORE), host.ctypes.data)
    assert host == 0


def test_page_locked_memory_is_both(gpu):
    address = ask("cuMemAllocHost_v2", 4)
    gpu.launch(gpu.load(STORE), address)
    assert c_uint32.from_address(address).value == 1


def test_freed_memory_faults_and_the_fault_sticks(gpu):
    function, buffer = gpu.load(STORE), Buffer(1, "u4")
    call("cuMemFree_v2", buffer.address)
    with refuses("INVALID_VALUE.*cannot free"):
        call("cuMemFree_v2", buffer.address)
    with refuses("ILLEGAL_ADDRESS"):
        gpu.launch(function, buffer)
    with refuses("ILLEGAL_ADDRESS"):
        Buffer(1, "u4")


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("aligned to 64", {"encoded": 8}),
        ("the rank is 0", {"rank": 0}),
        ("the rank is 6", {"rank": 6}),
        ("no data type 99", {"type": 99}),
        ("globalAddress must be a multiple of 16", {"address": 8}),
        ("may be a host pointer", {"address": 1 << 40}),
        (r"globalDim\[1\] is 0", {"extents": (c_uint64 * 2)(64, 0)}),
        (r"globalDim\[0\] is 4294967297", {"extents": (c_uint64 * 2)(2**32 + 1, 1)}),
        (r"globalStrides\[0\] is 264", {"strides": (c_uint64 * 1)(264)}),
        (r"globalStrides\[0\] is 1099511627776", {"strides": (c_uint64 * 1)(2**40)}),
        (r"boxDim\[1\] is 257", {"box": (257, 4)}),
        (r"boxDim\[1\] is 0", {"box": (0, 4)}),
        (r"elementStrides\[1\] is 9", {"steps": (9, 1)}),
        ("row of the box has 24 bytes", {"box": (4, 6)}),
        ("the swizzle spans only 32", {"box": (4, 16), "swizzle": 32}),
        ("only floats", {"fill": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tensor_map_rules(checked, message, arguments):
    with refuses(f"INVALID_VALUE.*{message}"):
        tensor_map(Buffer((8, 64), "u4"), **{"box": (4, 4)} | arguments)


def test_older_chips_have_no_tensor_maps():
    with Gpu(chip="sm_89"), refuses("NOT_SUPPORTED"):
        tensor_map(Buffer((8, 64), "u4"), (4, 4))


@pytest.mark.parametrize("setting", [{"chip": "h100"}, {"check": "yes"}, {"budget": 0}], ids=str)
def test_malformed_setting(setting):
    with refuses("INVALID_VALUE.*FUSE_SIM_.*but must be"):
        Gpu(**setting)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("frob.b32 %r0;", "unknown instruction"),
        ("add.wild.u32 %r0, %r0, 1;", "unsupported modifier .wild"),
        ("add.u32 %r0, %r0;", "too few operands"),
        ("add.u32 %r0, %r512, 1;", "'%r512' is not a declared register"),
        ("add.u32 %r0, %d0, 1;", "'%d0' has 64 bits where 32 are needed"),
        ("add.u32 %r0, %r0 1;", "expected ';'"),
        ("bra nowhere;", "no label 'nowhere'"),
        ("mov.b32 %r0, 99999999999999999999;", "expected a number"),
        ("/* to the end", "never ends"),
        ("mov.b32 %r0, é;", "unexpected byte"),
        ("wgmma.fence.sync.aligned;", "needs sm_90a, but the target is sm_80"),
    ],
)
def test_malformed_statement(checked, statement, message):
    ptx = kernel(statement, target="sm_80")
    line = ptx.splitlines().index(statement) + 1
    with refuses(f"INVALID_PTX.*PTX line {line}: .*{re.escape(message)}"):
        checked.load(ptx)


def test_text_that_ends_inside_a_kernel_names_its_last_line(checked):
    ptx = kernels.matmul_by_wgmma(128, 256, 64).ptx
    for end in range(ptx.index(".entry"), ptx.rindex("}"), 37):
        line = ptx[:end].rstrip().count("\n") + 1
        with refuses(f"INVALID_PTX.*PTX line {line}: "):
            checked.load(ptx[:end])


def test_message_reaches_the_jit_log(checked):
    log = ctypes.create_string_buffer(b"?" * 20)
    options = (c_uint32 * 2)(JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
    values = (c_uint64 * 2)(ctypes.addressof(log), 12)
    with refuses("INVALID_PTX"):
        call("cuModuleLoadDataEx", byref(c_uint64()), "\nnonsense", 2, options, values)
    assert log.raw.startswith(b"PTX line 2:\0?")


@pytest.mark.parametrize("newline", ["\r\n", " // note\n", "\t/* a\nnote */\n"])
def test_line_ends_and_comments_do_not_matter(checked, newline):
    assert checked.run(STORE.replace("\n", newline), Buffer(1, "u4")) == 1


def test_program_finds_the_simulator_as_libcuda(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(LIBRARY)
    program = """if True:
        import ctypes
        cuda, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(99)
        print(cuda.cuInit(0), cuda.cuDeviceGetName(name, 99, 0), name.value.decode())"""
    env = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "FUSE_SIM_CHIP": "sm_86"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    assert printed == "0 0 fuse simulator (sm_86)\n"
