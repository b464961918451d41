"""fuse_mlir.compile: its inputs, what it returns, its errors and its cache."""

import ast
import importlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fuse_mlir
from fuse_mlir import CompileError, Location
from support import EXAMPLES_DIR, assert_same, run_tool
from support.toolkit import make_toolkit

SOURCE = """func.func @twice(%x: tensor<8xi32>) -> tensor<8xi32> {
  %r = linalg.add ins(%x, %x : tensor<8xi32>, tensor<8xi32>)
      outs(%x : tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32>
}
"""
X = np.arange(8, dtype=np.int32)


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "twice.mlir").write_text(SOURCE)
    return path


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Toolkit:
    """A toolkit whose ptxas counts its runs, and first runs the shell code in $HOOK."""

    def __init__(self, folder):
        make_toolkit(folder, 'echo >> "$0.log"; eval "$HOOK"; exec "$REAL" "$@"')
        self.ptxas, self.log = folder / "bin" / "ptxas", folder / "bin" / "ptxas.log"
        self.log.touch()

    @property
    def runs(self):
        return len(self.log.read_text())


@pytest.fixture
def toolkit(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))
    return Toolkit(tmp_path / "cuda")


def start_python(code, *arguments, **environment):
    command = [sys.executable, "-c", f"import sys, numpy, fuse_mlir\n{code}", *arguments]
    return subprocess.Popen(command, env={**os.environ, "FUSE_DEVICE": "sim", **environment})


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


def test_remarks_and_warnings_come_from_the_cache_too(toolkit, monkeypatch):
    monkeypatch.setenv("HOOK", "echo 'ptxas warning : take care' >&2")
    for _ in range(2):
        with pytest.warns(fuse_mlir.CompileWarning, match="take care"):
            model = fuse_mlir.compile(EXAMPLES_DIR / "two-layouts.mlir")
        assert any(d.severity == "remark" and d.location for d in model.diagnostics)
    assert toolkit.runs == 1


def test_all_that_affects_the_output_is_in_the_key(toolkit, source):
    def count_runs(**options):
        before = toolkit.runs
        fuse_mlir.compile(source, **options)
        return toolkit.runs - before

    assert [count_runs(), count_runs(), count_runs(cache=False)] == [1, 0, 1]
    for name, value in {
        "chip": "sm_86",
        "fast_math": True,
        "allow_tf32": True,
        "line_info": True,
    }.items():
        assert count_runs(**{name: value}) == 1
    source.write_text(SOURCE.replace("add", "mul"))
    assert count_runs() == 1
    toolkit.ptxas.write_text(toolkit.ptxas.read_text() + "# another release\n")
    assert [count_runs(), count_runs()] == [1, 0]


def test_the_compilers_own_files_are_in_the_key():
    from fuse_mlir._compiler import Options

    files = Options(b"sm_80", False, False, False, b"").list_compiler_files()
    names = {os.path.basename(file).split(b".")[0].decode() for file in files}
    assert names >= {"libFuseMLIR", "libMLIR", "libLLVM", "libfuse_runtime", "libdevice", "ptxas"}


@pytest.mark.parametrize("damage", [lambda path: os.truncate(path, 5000), os.remove])
def test_a_damaged_entry_is_made_again(toolkit, cache, damage):
    fuse_mlir.compile(SOURCE)
    damage(*cache.glob("*/model.so"))
    for _ in range(2):
        assert_same(fuse_mlir.compile(SOURCE)(X), 2 * X)
    assert toolkit.runs == 2


def test_a_killed_writer_leaves_a_draft_that_is_swept_later(toolkit, cache, source):
    writer = start_python(
        "fuse_mlir.compile(sys.argv[1])",
        source,
        HOOK="kill -9 $PPID; exit",
        TMPDIR=str(source.parent),
    )
    assert writer.wait() == -signal.SIGKILL
    (draft,) = cache.iterdir()
    assert_same(fuse_mlir.compile(source)(X), 2 * X)
    assert draft.exists()

    (foreign := cache / "notes").mkdir()
    old = list(cache.iterdir())
    for folder in old:
        os.utime(folder, (0, 0))
    fuse_mlir.compile(SOURCE)
    assert [folder for folder in old if folder.exists()] == [foreign]


def test_processes_may_fill_one_entry_at_once(toolkit, cache, source):
    wait_for_all = 'for i in $(seq 600); do [ $(wc -l < "$0.log") = 3 ] || sleep 0.1; done'
    code = 'assert fuse_mlir.compile(sys.argv[1])(numpy.ones(8, "i")).sum() == 16'
    writers = [start_python(code, source, HOOK=wait_for_all) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    fuse_mlir.compile(source)
    assert (toolkit.runs, len(list(cache.iterdir()))) == (3, 1)


def test_an_unusable_cache_is_only_a_warning(cache, source):
    shutil.copy(source, cache)
    with pytest.warns(RuntimeWarning, match="without its cache"):
        assert_same(fuse_mlir.compile(source)(X), 2 * X)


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
