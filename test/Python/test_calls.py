"""Calling compiled functions: arrays, scalars, streams and bad arguments."""

import ctypes
import gc
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fuse_mlir
from fuse_mlir import ArgumentError, DeviceArray, to_device
from support import assert_same, bfloat16
from support.direct import create, cuda, forget_calls, recorded_calls

X = np.arange(12, dtype=np.float32).reshape(3, 4)
Y = X[::-1] ** 2
WORK = re.compile("cuLaunchKernel|cuMem(cpy|set)|Synchronize")


@pytest.fixture(scope="module")
def model(environment):
    model = fuse_mlir.compile(Path(__file__).parent / "Inputs" / "calls.mlir")
    model.init()
    return model


@pytest.fixture
def new_stream():
    """Streams last as long as the module's context."""
    return lambda: create("cuStreamCreate", 1).value


class Foreign:
    """A tensor of another library, which has only the Python protocol."""

    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream, max_version=max_version)


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


def with_current_stream(array, stream):
    """A tensor whose library has DLPack's C exchange API, as PyTorch does."""
    api = ctypes.pythonapi
    pointer = ctypes.POINTER(ctypes.c_void_p)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    set_name = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, pointer)
    def export(_, result):
        capsule = array.__dlpack__(stream=-1, max_version=(1, 0))
        result[0] = get_pointer(("PyCapsule_GetPointer", api))(capsule, b"dltensor_versioned")
        return set_name(("PyCapsule_SetName", api))(capsule, None)

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, pointer)
    def get_stream(kind, ordinal, result):
        result[0] = stream
        return 0

    addresses = [ctypes.cast(f, ctypes.c_void_p).value for f in (export, get_stream)]
    table = (ctypes.c_uint64 * 7)(1 | 3 << 32, 0, 0, addresses[0], 0, 0, addresses[1])

    class Tensor:
        __dlpack_c_exchange_api__ = new(("PyCapsule_New", api))(table, b"dlpack_exchange_api", None)
        keeps = (export, get_stream, table)

        def __dlpack__(self, **_):
            raise AssertionError("the exchange API should have been used")

    return Tensor()


def work():
    return [call for call in recorded_calls() if WORK.search(call[0])]


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.asfortranarray,
        lambda x: x.astype(">f4"),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: Foreign(np.asfortranarray(x)),
        lambda x: OldForeign(x),
    ],
)
def test_arrays_on_the_host_give_numpy_arrays(model, form):
    result = model(form(X), form(Y))
    assert type(result) is np.ndarray
    assert_same(result, X - Y)


def test_element_types_ranks_and_empty_arrays(model):
    arrays = np.array([1.5, -3e38], bfloat16), np.array([True, False, True]), np.array(-7, np.int16)
    for result, array in zip(model["same"](*arrays), arrays, strict=True):
        assert_same(result, array)
    assert model(X[:0], Y[:0]).shape == (0, 4)


@pytest.mark.parametrize("wrap", [lambda array: array, Foreign, OldForeign])
def test_tensors_on_the_device_are_not_copied_or_waited_for(model, wrap):
    x, y = wrap(to_device(X)), wrap(to_device(Y))
    forget_calls()
    result = model(x, y)
    assert work() == [("cuLaunchKernel", 0)]
    assert (type(result), result.shape, result.dtype) == (DeviceArray, (3, 4), np.float32)
    assert_same(result.numpy(), X - Y)


def test_tensors_on_both_sides_give_results_on_the_device(model):
    assert_same(model(to_device(X), Y).numpy(), X - Y)


def test_results_go_where_out_says(model):
    host, device = np.zeros((4, 3), np.float32).T, Foreign(to_device(0 * X))
    assert model(X, Y, out=host) is host
    assert model(X, Y, out=[device]) is device
    assert_same(host, X - Y)
    assert_same(device.array.numpy(), X - Y)


def test_a_donated_tensor_is_the_result_but_a_copy_is_not(model):
    host = np.arange(8, dtype=np.float32)
    device = to_device(host)
    assert model["square"](device) is device
    assert_same(model["square"](host), device.numpy())
    assert_same(device.numpy(), host**2)
    assert host[3] == 3


def test_a_memref_is_written_back(model):
    both = np.arange(16, dtype=np.float32)
    assert model["copy"](both[::2], both[1::2]) == ()
    assert_same(both, np.arange(16, dtype=np.float32) // 2 * 2)
    with pytest.raises(ArgumentError, match=r"%from.* overlaps .*%to"):
        model["copy"](both[:8], both[4:12])
    with pytest.raises(ArgumentError, match=r"%to.* read-only"):
        model["copy"](both[:8], np.broadcast_to(both[9], 8))


def test_scalars(model):
    results = model["scalars"](0.1, np.float64(0.1), -(2**63), np.array(255), np.True_)
    assert [r.item() for r in results] == [0.1, float(np.float32(0.1)), -(2**63), -1, True]


def test_16_bit_scalars_are_rounded_once(model, rng):
    edges = [
        0.0,
        -0.0,
        65519.9,
        65520,
        2**-25,
        2**-24,
        3 * 2**-25,
        2**-133,
        3.4e38,
        -np.inf,
        np.nan,
    ]
    randoms = rng.normal(size=200) * 2.0 ** rng.integers(-30, 20, 200)
    for value in np.float32([*edges, *randoms]):
        half, brain = model["halves"](value, value)
        with np.errstate(over="ignore"):
            assert_same(half, np.array(value, np.float16))
        assert_same(brain, np.array(value).astype(bfloat16))
    # By way of f32, both would be ties and round down.
    results = model["halves"](1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40)
    assert [float(r) for r in results] == [1 + 2**-10, 1 + 2**-7]


def test_a_call_runs_on_the_current_stream_of_its_tensors(model, new_stream):
    stream = new_stream()
    x, y = (with_current_stream(to_device(array), stream) for array in (X, Y))
    forget_calls()
    result = model(x, y)
    assert recorded_calls() == [("cuMemAllocAsync", stream), ("cuLaunchKernel", stream)]
    assert result.stream == stream
    assert_same(result.numpy(), X - Y)


def test_an_array_on_the_host_does_not_choose_the_stream(model, new_stream):
    stream = new_stream()
    y = with_current_stream(to_device(Y), stream)
    result = model(X, y)
    assert result.stream == stream
    assert_same(result.numpy(), X - Y)


def test_a_given_stream_waits_for_each_tensor(model, new_stream):
    theirs, ours = new_stream(), new_stream()
    x, y = with_current_stream(to_device(X), theirs), Foreign(to_device(Y))

    class Stream:
        def __cuda_stream__(self):
            return 0, ours

    forget_calls()
    model(x, y, stream=Stream())
    assert recorded_calls()[:2] == [("cuEventRecord", theirs), ("cuStreamWaitEvent", ours)]
    assert y.streams == [ours]
    assert work() == [("cuLaunchKernel", ours)]


def test_a_result_is_freed_after_its_consumer_is_done(model, new_stream):
    ours, theirs = new_stream(), new_stream()
    result = model(to_device(X), to_device(Y), stream=ours)
    gc.collect()
    forget_calls()
    capsule = result.__dlpack__(stream=theirs)
    del result
    assert recorded_calls() == [("cuEventRecord", ours), ("cuStreamWaitEvent", theirs)]
    forget_calls()
    del capsule
    waits = [("cuEventRecord", theirs), ("cuStreamWaitEvent", ours)]
    assert recorded_calls() == [*waits, ("cuMemFreeAsync", ours)]


def test_calls_keep_no_memory_even_when_they_fail(model):
    gc.collect()
    forget_calls()
    model(Foreign(to_device(X)), Y)
    with pytest.raises(fuse_mlir.Error):
        model(X, Y, out=X[:2].copy())
    gc.collect()
    names = [name for name, _ in recorded_calls()]
    assert names.count("cuMemAllocAsync") == names.count("cuMemFreeAsync") == 6


class OnAnotherDevice(Foreign):
    def __dlpack_device__(self):
        return 8, 0


class Unwilling(Foreign):
    def __dlpack__(self, **_):
        raise BufferError("it needs a gradient")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Y.astype(np.float64), "must be tensor<?x4xf32>, but is tensor<3x4xf64>"),
        (lambda: to_device(Y.T), "dimension 1 is 3, not 4"),
        (lambda: Y[0], "the rank is 1, not 2"),
        (lambda: Y.astype(np.complex64), "elements of type complex64"),
        (lambda: Y.tolist(), "is of type list"),
        (lambda: None, "is of type NoneType"),
        (lambda: OnAnotherDevice(Y), "neither the host nor a CUDA GPU"),
        (lambda: Unwilling(to_device(Y)), "it needs a gradient"),
        (lambda: Unwilling(Y), "it needs a gradient"),
    ],
)
@pytest.mark.parametrize("first", [np.array, to_device])
def test_a_bad_tensor_is_named_and_the_model_stays_usable(model, first, make, message):
    with pytest.raises(ArgumentError, match=r"^argument 1 \(%y\) of @main .*" + re.escape(message)):
        model(first(X), make())
    assert_same(model(X, Y), X - Y)


@pytest.mark.parametrize(
    ("position", "value"),
    [(0, "1"), (0, X), (1, 10**400), (1, 1j), (2, 1.0), (2, 2**64), (3, -129), (3, 256), (4, 2)],
)
def test_a_bad_scalar_is_named(model, position, value):
    arguments = [1] * 5
    arguments[position] = value
    with pytest.raises(ArgumentError, match=rf"^argument {position} \(%{'abcde'[position]}\)"):
        model["scalars"](*arguments)


def test_other_bad_calls(model):
    with pytest.raises(TypeError, match="has 2 arguments, but the call has 1"):
        model(X)
    with pytest.raises(ArgumentError, match="has 1 result, but the call has 2"):
        model(X, Y, out=(None, None))
    with pytest.raises(ArgumentError, match=r"result 0 .* overlaps argument 1"):
        model(X, y := to_device(Y), out=y)
    with pytest.raises(ArgumentError, match="stream must be"):
        model(X, Y, stream="default")
    with pytest.raises(KeyError, match="'square'"):
        model["cube"]
    with pytest.raises(fuse_mlir.Error, match="3x4xf32>, tensor<2x4xf32"):
        model(X, Y[:2])


def test_a_failed_assertion_on_the_device_is_raised(model):
    table, at = to_device(X[1]), to_device(np.array([1, 4]))
    with pytest.raises(fuse_mlir.FailedAssertion, match="not in the table"):
        model["look_up"](table, at)
    forget_calls()
    model["look_up"](table, at, check=False)
    assert "cuStreamSynchronize" not in dict(recorded_calls())
    assert_same(model["look_up"](X[1], np.array([3, 0])), np.float32([7, 4]))


def test_a_failure_of_the_driver_is_raised(model):
    forget_calls(failing=0)
    with pytest.raises(fuse_mlir.DriverError, match="OUT_OF_MEMORY"):
        model(X, Y)
    assert_same(model(X, Y), X - Y)


def test_a_call_releases_the_gil(model):
    x = to_device(np.ones((20000, 4), np.float32))
    released, turns = threading.Lock(), []
    released.acquire()
    other = threading.Thread(target=lambda: released.acquire() and turns.append(1))
    other.start()
    interval = sys.getswitchinterval()
    # The other thread now gets a turn only if this one offers it.
    sys.setswitchinterval(1000)
    try:
        released.release()
        assert any(model(x, x) and turns for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_may_call_at_once(model):
    context = create("cuCtxGetCurrent")
    with ThreadPoolExecutor(4, initializer=lambda: cuda("cuCtxSetCurrent", context)) as pool:
        for i, result in enumerate(pool.map(lambda i: model(X * i, Y), range(40))):
            assert_same(result, X * i - Y)
