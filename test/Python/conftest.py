"""Provides the package of the build folder, on the simulator and with a cache of its own."""

import gc
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from Python.twice import SOURCE
from support import BUILD_DIR, direct
from support.tools import cuda_home

sys.path.insert(0, str(BUILD_DIR / "python"))


@pytest.fixture(scope="module", autouse=True)
def environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FUSE_SIM_CHECK", "1")
        patch.setenv("CUDA_HOME", str(cuda_home()))
        patch.setenv("PYTHONPATH", str(BUILD_DIR / "python"))
        context = direct.create("cuCtxCreate_v2", 0, 0)
        yield
        gc.collect()
        direct.cuda("cuCtxDestroy_v2", context)


@pytest.fixture
def source(tmp_path: Path) -> Path:
    (path := tmp_path / "twice.mlir").write_text(SOURCE)
    return path


@pytest.fixture
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("FUSE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
