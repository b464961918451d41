"""Run the suite under ASan and UBSan, and the runtime's and the simulator's tests under TSan."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from checkout import BUILD
from instrumented import ADDRESS, THREAD, Instrumented


def run_tests(build: Instrumented, *arguments: str) -> bool:
    print(f"==== {build.sanitizer}", flush=True)
    command = [sys.executable, str(Path(__file__).with_name("run_tests.py")), *arguments]
    # On stderr, a report would be lost to a test that expects a failure.
    with tempfile.TemporaryDirectory(prefix="fuse-reports-") as folder:
        env = {**build.environment(f"{folder}/report"), "LD_PRELOAD": build.find_runtime()}
        status = subprocess.run(command, env=env).returncode
        reports = [path.read_text(errors="replace") for path in sorted(Path(folder).iterdir())]
    print(*reports, sep="\n")
    return status == 0 and not reports


def check_addresses() -> bool:
    ADDRESS.build()
    return run_tests(ADDRESS)


def check_threads() -> bool:
    THREAD.build()
    # Some of these tests run what the ordinary compiler makes.
    compiler = THREAD.folder / "bin" / "fuse-compile"
    if not compiler.is_symlink():
        compiler.symlink_to(BUILD / "bin" / "fuse-compile")
    return run_tests(THREAD, "--only=googletest", "--only=pytest", "test/Runtime", "test/Sim")


CHECKS = {"address": check_addresses, "thread": check_threads}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev sanitize", description=__doc__)
    parser.add_argument("only", nargs="?", choices=CHECKS, help="use just this sanitizer")
    only = parser.parse_args().only
    failed = [name for name in ([only] if only else CHECKS) if not CHECKS[name]()]
    print(f"failed: {', '.join(failed)}" if failed else "all clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
