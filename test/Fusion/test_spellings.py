"""Ops and types that normalisation rewrites, against numpy or upstream's lowering for the CPU."""

import numpy as np
import pytest

from support import assert_same, run_oracle


def integers(rng, *shape):
    return rng.integers(-100, 100, shape, dtype=np.int32)


@pytest.mark.parametrize("slices", ["?x3x?", "?x3x1x?x1"])
def test_gather(compile_mlir, rng, slices):
    program = compile_mlir(f"""
    !slices = tensor<{slices}xi32>
    func.func @main(%x: tensor<5x?x4xi32>, %places: tensor<?x3x2xi32>) -> !slices {{
      %picked = tensor.gather %x[%places] gather_dims([0, 2])
          : (tensor<5x?x4xi32>, tensor<?x3x2xi32>) -> !slices
      %y = arith.muli %picked, %picked : !slices
      return %y : !slices
    }}""")
    x, places = integers(rng, 5, 19, 4), rng.integers(0, 4, (7, 3, 2), dtype=np.int32)
    run = program.run(x, places)
    assert_same(run.result.reshape(7, 3, 19), x[places[..., 0], :, places[..., 1]] ** 2)
    assert len(run.launches) == 1


SCATTER = """
!t = tensor<?x64xi32>
func.func @main(%x: !t {donation}, %rows: !t, %places: tensor<?x1xi64>) -> !t {{
  %squares = arith.muli %rows, %rows : !t
  %doubled = arith.addi %x, %x : !t
  %y = tensor.scatter %squares into {dest}[%places] scatter_dims([0]) unique
      : (!t, !t, tensor<?x1xi64>) -> !t
  %negated = arith.subi %x, %y : !t
  return {result} : !t
}}"""


def scatter(dest, rows, places):
    result = dest.copy()
    result[places[:, 0]] = rows**2
    return result


def test_scatter_between_other_ops(compile_mlir, rng):
    program = compile_mlir(SCATTER.format(donation="", dest="%doubled", result="%negated"))
    x, rows, places = integers(rng, 50, 64), integers(rng, 7, 64), rng.permutation(50)[:7, None]
    assert_same(program.run(x, rows, places).result, x - scatter(2 * x, rows, places))


def test_scatter_into_a_donated_argument_writes_only_its_rows(compile_mlir, rng):
    program = compile_mlir(SCATTER.format(donation="{fuse.donate = 0}", dest="%x", result="%y"))
    x, rows, places = integers(rng, 50, 64), integers(rng, 7, 64), rng.permutation(50)[:7, None]
    run = program.run(x, rows, places)
    assert_same(run.result, scatter(x, rows, places))
    assert run.total("global_store_sectors") == rows.nbytes // 32


INDEX_OPS = """add sub mul divs divu ceildivs ceildivu floordivs rems remu
    maxs maxu mins minu shl shrs shru and or xor"""
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def apply_each(bodies):
    """A program with one result for each body, which makes `%r` of the i32s `%a` and `%b`."""
    maps = "".join(
        f"""%y{i} = linalg.map ins(%x, %z : !t, !t) outs(%x : !t) (%a: i32, %b: i32, %out: i32) {{
          {body}
          linalg.yield %r : i32
        }}\n"""
        for i, body in enumerate(bodies)
    )
    names = ", ".join(f"%y{i}" for i in range(len(bodies)))
    types = ", ".join(["tensor<256xi32>"] * len(bodies))
    return f"""!t = tensor<256xi32>
    func.func @main(%x: tensor<256xi32>, %z: tensor<256xi32>) -> ({types}) {{
      {maps} return {names} : {types}
    }}"""


def check_each(compile_mlir, bodies, *arguments):
    source = apply_each(bodies)
    results = compile_mlir(source).run(*arguments).results
    for body, got, want in zip(bodies, results, run_oracle(source, *arguments), strict=True):
        assert np.array_equal(got, want), body


def test_the_index_dialect(compile_mlir, rng):
    casts = "%p = index.casts %a : i32 to index %q = index.castu %b : i32 to index"
    ends = [
        f"%s = index.{op} %p, %q %r = index.casts %s : index to i32" for op in INDEX_OPS.split()
    ]
    ends += [f"%s = index.cmp {p}(%p, %q) %r = arith.extui %s : i1 to i32" for p in PREDICATES]
    ends.append(
        "%yes = index.bool.constant true %five = index.constant 5 %bits = index.sizeof "
        "%s = arith.select %yes, %bits, %five : index %r = index.castu %s : index to i32"
    )
    bodies = [f"{casts} {end}" for end in ends]
    check_each(compile_mlir, bodies, integers(rng, 256) // 8, rng.integers(1, 9, 256, np.int32))


@pytest.mark.parametrize("t", ["i4", "i11", "i48"])
def test_integers_of_odd_widths(compile_mlir, rng, t):
    def resize(name, value, old, new, sign="s"):
        op = "trunci" if int(old[1:]) > int(new[1:]) else f"ext{sign}i"
        return f"%{name} = arith.{op} %{value} : {old} to {new} "

    # A product leaves rubbish in the spare bits. `%q` is 1, 2 or 3: a divisor or a distance.
    start = resize("n", "a", "i32", t) + resize("m", "b", "i32", t)
    start += f"%three = arith.constant 3 : {t} %one = arith.constant 1 : {t} "
    start += f"%p = arith.muli %n, %m : {t} %o = arith.remui %m, %three : {t} "
    start += f"%q = arith.addi %o, %one : {t} "
    binary = "subi divsi divui remsi remui floordivsi maxsi maxui minsi minui shli shrsi shrui xori"
    ends = [
        f"%s = arith.{op} %p, %q : {t} " + resize("r", "s", t, "i32", sign="su"[i % 2])
        for i, op in enumerate(binary.split())
    ]
    ends += [f"%s = math.{op} %p : {t} " + resize("r", "s", t, "i32") for op in ("absi", "ctpop")]
    ends += [
        f"%s = arith.cmpi {p}, %p, %n : {t} %r = arith.extui %s : i1 to i32" for p in PREDICATES
    ]
    ends += [
        f"%s = arith.{op} %p : {t} to f32 %r = arith.bitcast %s : f32 to i32"
        for op in ("sitofp", "uitofp")
    ]
    arguments = rng.integers(-(2**31), 2**31, (2, 256), np.int32)
    check_each(compile_mlir, [start + end for end in ends], *arguments)


def test_four_bit_weights_and_an_unsigned_argument(compile_mlir, rng):
    weights = rng.integers(-8, 8, 32)
    program = compile_mlir(f"""
    func.func @main(%x: tensor<32xui8>) -> tensor<32xi32> {{
      %weights = arith.constant dense<{weights.tolist()}> : tensor<32xi4>
      %bytes = builtin.unrealized_conversion_cast %x : tensor<32xui8> to tensor<32xi8>
      %a = arith.extui %bytes : tensor<32xi8> to tensor<32xi32>
      %b = arith.extsi %weights : tensor<32xi4> to tensor<32xi32>
      %y = arith.muli %a, %b : tensor<32xi32>
      return %y : tensor<32xi32>
    }}""")
    x = rng.integers(0, 256, 32, np.uint8)
    assert_same(program.run(x).result, (x * weights).astype(np.int32))


def test_ops_that_only_stand_for_others(compile_mlir, rng):
    program = compile_mlir("""
    !t = tensor<?xi32>
    ml_program.global private @steps(dense<[3, 4]> : tensor<2xi32>) : tensor<2xi32>
    func.func @main(%x: tensor<?xf32>) -> !t {
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %bits = tensor.bitcast %x : tensor<?xf32> to !t
      %copy = bufferization.alloc_tensor() copy(%bits) : !t
      %room = bufferization.alloc_tensor(%n) : !t
      %steps = ml_program.global_load_const @steps : tensor<2xi32>
      %rank = tensor.rank %x : tensor<?xf32>
      %step = tensor.extract %steps[%rank] : tensor<2xi32>
      %y = scf.execute_region -> !t {
        %all = linalg.fill ins(%step : i32) outs(%room : !t) -> !t
        %sum = arith.addi %copy, %all : !t
        scf.yield %sum : !t
      }
      %any = ub.poison : i32
      %holed = tensor.insert %any into %y[%c0] : !t
      %mended = tensor.insert %step into %holed[%c0] : !t
      %z = bufferization.materialize_in_destination %mended in %room : (!t, !t) -> !t
      bufferization.dealloc_tensor %copy : !t
      return %z : !t
    }""")
    x = rng.normal(size=70).astype(np.float32)
    run = program.run(x)
    assert_same(run.result, np.append(np.int32(4), x.view(np.int32)[1:] + 4))
    assert len(run.launches) == 1


@pytest.mark.parametrize("shape, tiles", [("13x20", "3x4"), ("?x?", "?x?")])
def test_pack_and_unpack(compile_mlir, rng, shape, tiles):
    layout = "outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [4, 8]"
    program = compile_mlir(f"""
    !t = tensor<{shape}xi32>
    !tiles = tensor<{tiles}x4x8xi32>
    func.func @main(%x: !t, %other: !tiles) -> (!tiles, !t) {{
      %seven = arith.constant 7 : i32
      %packed = linalg.pack %x padding_value(%seven : i32) {layout} into %other : !t -> !tiles
      %unpacked = linalg.unpack %other {layout} into %x : !tiles -> !t
      return %packed, %unpacked : !tiles, !t
    }}""")
    x, other = integers(rng, 13, 20), integers(rng, 3, 4, 4, 8)
    packed, unpacked = program.run(x, other).results
    padded = np.pad(x, [(0, 3), (0, 4)], constant_values=7)
    assert_same(packed, padded.reshape(4, 4, 3, 8).transpose(2, 0, 1, 3))
    assert_same(unpacked, other.transpose(1, 2, 0, 3).reshape(16, 24)[:13, :20])


def test_scalars_that_a_body_keeps_in_tensors(compile_mlir, rng):
    """As StableHLO's lowering leaves them. The sum has to be seen, and so split."""
    program = compile_mlir("""
    !s = tensor<i32>
    func.func @main(%x: tensor<?xi32>, %start: !s) -> !s {
      %sum = linalg.reduce ins(%x : tensor<?xi32>) outs(%start : !s) dimensions = [0]
        (%element: i32, %total: i32) {
          %boxed = tensor.from_elements %total : !s
          %three = arith.constant dense<3> : !s
          %before = tensor.extract %boxed[] : !s
          %factor = tensor.extract %three[] : !s
          %term = arith.muli %element, %factor : i32
          %after = arith.addi %before, %term : i32
          %result = tensor.from_elements %after : !s
          %yielded = tensor.extract %result[] : !s
          linalg.yield %yielded : i32
        }
      return %sum : !s
    }""")
    x = integers(rng, 70000)
    run = program.run(x, np.array(5, np.int32))
    assert run.result == 3 * x.sum() + 5
    assert len(run.launches) == 2


def test_sizes_in_lists_that_are_cut_and_joined(compile_mlir, rng):
    """ONNX edits shapes as tensors. The last of them here is [3, 7, 3, columns, 2]."""
    program = compile_mlir("""
    !two = tensor<2xindex>
    !five = tensor<5xindex>
    func.func @main(%x: tensor<?x?xi32>, %value: i32) -> tensor<?x?x?xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %rows = tensor.dim %x, %c0 : tensor<?x?xi32>
      %columns = tensor.dim %x, %c1 : tensor<?x?xi32>
      %shape = tensor.from_elements %rows, %columns : !two
      %known = arith.constant dense<[3, 2, 7]> : tensor<3xindex>
      %joined = tensor.concat dim(0) %known, %shape : (tensor<3xindex>, !two) -> !five
      %picked = tensor.extract_slice %joined[2] [2] [2] : !five to !two
      %threes = arith.constant dense<[3, 3, 3, 3, 2]> : !five
      %edited = tensor.insert_slice %picked into %threes[1] [2] [2] : !two into !five
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      %a = tensor.extract %edited[%c1] : !five
      %b = tensor.extract %edited[%c3] : !five
      %c = tensor.extract %edited[%c4] : !five
      %y = tensor.splat %value[%a, %b, %c] : tensor<?x?x?xi32>
      return %y : tensor<?x?x?xi32>
    }""")
    run = program.run(integers(rng, 4, 9), np.array(5, np.int32))
    assert_same(run.result, np.full((7, 9, 2), 5, np.int32))
