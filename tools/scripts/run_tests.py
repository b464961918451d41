"""Run the GoogleTest programs, lit and pytest, and count their tests together."""

import argparse
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from checkout import BUILD, CORES, ROOT


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)

    def add(self, runner: str, status: int, report: Path) -> None:
        """Counts a JUnit report. A runner that dies, or runs nothing, is one failure."""
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except (OSError, ElementTree.ParseError):
            cases = []
        failed_before = len(self.failed)
        for case in cases:
            if case.find("failure") is not None or case.find("error") is not None:
                self.failed.append(f"{runner}: {case.get('classname')} {case.get('name')}")
            elif case.find("skipped") is None and case.get("status") != "notrun":
                self.passed += 1
        if (status != 0 or not cases) and len(self.failed) == failed_before:
            self.failed.append(f"{runner}: exit status {status} after {len(cases)} tests")


def run_googletest(tally: Tally, folder: Path) -> None:
    def run(program: Path) -> subprocess.CompletedProcess[bytes]:
        command = [
            str(program),
            "--gtest_brief=1",
            f"--gtest_output=xml:{folder / program.name}.xml",
        ]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    programs = sorted((BUILD / "unittests").iterdir())
    with ThreadPoolExecutor(CORES) as pool:
        for program, done in zip(programs, pool.map(run, programs), strict=True):
            print(f"{program.name}: {'failed' if done.returncode else 'passed'}", flush=True)
            if done.returncode:
                print(done.stdout.decode(errors="replace"), flush=True)
            tally.add(program.name, done.returncode, folder / f"{program.name}.xml")


def run_lit(tally: Tally, folder: Path) -> None:
    report = folder / "lit.xml"
    command = ["lit-22", "-sv", f"-j{CORES}", f"--xunit-xml-output={report}", f"{BUILD}/test"]
    tally.add("lit", subprocess.run(command).returncode, report)


def run_pytest(tally: Tally, folder: Path, paths: list[str]) -> None:
    report = folder / "pytest.xml"
    command = [sys.executable, "-m", "pytest", "-q", f"-n{CORES}", f"--junit-xml={report}"]
    tally.add("pytest", subprocess.run(command + paths, cwd=ROOT).returncode, report)


RUNNERS = ("googletest", "lit", "pytest")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev test", description=__doc__)
    parser.add_argument("--only", choices=RUNNERS, action="append", help="use just this runner")
    parser.add_argument("paths", nargs="*", help="what pytest runs (default: all)")
    options = parser.parse_args()
    runners: list[Callable[[Tally, Path], None]] = [run_googletest, run_lit]
    runners.append(functools.partial(run_pytest, paths=options.paths))

    tally = Tally()
    with tempfile.TemporaryDirectory(prefix="fuse-test-") as folder:
        for name, run in zip(RUNNERS, runners, strict=True):
            if name in (options.only or RUNNERS):
                print(f"== {name}", flush=True)
                run(tally, Path(folder))
    for failure in tally.failed:
        print(f"FAILED {failure}")
    print(f"{tally.passed} passed, {len(tally.failed)} failed")
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
