"""fuse_mlir.compile: its inputs, what it returns, and its errors."""

import ast
import importlib
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fuse_mlir
from fuse_mlir import CompileError, Location
from Python.twice import SOURCE, X, start_python
from support import assert_same, run_tool


def to_bytecode(path):
    run_tool("fuse-opt", path, "--emit-bytecode", "-o", path.with_suffix(".mlirbc"))
    return path.with_suffix(".mlirbc")


class BoundModule:
    """What the modules of upstream's bindings offer."""

    def __init__(self, path):
        self.operation, self.path = self, path

    def write_bytecode(self, file):
        file.write(to_bytecode(self.path).read_bytes())


class NewerModule(BoundModule):
    def write_bytecode(self, file):
        file.write(b"ML\xefR\x0dMLIR24.0.0git\0 and encodings that we cannot read")

    def get_asm(self, enable_debug_info):
        return self.path.read_text()


class PrintedModule:
    def __init__(self, path):
        self.path = path

    def __str__(self):
        return f"builtin.module {{ {self.path.read_text()} }}"


@pytest.mark.parametrize(
    "form",
    [
        Path,
        str,
        Path.read_text,
        Path.read_bytes,
        lambda path: "\ufeff" + path.read_text().replace("\n", "\r\n"),
        to_bytecode,
        lambda path: memoryview(to_bytecode(path).read_bytes()),
        BoundModule,
        NewerModule,
        PrintedModule,
    ],
)
def test_forms_of_input(source, form):
    assert_same(fuse_mlir.compile(form(source))(X), 2 * X)


def test_a_model_shows_and_saves_what_fuse_compile_gives(source, compile_mlir, tmp_path):
    model = fuse_mlir.compile(source, "sm_90a", fast_math=True)
    program = compile_mlir(source, "--report", "--fast-math", chip="sm_90a")
    assert (model.chip, model.ptx, model.report) == ("sm_90a", program.ptx, program.stdout)
    assert [model.cubin] == [path.read_bytes() for path in program.temps("*.cubin")]
    model.save(tmp_path / "program.so")
    for name in ("program.so", "program.h"):
        assert (tmp_path / name).read_bytes() == program.library.with_name(name).read_bytes()


def test_a_saved_model_runs_without_mlir(tmp_path):
    fuse_mlir.compile(SOURCE).save(tmp_path / "twice.so")
    code = """assert fuse_mlir.load(sys.argv[1])(numpy.ones(8, "i")).sum() == 16
assert fuse_mlir.get_device().is_simulator and "libMLIR" not in open("/proc/self/maps").read()"""
    assert start_python(code, tmp_path / "twice.so").wait() == 0


def test_a_replaced_library_is_loaded_afresh(tmp_path):
    models = []
    for op in ("add", "mul"):
        fuse_mlir.compile(SOURCE.replace("add", op)).save(tmp_path / "model.so")
        models.append(fuse_mlir.load(tmp_path / "model.so"))
    assert [model(X)[3] for model in models] == [6, 9]


def test_what_cannot_be_saved_or_loaded(source, tmp_path):
    model = fuse_mlir.compile(source)
    model.save(library := tmp_path / "model.so")
    library.write_bytes(library.read_bytes()[:5000])
    for path in (source, library, Path(fuse_mlir.__file__).with_name("lib") / "libfuse_sim.so"):
        with pytest.raises(fuse_mlir.LibraryError, match=path.name):
            fuse_mlir.load(path)
    source.write_text(SOURCE.replace("add", "mul"))
    with pytest.raises(fuse_mlir.Error, match="has changed"):
        model.save(tmp_path / "other.so")
    assert sorted(os.listdir(tmp_path)) == ["model.h", "model.so", "twice.mlir"]


def test_an_error_carries_its_location_and_notes():
    with pytest.raises(CompileError) as caught:
        fuse_mlir.compile(SOURCE.replace("return %r : tensor<8xi32>", "return %r : i32"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert "expects different type" in error.message
    assert error.location == Location("<string>", 4, 10)
    assert [note.location for note in error.notes] == [Location("<string>", 2, 3)]
    assert str(error).startswith("<string>:4:10: error: ") and "\n<string>:2:3: note" in str(error)


@pytest.mark.parametrize(
    ("ir", "options", "error", "message"),
    [
        (SOURCE, {"chip": "sm_1"}, CompileError, "unknown chip 'sm_1'"),
        (SOURCE, {"cuda_home": "/no/cuda"}, CompileError, "cannot find ptxas"),
        ("", {}, CompileError, "no public function"),
        ("[" * 100_000, {}, CompileError, ":1:257: error: brackets"),
        (b"ML\xefR\xff\xfe", {}, CompileError, "<bytes>"),
        ("no such.mlir", {}, FileNotFoundError, "no such.mlir"),
        (3, {}, TypeError, "of type int"),
    ],
    ids=range(7),
)
def test_bad_input_leaves_nothing_in_the_cache(cache, ir, options, error, message):
    with pytest.raises(error, match=message):
        fuse_mlir.compile(ir, **options)
    assert not list(cache.glob("*"))


def test_threads_compile_at_once_and_keep_their_own_errors():
    def attempt(text):
        try:
            return fuse_mlir.compile(text, cache=False).cubin
        except CompileError as error:
            return error.message

    texts = [SOURCE.replace("add", op) for op in ("add", "nand", "mul", "nor")]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(attempt, 2 * texts)) == 2 * [attempt(text) for text in texts]


def test_the_stubs_match_the_extensions():
    modules = ["fuse_mlir._compiler", "fuse_mlir._runtime"]
    for name in modules:
        stub = Path(fuse_mlir.__file__).with_name(name.split(".")[1] + ".pyi")
        assert list_declared(ast.parse(stub.read_text())) == list_defined(
            importlib.import_module(name)
        )


def list_declared(scope):
    return {
        node.name: list_declared(node) if isinstance(node, ast.ClassDef) else {}
        for node in scope.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_")
    }


def list_defined(scope):
    return {
        name: list_defined(value) if isinstance(value, type) else {}
        for name, value in vars(scope).items()
        if not name.startswith("_")
    }
