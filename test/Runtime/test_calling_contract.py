"""What docs/calling.md promises, checked by calling compiled linalg through its C functions."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support import assert_close, assert_same, compile_program
from support.direct import CallError, Function, Tensor, create, cuda, forget_calls, recorded_calls

INVALID_ARGUMENT, ASSERTION_FAILED, DRIVER_ERROR = 1, 2, 3
ENQUEUES = re.compile(r"cuLaunchKernel|cuMem(?!cpyDtoH).*Async")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = Path(__file__).parent / "Inputs" / "contract.mlir"
    return compile_program(source, tmp_path_factory.mktemp("contract"))


@pytest.fixture
def get(program):
    return lambda name: Function(program.library, name)


@pytest.fixture
def new_context(monkeypatch, tmp_path):
    """Makes a context current. The simulator reads its options then."""
    monkeypatch.setenv("FUSE_SIM_REPORT", str(tmp_path / "launches"))
    (tmp_path / "launches").touch()
    contexts = []

    def enter(**options):
        for name, value in {"check": 1, **options}.items():
            monkeypatch.setenv(f"FUSE_SIM_{name.upper()}", str(value))
        contexts.append(create("cuCtxCreate_v2", 0, 0))
        return contexts[-1]

    yield enter
    for context in contexts:
        cuda("cuCtxDestroy_v2", context)


@pytest.fixture(autouse=True)
def context(new_context):
    return new_context()


@pytest.fixture
def launches(tmp_path):
    return lambda: [*map(json.loads, (tmp_path / "launches").read_text().splitlines())]


def whole_numbers(rng, *shape):
    """Floats whose sums are exact in any order."""
    return rng.integers(-9, 9, shape).astype(np.float32)


def refusal(function, arguments, results, workspace) -> str:
    forget_calls()
    with pytest.raises(CallError) as error:
        function.run(arguments, results, workspace)
    assert error.value.status == INVALID_ARGUMENT and not recorded_calls()
    return str(error.value)


def model_input(rng, rows):
    return rng.integers(0, 4, (rows, 4), dtype=np.int32)


def assert_model(results, x):
    product = x.sum(0, dtype=np.int32)[x] * np.int32([2, 3, 5, 7])
    for got, want in zip(results, [product, x, np.int64(len(x))], strict=True):
        assert_same(got, want)


def test_one_buffer_as_two_inputs_is_only_read(get, rng):
    x = whole_numbers(rng, 9, 50)
    on_device = Tensor.upload(x)
    assert_same(get("accumulate")(on_device, on_device)[0], 3 * x)
    assert_same(on_device.download(), x)


def test_a_result_that_overlaps_an_input_is_refused(get, rng):
    function, memory = get("accumulate"), Tensor.upload(whole_numbers(rng, 256))
    x, y = memory.view(0, 8, 8), memory.view(128, 8, 8)
    _, workspace = function.allocate(x, y)
    for first, name in [(0, "x"), (60, "x"), (68, "y"), (128, "y")]:
        message = refusal(function, [x, y], [memory.view(first, 8, 8)], workspace)
        assert re.search(rf"result 0 .*overlaps argument \d \(%{name}\)", message)
    function.run([x, y], [memory.view(64, 8, 8)], workspace)
    function.check(workspace)


@pytest.mark.parametrize(
    ("name", "expect"),
    [("symmetrise", lambda x: x + x.T), ("reverse", lambda x: x[::-1, ::-1] + x[0])],
)
def test_reads_of_a_donated_argument_see_old_values(get, rng, name, expect):
    function, x = get(name), whole_numbers(rng, 96, 96)
    buffer = Tensor.upload(x)
    _, workspace = function.allocate(buffer)
    function.run([buffer], [buffer], workspace)
    function.check(workspace)
    assert_same(buffer.download(), expect(x))
    # A donor need not be its result.
    assert_same(function(Tensor.upload(x))[0], expect(x))


def test_an_optimiser_step_works_in_place(get, rng):
    function, (p, m, g) = get("step"), whole_numbers(rng, 3, 7, 300)
    arguments = [*map(Tensor.upload, (p, m, g))]
    _, workspace = function.allocate(*arguments)
    function.call("init")
    forget_calls()
    function.run(arguments, arguments[:2], workspace)
    assert workspace.shape == (0,) and recorded_calls() == [("cuLaunchKernel", 0)]
    function.check(workspace)
    for got, want in zip(arguments, [p - (m / 2 + g), m / 2 + g, g], strict=True):
        assert_same(got.download(), want)


def test_a_cache_update_writes_only_the_new_row(get, rng, launches):
    function, cache, new = get("append"), whole_numbers(rng, 512, 64), whole_numbers(rng, 1, 64)
    arguments = [Tensor.upload(cache), Tensor.upload(new), np.array(77, np.int64)]
    (_, sums), workspace = function.allocate(*arguments)
    function.call("init")
    forget_calls()
    function.run(arguments, [arguments[0], sums], workspace)
    assert {name for name, _ in recorded_calls()} == {"cuLaunchKernel"}
    function.check(workspace)
    cache[77] = new
    assert_same(arguments[0].download(), cache)
    assert_same(sums.download(), cache.sum(1))
    assert 32 * sum(launch["global_store_sectors"] for launch in launches()) < cache.nbytes / 4


def test_more_batches_and_rows_than_a_grid_has_in_y(get, rng, new_context):
    new_context(check=0)
    x = rng.integers(-99, 99, (70_001, 2, 3), dtype=np.int32)
    transposed, sums = get("batched")(Tensor.upload(x))
    assert_same(transposed, x.transpose(0, 2, 1))
    assert_same(sums, x.sum(1, dtype=np.int32))
    rows = whole_numbers(rng, 8 * 65_536 + 1, 3)
    assert_same(get("row_sums")(Tensor.upload(rows))[0], rows.sum(1))
    assert_same(get("accumulate")(*[Tensor.upload(rows)] * 2)[0], 3 * rows)


def test_a_pointer_aligned_only_to_its_element_is_refused_by_name(get, rng):
    function, memory = get("accumulate"), Tensor.upload(whole_numbers(rng, 256))
    x, y, result = (memory.view(first, 8, 8) for first in (0, 72, 144))
    _, workspace = function.allocate(x, y)
    message = refusal(function, [x, memory.view(73, 8, 8)], [result], workspace)
    assert "argument 1 (%y) of @accumulate must be aligned to 16 bytes" in message
    message = refusal(function, [x, y], [memory.view(146, 8, 8)], workspace)
    assert re.search("result 0 .* 16 bytes, but is aligned only to 8", message)


@pytest.mark.parametrize("strides", [(12, 1), (1, 8), (0, 1), (8, -1)])
def test_padded_or_permuted_strides_are_refused(get, rng, strides):
    function, memory = get("accumulate"), Tensor.upload(whole_numbers(rng, 512))
    x, result = memory.view(0, 8, 8), memory.view(64, 8, 8)
    odd = memory.view(256, 8, 8, strides=strides)
    _, workspace = function.allocate(x, x)
    assert re.search(r"\(%y\) .* has stride", refusal(function, [x, odd], [result], workspace))
    assert re.search("result 0 .* has stride", refusal(function, [x, x], [odd], workspace))


def test_each_call_picks_the_variant_for_its_own_shapes(get, rng, launches):
    shapes = [(4, 64), (4, 63), (2, 9000), (5, 4), (0, 64), (3, 1025), (4, 0), (2, 9001), (4, 64)]
    for shape in shapes:
        x = whole_numbers(rng, *shape)
        assert_same(get("row_sums")(Tensor.upload(x))[0], x.sum(1))
    assert len({launch["kernel"] for launch in launches()}) > 1


def test_a_run_only_enqueues_and_only_on_the_callers_stream(get, rng, launches):
    function, x = get("model"), model_input(rng, 3000)
    stream, arguments = create("cuStreamCreate", 1), [Tensor.upload(x)]
    results, workspace = function.allocate(*arguments)
    function.call("init")
    forget_calls()
    function.run(arguments, results, workspace, stream)
    calls = recorded_calls()
    assert all(ENQUEUES.fullmatch(name) and used == stream.value for name, used in calls), calls
    names = [name for name, _ in calls]
    assert {"cuMemsetD8Async", "cuMemsetD32Async"} <= {*names}
    assert names.count("cuLaunchKernel") == len(launches()) >= 2
    function.check(workspace, stream)
    assert_model([result.download() for result in results], x)


def test_each_context_loads_kernels_and_constants_once(get, rng, context, new_context):
    """The simulator refuses the kernels and the memory of another context."""
    function, other = get("model"), new_context()
    loads = []
    for current in [context, other, context, other]:
        cuda("cuCtxSetCurrent", current)
        x = model_input(rng, 10)
        argument = Tensor.upload(x)
        forget_calls()
        assert_model(function(argument), x)
        names = [name for name, _ in recorded_calls()]
        loads.append((names.count("cuModuleLoadData") > 0, names.count("cuMemcpyHtoD_v2")))
    assert loads == [(True, 1), (True, 1), (False, 0), (False, 0)]


def test_threads_may_call_at_once_from_the_first_call_on(get, rng, context):
    function, inputs = get("model"), [model_input(rng, 5 + 40 * i) for i in range(6)]
    start = threading.Barrier(len(inputs), timeout=60)

    def work(x):
        cuda("cuCtxSetCurrent", context)
        stream, argument = create("cuStreamCreate", 1), Tensor.upload(x)
        start.wait()
        for _ in range(4):
            assert_model(function(argument, stream=stream), x)

    forget_calls()
    with ThreadPoolExecutor(len(inputs)) as pool:
        list(pool.map(work, inputs))
    assert recorded_calls().count(("cuMemcpyHtoD_v2", 0)) == len(inputs) + 1


def test_any_failed_driver_call_is_returned_and_harms_no_later_call(get, rng):
    function, x = get("model"), model_input(rng, 10)
    arguments = [Tensor.upload(x)]
    results, workspace = function.allocate(*arguments)
    forget_calls()
    function.run(arguments, results, workspace)
    names = [name for name, _ in recorded_calls()]
    assert {"cuModuleLoadData", "cuMemAlloc_v2", "cuLaunchKernel"} <= {*names}
    for index, name in enumerate(names):
        # One lookup of a kernel is like the next.
        if name == "cuModuleGetFunction" == names[index - 1]:
            continue
        function.call("destroy")
        forget_calls(failing=index)
        with pytest.raises(CallError, match=f"{name} failed with CUDA_ERROR_OUT_OF") as error:
            function.run(arguments, results, workspace)
        assert error.value.status == DRIVER_ERROR
        assert_model(function(*arguments), x)


def test_a_failed_assertion_on_the_device_harms_no_later_call(get, rng):
    function, x = get("model"), model_input(rng, 10)
    with pytest.raises(CallError, match=r"contract\.mlir:\d+:\d+: not a column") as error:
        function(Tensor.upload(x + np.int32(1 << 20)))
    assert error.value.status == ASSERTION_FAILED
    assert_model(function(Tensor.upload(x)), x)


def test_the_same_inputs_give_the_same_bits_in_any_order_of_execution(
    get, rng, program, new_context
):
    assert not re.search(r"\b(atom|red)\.", program.ptx)
    x = rng.normal(size=(3, 40_000)).astype(np.float32)
    outcomes = []
    for seed in range(3):
        new_context(seed=seed, threads=1 + seed)
        argument = Tensor.upload(x)
        outcomes.append([*get("row_sums")(argument), *get("total")(argument.view(0, x.size))])
    assert_close(outcomes[0][0], x.sum(1), atol=1e-3)
    assert_close(outcomes[0][1], x.sum(), atol=1e-3)
    for outcome in outcomes[1:]:
        for got, want in zip(outcome, outcomes[0], strict=True):
            assert_same(got, want)


HUGE = """
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!matrix = tensor<ROWSx4096xi8>
!vector = tensor<ROWSxi8>
func.func @scale(%x: !matrix {fuse.donate = 0}, %v: !vector) -> !matrix {
  %r = linalg.generic {indexing_maps = [#row, #same], iterator_types = ["parallel", "parallel"]}
      ins(%v : !vector) outs(%x : !matrix) {
  ^bb0(%a: i8, %b: i8):
    %sum = arith.addi %a, %b : i8
    linalg.yield %sum : i8
  } -> !matrix
  return %r : !matrix
}
func.func @sums(%x: !matrix, %v: !vector) -> !vector {
  %r = linalg.reduce { arith.addi } ins(%x : !matrix) outs(%v : !vector) dimensions = [1]
  return %r : !vector
}
func.func @corner(%x: !matrix) -> tensor<4x64xi8> {
  %r = tensor.extract_slice %x[524287, 4032] [4, 64] [1, 1] : !matrix to tensor<4x64xi8>
  return %r : tensor<4x64xi8>
}"""


@pytest.mark.slow
@pytest.mark.parametrize("is_static", [True, False])
def test_more_than_two_to_the_31_elements(compile_mlir, rng, new_context, is_static):
    """Takes 7 GB of memory."""
    new_context(check=0)
    rows = 2**19 + 3
    library = compile_mlir(HUGE.replace("ROWS", str(rows) if is_static else "?")).library
    x = rng.integers(-128, 128, (rows, 4096), dtype=np.int8)
    v = rng.integers(-128, 128, rows, dtype=np.int8)
    matrix, vector = Tensor.upload(x), Tensor.upload(v)
    assert_same(Function(library, "corner")(matrix)[0], x[-4:, -64:])
    assert_same(Function(library, "sums")(matrix, vector)[0], v + x.sum(1, dtype=np.int8))
    scale = Function(library, "scale")
    scale.run([matrix, vector], [matrix], nothing := Tensor.empty(np.int8, 0))
    scale.check(nothing)
    x += v[:, None]
    difference = matrix.download()
    difference -= x
    assert not difference.any()
