"""A full disk and a read-only folder, as `prepare` arguments of run_tool."""

import contextlib
import ctypes
import resource
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1


def limit_files(size: int) -> Callable[[], None]:
    """A write beyond `size` bytes of a file fails, as on a disk that fills up."""

    def prepare() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return prepare


@contextlib.contextmanager
def read_only(folder: Path) -> Iterator[Callable[[], None]]:
    """Root may write anywhere, so the tool gives up that right."""
    prctl = ctypes.CDLL(None).prctl
    folder.chmod(0o555)
    try:
        yield lambda: prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0)
    finally:
        folder.chmod(0o755)
