"""Input at a stated limit works, and input past it is refused with a place."""

import json
import shutil

import numpy as np
import pytest

from support import ToolError, assert_same, run_tool
from support.block_kernels import draw, memref
from support.tools import CHECKOUT, llvm_prefix

VECTOR = "memref<8xi32>"


def kernel(steps, inputs=(VECTOR,), output=VECTOR):
    return f"fuse.kernel @k inputs({', '.join(inputs)}) outputs({output}) {{\n{steps}\n}}"


def copy(source="#fuse.input<0>", dest="#fuse.output<0>"):
    return f"fuse.block {{\n%x = fuse.read {source} : i32\nfuse.write %x, {dest} : i32\n}}\n"


def of_rank(rank, size=2):
    buffer = memref([size] * rank, "i32")
    return kernel(copy(), [buffer], buffer)


def with_arguments(count):
    return kernel(copy(f"#fuse.input<{count - 2}>"), [VECTOR] * (count - 1))


def with_steps(count):
    args = ["#fuse.input<0>", *(f"#fuse.local<{i}>" for i in range(count - 1)), "#fuse.output<0>"]
    return kernel("".join(map(copy, args, args[1:])))


def with_branches(depth):
    """The magnitude, under `depth` tests of the sign."""
    lines = ["%x = fuse.read #fuse.input<0> : i32", "%zero = arith.constant 0 : i32"]
    lines += ["%negative = arith.cmpi slt, %x, %zero : i32"]
    lines += [f"%r{i} = scf.if %negative -> i32 {{" for i in range(depth)]
    lines += [f"%r{depth} = arith.subi %zero, %x : i32"]
    lines += [
        f"scf.yield %r{i} : i32 }} else {{ scf.yield %x : i32 }}" for i in range(depth, 0, -1)
    ]
    return kernel("\n".join(["fuse.block {", *lines, "fuse.write %r0, #fuse.output<0> : i32 }"]))


def with_map(expression):
    return kernel(copy(f"#fuse.input<0> at affine_map<(i) -> ({expression})>"))


def with_doubling(count):
    """Each block reads the last at two places."""
    steps = [copy(dest="#fuse.local<0>")]
    steps += [
        f"""fuse.block [8] {{
          %a = fuse.read #fuse.local<{i}> at affine_map<(j) -> (j * 3 mod 7)> : i32
          %b = fuse.read #fuse.local<{i}> at affine_map<(j) -> ((j + 1) mod 5)> : i32
          %sum = arith.addi %a, %b : i32
          fuse.write %sum, #fuse.local<{i + 1}> : i32
        }}"""
        for i in range(count)
    ]
    return kernel("\n".join([*steps, copy(f"#fuse.local<{count}>")]))


def with_aliases(depth):
    aliases = "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(depth))
    return f"#a0 = 0\n{aliases}fuse.kernel @k attributes {{deep = #a{depth}}} {{}}"


def with_tile(size):
    return f"""
    fuse.tile_kernel @k(%out: memref<?xi32>, %i: index) warps 1 {{
      %x = fuse.iota 0 : tensor<{size}xi32>
      fuse.store %x, %out[%i] : tensor<{size}xi32>, memref<?xi32>
    }}
    func.func @main(%out: memref<?xi32>, %i: index) {{
      fuse.launch @k grid(%i) outs(%out : memref<?xi32>) scalars(%i : index)
      return
    }}"""


def test_the_largest_rank(compile_kernels, rng):
    x = draw(rng, [1, 2] * 8, "i32")
    assert_same(compile_kernels(of_rank(16, "?")).run([x], [x]).result, x)


def test_the_most_arguments(compile_kernels, rng):
    inputs = list(draw(rng, [511, 8], "i32"))
    assert_same(compile_kernels(with_arguments(512)).run(inputs, inputs[:1]).result, inputs[-1])


@pytest.mark.parametrize(
    ("source", "expect"),
    [
        pytest.param(with_steps(512), lambda x: x, id="steps"),
        pytest.param(with_branches(254), np.abs, id="branches"),
        pytest.param(with_map("-" * 1024 + "i"), lambda x: x, id="operators"),
    ],
)
def test_at_a_limit(compile_kernels, rng, source, expect):
    x = draw(rng, [8], "i32")
    assert_same(compile_kernels(source).run([x], [x]).result, expect(x))


def test_the_deepest_aliases_print():
    assert "[" * 2048 + "0" in run_tool("fuse-opt", stdin=with_aliases(2048)).stdout


def test_the_uses_of_an_alias_do_not_add_up():
    uses = ", ".join(["#a"] * 3000)
    source = f"#a = [0] fuse.kernel @k attributes {{uses = [{uses}]}} {{}}"
    assert run_tool("fuse-opt", stdin=source).stdout.count("[0]") == 3000


@pytest.mark.parametrize("string", ["", "a", "parallel", "[(", r"\\", r"\"[", r"[\\\"[\\"])
def test_a_string_hides_only_its_own_brackets(string):
    line = f'module attributes {{a.b = ["{string}"]}} {{}}\n'
    assert run_tool("fuse-opt", stdin=line * 300).stdout.count("a.b") == 300
    with pytest.raises(ToolError, match="brackets are nested more than 256 deep"):
        run_tool("fuse-opt", stdin=f'#a = ["{string}", ' + "[" * 100_000)


PAST_A_LIMIT = {
    "rank 17, past the limit of 16": of_rank(17),
    "513 arguments, past the limit of 512": with_arguments(513),
    "513 steps, past the limit of 512": with_steps(513),
    "evaluates more than 4096 blocks": with_doubling(40),
    "brackets are nested more than 256 deep": with_branches(255),
    "aliases are nested more than 2048 deep": with_aliases(2049),
    "affine expression has more than 1024 operators": with_map("i" + " mod 3" * 100_000),
    "gives each thread 8192 elements .* past the limit of 4096": with_tile(32 * 8192),
    "'i4', which a kernel cannot compute with": kernel("fuse.block { %x = arith.constant 1 : i4 }"),
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_past_a_limit(message):
    with pytest.raises(ToolError, match=rf"<stdin>:\d+:\d+: error: .*{message}"):
        run_tool("fuse-opt", "--fuse-to-cubin", stdin=PAST_A_LIMIT[message])


def to_bytecode(text, path, *flags):
    """By upstream's tool, which has no limits, with a stack that is large enough."""
    command = ["--stack=unlimited", llvm_prefix() / "bin" / "mlir-opt", "--emit-bytecode"]
    flags = ["--allow-unregistered-dialect", "-o", path, *flags]
    run_tool(shutil.which("prlimit"), *command, *flags, stdin=text)
    return path


def nest(opening, core, closing, depth):
    return opening * depth + core + closing * depth


DEEP = 30_000
DEEP_BYTECODE = {
    "regions": (nest('"a.b"() ({', "", "}) : () -> ()", 3000), "regions are nested more than 256"),
    "modules": (nest("module {", "", "}", 3000), "regions are nested more than 256"),
    "arrays": (f"module attributes {{a.b = {nest('[', '', ']', DEEP)}}} {{}}", "more than 2304"),
    "types": (f"func.func private @f({nest('tuple<', '', '>', DEEP)})", "more than 2304"),
    "locations": ("module {} loc(" + nest('"a"(', "unknown", ")", DEEP) + ")", "more than 2304"),
    "text": (
        f"module attributes {{a.b = {nest('#fuse.concrete<', '0', '>', DEEP)}}} {{}}",
        "brackets are nested more than 256",
    ),
}


@pytest.mark.parametrize("kind", DEEP_BYTECODE)
def test_deep_bytecode_is_refused(kind, tmp_path):
    text, message = DEEP_BYTECODE[kind]
    path = to_bytecode(text, tmp_path / "deep.mlirbc")
    for tool in ("fuse-opt", "fuse-compile"):
        with pytest.raises(ToolError, match=f"deep.mlirbc: error: .*{message} deep"):
            run_tool(tool, path, "-o", tmp_path / "out.so")


@pytest.mark.parametrize(
    ("stored", "damage"), [("v2-hopper", {26: 112, 30: 101}), ("v1-block-level", {1277: 7})]
)
def test_bytecode_that_would_crash_mlir_is_refused(stored, damage, tmp_path):
    data = bytearray((CHECKOUT / f"test/Dialect/Inputs/Stored/{stored}.mlirbc").read_bytes())
    for position, byte in damage.items():
        data[position] = byte
    (path := tmp_path / "damaged.mlirbc").write_bytes(data)
    for tool in ("fuse-opt", "fuse-compile"):
        with pytest.raises(ToolError, match=r"damaged\.mlirbc(:0:0)?: error: "):
            run_tool(tool, path, "-o", tmp_path / "out.so")


@pytest.mark.parametrize("source", [with_branches(254), with_aliases(2048)], ids=["ifs", "aliases"])
def test_text_at_a_limit_loads_as_bytecode(source, tmp_path):
    run_tool("fuse-opt", "--emit-bytecode", "-o", tmp_path / "copy", stdin=source)
    assert (
        run_tool("fuse-opt", tmp_path / "copy").stdout == run_tool("fuse-opt", stdin=source).stdout
    )


@pytest.mark.parametrize("version", range(7))
def test_every_format_of_bytecode_is_measured(version, tmp_path):
    """Branches, and orders of uses that a pass has changed, are the format's optional parts."""
    text = """func.func @f(%a: i32, %b: i32, %c: i1) -> i32 {
      %x:2 = "a.b"(%a, %b) : (i32, i32) -> (i32, i32)
      cf.br ^first
    ^second(%y: i32):
      %z = "a.b"(%x#0, %x#1, %a, %b, %y, %w) : (i32, i32, i32, i32, i32, i32) -> i32
      return %z : i32
    ^first:
      %w = "a.b"(%x#0, %x#1, %b, %a) : (i32, i32, i32, i32) -> i32
      cf.cond_br %c, ^second(%w : i32), ^second(%x#1 : i32)
    }"""
    path = to_bytecode(text, tmp_path / "f.mlirbc", f"--emit-bytecode-version={version}")
    assert "cf.cond_br" in run_tool("fuse-opt", path, "--allow-unregistered-dialect").stdout
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ToolError, match="damaged or cut short"):
        run_tool("fuse-opt", path)


def test_the_language_server_survives_deep_brackets():
    text = f"module attributes {{a.b = {'[' * 100_000}"
    document = {"uri": "test:///deep.mlir", "languageId": "mlir", "version": 1, "text": text}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    stdin = "// -----\n".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in messages)
    assert (
        "expected attribute value" in run_tool("fuse-lsp-server", "--lit-test", stdin=stdin).stdout
    )
