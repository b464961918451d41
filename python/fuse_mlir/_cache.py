"""Compiled models on disk.

An entry is a folder named for its key. It is filled under another name and then renamed, so a
reader sees all of it or nothing, and needs no lock. Two writers may do the same work; the first
to finish wins. A checksum catches what a crash of the machine can leave.
"""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

_CHECKSUM = "checksum"
_DAY = 24 * 3600
# How long each kind of folder may lie unused. Nothing else in the cache is ever removed.
_LIFETIMES = {re.compile(r"draft-\w{8}"): _DAY, re.compile(r"[0-9a-f]{64}"): 30 * _DAY}


def _get_root() -> Path:
    if folder := os.environ.get("FUSE_CACHE_DIR"):
        return Path(folder).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fuse-mlir", "models")


def _hash_folder(folder: Path) -> bytes:
    total = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.name != _CHECKSUM:
            with path.open("rb") as file:
                total.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest().encode()


def _is_sound(entry: Path) -> bool:
    try:
        return (entry / _CHECKSUM).read_bytes() == _hash_folder(entry)
    except OSError:
        return False


def _sweep(root: Path) -> None:
    for folder in root.iterdir():
        for pattern, seconds in _LIFETIMES.items():
            with contextlib.suppress(OSError):
                if (
                    pattern.fullmatch(folder.name)
                    and time.time() - folder.stat().st_mtime > seconds
                ):
                    shutil.rmtree(folder)


def _create_draft(root: Path) -> Path | None:
    try:
        # Whoever can write here can make us load their code.
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        _sweep(root)
        return Path(tempfile.mkdtemp(prefix="draft-", dir=root))
    except OSError as error:
        warnings.warn(f"fuse compiles without its cache: {error}", RuntimeWarning, stacklevel=1)
        return None


@contextlib.contextmanager
def open_entry(key: str | None, fill: Callable[[Path], None]) -> Iterator[Path]:
    """A folder that `fill` has filled, now or earlier. Without a key, a temporary one."""
    entry = _get_root() / key if key else None
    if entry and _is_sound(entry):
        with contextlib.suppress(OSError):
            os.utime(entry)
        yield entry
        return
    cached = _create_draft(entry.parent) if entry else None
    draft = cached or Path(tempfile.mkdtemp(prefix="fuse-"))
    try:
        fill(draft)
        # Used before it is shared, so that no other process can take it away.
        yield draft
        if entry and cached:
            with contextlib.suppress(OSError):
                (draft / _CHECKSUM).write_bytes(_hash_folder(draft))
                if entry.exists() and not _is_sound(entry):
                    shutil.rmtree(entry)
                draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
