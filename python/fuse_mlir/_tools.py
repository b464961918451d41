"""The commands that pip installs, which start the package's programs."""

import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import NoReturn

from ._toolkit import find_wheel_toolkit


def _run(name: str) -> NoReturn:
    if toolkit := find_wheel_toolkit():
        os.environ["CUDA_HOME"] = str(toolkit)
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / name
    os.execv(program, [str(program), *sys.argv[1:]])


fuse_compile = partial(_run, "fuse-compile")
fuse_layout = partial(_run, "fuse-layout")
fuse_lsp_server = partial(_run, "fuse-lsp-server")
fuse_opt = partial(_run, "fuse-opt")
fuse_run = partial(_run, "fuse-run")
