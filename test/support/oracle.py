"""Run a linalg program on the CPU, through stock mlir-opt and clang: no code of ours."""

import ctypes
import hashlib
import itertools
import multiprocessing
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import numpy.typing as npt

from .arrays import Array
from .signature import MAIN, Value, parse_signature, strip_comments
from .tools import BUILD_DIR, ToolCrash, llvm_prefix, run_tool

_PASSES = (
    "--transform-interpreter",
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map allow-return-allocs-from-loops",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--memref-expand",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-funcs",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)
_LIBRARIES = ("-lmlir_c_runner_utils", "-lmlir_float16_utils", "-lm")
_TRANSFORM = Path(__file__).parent / "Inputs" / "decompose.mlir"
_CACHE = BUILD_DIR / "oracle-cache"


def _boxed(value: Value) -> str:
    return value.type if value.is_tensor else f"tensor<{value.type}>"


def _add_entry_point(text: str, arguments: list[Value], results: list[Value]) -> str:
    """Adds a caller of @main on which every scalar is a 0-d tensor."""
    body, operands, returned = [], [], []
    for i, argument in enumerate(arguments):
        operands.append(f"%a{i}" if argument.is_tensor else f"%s{i}")
        if not argument.is_tensor:
            body.append(f"%s{i} = tensor.extract %a{i}[] : {_boxed(argument)}")
    takes, gives = (", ".join(value.type for value in values) for values in (arguments, results))
    call = f"func.call @program({', '.join(operands)}) : ({takes}) -> ({gives})"
    body.append(f"%r:{len(results)} = {call}")
    for i, result in enumerate(results):
        returned.append(f"%r#{i}" if result.is_tensor else f"%t{i}")
        if not result.is_tensor:
            body.append(f"%t{i} = tensor.from_elements %r#{i} : {_boxed(result)}")
    parameters = ", ".join(f"%a{i}: {_boxed(argument)}" for i, argument in enumerate(arguments))
    types = ", ".join(map(_boxed, results))
    entry = (
        f"func.func @oracle({parameters}) -> ({types}) attributes {{llvm.emit_c_interface}} "
        f"{{ {' '.join(body)} func.return {', '.join(returned)} : {types} }} func.func @program"
    )
    return MAIN.sub(entry, strip_comments(text), count=1)


def _build(source: str) -> Path:
    """Compiles `source` to a library, which is cached by all that it depends on."""
    tools, libraries = llvm_prefix() / "bin", llvm_prefix() / "lib"
    version = f"{tools} {(tools / 'mlir-opt').stat().st_mtime}"
    key = "\0".join([source, version, Path(__file__).read_text(), _TRANSFORM.read_text()])
    library = _CACHE / f"{hashlib.sha256(key.encode()).hexdigest()}.so"
    if library.exists():
        return library

    preload = f"--transform-preload-library=transform-library-paths={_TRANSFORM}"
    lowered = run_tool(tools / "mlir-opt", preload, *_PASSES, stdin=source).stdout
    llvm_ir = run_tool(tools / "mlir-translate", "--mlir-to-llvmir", stdin=lowered).stdout
    flags = ["-O1", "-w", "-shared", "-fPIC", "-x", "ir", "-"]
    flags += [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-Wl,-z,defs", *_LIBRARIES]
    _CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_CACHE) as folder:
        run_tool(tools / "clang", *flags, "-o", Path(folder, "oracle.so"), stdin=llvm_ir)
        Path(folder, "oracle.so").replace(library)
    return library


def _to_memref(array: Array) -> "ctypes.Array[ctypes.c_int64]":
    strides = [int(np.prod(array.shape[dim + 1 :])) for dim in range(array.ndim)]
    fields = [array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides]
    return (ctypes.c_int64 * len(fields))(*fields)


def _from_memref(fields: list[int], value: Value) -> Array:
    _, data, offset, *extents = fields
    shape, strides = extents[: len(value.dims)], extents[len(value.dims) :]
    if 0 in shape:
        return np.empty(shape, value.dtype)
    width = value.dtype.itemsize
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    memory = ctypes.string_at(data + offset * width, span * width)
    bits: Array = np.ndarray(shape, f"u{width}", memory, 0, [stride * width for stride in strides])
    return np.array(bits & 1 if value.dtype == np.bool_ else bits, order="C").view(value.dtype)


def _call(library: Path, arrays: list[Array], results: list[Value], reply: Connection) -> None:
    bounds = [0, *itertools.accumulate(3 + 2 * len(result.dims) for result in results)]
    returned = (ctypes.c_int64 * bounds[-1])()
    ctypes.CDLL(str(library))._mlir_ciface_oracle(returned, *map(_to_memref, arrays))
    memrefs = [returned[begin:end] for begin, end in itertools.pairwise(bounds)]
    reply.send(list(map(_from_memref, memrefs, results)))


def run_oracle(source: str | Path, *arguments: npt.ArrayLike) -> list[Array]:
    """The results of `func.func @main`, given as MLIR text or a file."""
    text = source.read_text() if isinstance(source, Path) else source
    declared, results = parse_signature(text)
    arrays = [np.array(argument, order="C") for argument in arguments]
    for array, value in zip(arrays, declared, strict=True):
        sizes = zip(value.dims, map(str, array.shape), strict=False)
        fits = array.ndim == len(value.dims) and all(dim in ("?", size) for dim, size in sizes)
        if not fits or array.dtype != value.dtype:
            raise TypeError(f"{value.name} is {value.type}, not {array.dtype}{array.shape}")
    library = _build(_add_entry_point(text, declared, results))

    # In a process of its own, because a failed cf.assert aborts.
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_call, args=(library, arrays, results, sender))
    child.start()
    sender.close()
    try:
        return list(receiver.recv())
    except EOFError:
        raise ToolCrash("the program died on the CPU") from None
    finally:
        child.join()
