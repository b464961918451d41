"""Run a program that must end by a deadline."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence

from .manifest import ROOT

_TAIL = 2000


def run_until(deadline: float, command: Sequence[str]) -> tuple[int, str]:
    """Returns its status and the end of what it printed, or raises TimeoutExpired."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        # In a group of its own, because compute-sanitizer and torch.compile have children.
        child = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log, start_new_session=True)
        try:
            child.wait(max(deadline - time.monotonic(), 0))
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        log.seek(0)
        return child.returncode, log.read()[-_TAIL:].strip()
