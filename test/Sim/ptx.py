"""Write small kernels without their boilerplate."""

import itertools
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from .driver import Array, Buffer, Gpu


def kernel(
    body: str,
    parameters: str = "out",
    *,
    target: str = "sm_90a",
    prelude: str = "",
    directives: str = "",
) -> str:
    """A module with the kernel `test`.

    A parameter `x` is a 64-bit value in `%x`; for `x_map`, that is the address of a tensor map.
    `%t` is the thread's x, `%b` the block's, `%i` counts over both, and `%s` is the start of
    dynamic shared memory. `%p`, `%h`, `%r` and `%d` with a number are free, with 1 to 64 bits.
    """
    declarations, loads = [], []
    for name in parameters.split():
        loads.append(f".reg .b64 %{name};")
        if name.endswith("_map"):
            declarations.append(f".param .align 64 .b8 p_{name}[128]")
            loads.append(f"mov.u64 %{name}, p_{name}; cvta.param.u64 %{name}, %{name};")
        else:
            declarations.append(f".param .u64 p_{name}")
            loads.append(f"ld.param.u64 %{name}, [p_{name}];")
    return f""".version 8.8
.target {target}
.address_size 64
.extern .shared .align 1024 .b8 smem[];
{prelude}
.visible .entry test({", ".join(declarations)}) {directives} {{
  .reg .pred %p<16>; .reg .b16 %h<32>; .reg .b32 %r<512>, %t, %b, %i, %s; .reg .b64 %d<64>;
  {" ".join(loads)}
  mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %i, %ntid.x; mad.lo.u32 %i, %b, %i, %t;
  mov.u32 %s, smem;
{body}
}}
"""


def expand(pattern: str) -> list[str]:
    """All spellings of a pattern such as `add(|.sat).(s32|u32)`."""
    pieces = re.split(r"\(([^()]*\|[^()]*)\)", pattern)
    choices = [piece.split("|") if i % 2 else [piece] for i, piece in enumerate(pieces)]
    return ["".join(choice) for choice in itertools.product(*choices)]


def vector(first: int, count: int) -> str:
    """`{%r4, %r5, ...}`."""
    return "{" + ", ".join(f"%r{first + i}" for i in range(count)) + "}"


def lines(statements: Iterable[str]) -> str:
    return "\n".join(statements)


def load_registers(first: int, count: int) -> str:
    """Reads the thread's row of `x`, which has `count` words for each thread."""
    loads = (f"ld.global.b32 %r{first + i}, [%d63+{4 * i}];" for i in range(count))
    return lines([f"mad.wide.u32 %d63, %i, {4 * count}, %x;", *loads])


def store_registers(first: int, count: int = 1) -> str:
    """Writes the thread's row of `out`."""
    stores = (f"st.global.b32 [%d63+{4 * i}], %r{first + i};" for i in range(count))
    return lines([f"mad.wide.u32 %d63, %i, {4 * count}, %out;", *stores])


def copy_shared(pointer: str, size: int, *, load: bool) -> str:
    """The whole block moves the first `size` bytes of shared memory, and then synchronises."""
    near, far = "shared.b32 [%r511]", "global.b32 [%d63]"
    (source, origin), (target, place) = (
        end.split() for end in ((far, near) if load else (near, far))
    )
    return f"""{{
        shl.b32 %r510, %t, 2;
      next:
        setp.ge.u32 %p15, %r510, {size}; @%p15 bra done;
        add.u32 %r511, %s, %r510; mad.wide.u32 %d63, %r510, 1, %{pointer};
        ld.{source} %r509, {origin}; st.{target} {place}, %r509;
        mov.u32 %r509, %ntid.x; mad.lo.u32 %r510, %r509, 4, %r510; bra next;
      done:
        bar.sync 0;
    }}"""


def swizzled(offsets: Array, width: int) -> Array:
    """Where bytes of shared memory lie under a swizzle of `width` bytes. 16 is none."""
    moved: Array = offsets ^ (offsets >> 7) % (width // 16) << 4
    return moved


def wait_for(barrier: str, parity: int | str) -> str:
    test = f"mbarrier.try_wait.parity.shared.b64 %p14, [{barrier}], {parity};"
    return f"{{ again: {test} @!%p14 bra again; }}"


def lanewise(
    gpu: Gpu, code: str, result: DTypeLike, *inputs: Array, target: str = "sm_90a"
) -> Array:
    """Runs `code` on each element. `$0` is its result and `$1` on are its inputs.

    A bare opcode gets them all as operands. Booleans are predicates, and bytes take 16 bits.
    """
    out = Buffer(len(inputs[0]), result)
    names = [f"in{i}" for i in range(len(inputs))]
    if "$" not in code:
        code += " " + ", ".join(f"${i}" for i in range(len(inputs) + 1)) + ";"
    before, after = [], []
    for i, (name, array) in enumerate(zip(["out", *names], [out.like, *inputs], strict=True)):
        size = array.itemsize
        register = operand = f"%{'hhrd'[size.bit_length() - 1]}{20 + i}"
        before.append(f"mad.wide.u32 %d{40 + i}, %i, {size}, %{name};")
        if i:
            before.append(f"ld.global.b{8 * size} {register}, [%d{40 + i}];")
        if array.dtype == np.bool_:
            operand = f"%p{8 + i}"
            if i:
                before.append(f"setp.ne.b16 {operand}, {register}, 0;")
            else:
                after.append(f"selp.b16 {register}, 1, 0, {operand};")
        if not i:
            after.append(f"st.global.b{8 * size} [%d40], {register};")
        code = code.replace(f"${i}", operand)
    ptx = kernel(lines([*before, code, *after]), " ".join([*names, "out"]), target=target)
    blocks, rest = divmod(len(out.like), 32)
    if rest:
        raise ValueError("the inputs must fill whole warps")
    return gpu.run(ptx, *inputs, out, grid=blocks)
