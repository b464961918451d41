"""The disk cache of fuse_mlir.compile."""

import os
import shutil
import signal

import pytest

import fuse_mlir
from Python.twice import SOURCE, X, start_python
from support import EXAMPLES_DIR, assert_same
from support.toolkit import make_toolkit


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
