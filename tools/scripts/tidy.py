"""Run clang-tidy, skipping the files that passed with the same content before.

A pass is recorded under a hash of all that could change the verdict: the tool, its configuration,
the command line, and every file that the source includes. The checkout's own path is left out.
"""

import functools
import hashlib
import json
import shlex
import subprocess
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from checkout import BUILD, CACHE, CORES, ROOT

CLANG_TIDY = "clang-tidy-22"
PASSES = CACHE / "clang-tidy"
SCOPE_PLUGIN = BUILD / "lib" / "libFuseTidyScope.so"
SCOPE_SOURCE = ROOT / "tools" / "tidy-scope" / "TidyScope.cpp"


@dataclass(frozen=True)
class Unit:
    """A source file, and how the build compiles it."""

    file: Path
    folder: Path
    arguments: list[str]


def _read_units() -> dict[Path, Unit]:
    units = (
        Unit(Path(entry["file"]).resolve(), Path(entry["directory"]), shlex.split(entry["command"]))
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
    )
    return {unit.file: unit for unit in units if not unit.file.is_relative_to(BUILD)}


def _portable(text: str) -> str:
    return text.replace(str(BUILD), "<build>").replace(str(ROOT), "<root>")


@functools.cache
def _hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def _describe_tool() -> str:
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
    return " ".join(line for line in version.splitlines() if "version" in line)


def _list_includes(unit: Unit) -> list[Path] | None:
    """Every file that the compiler reads, or None if it cannot tell."""
    output = unit.arguments.index("-o")
    arguments = [*unit.arguments[:output], *unit.arguments[output + 2 :], "-M", "-MT", "unit"]
    done = subprocess.run(arguments, cwd=unit.folder, capture_output=True, text=True)
    if done.returncode:
        return None
    words = shlex.split(done.stdout.replace("\\\n", " "))
    # A precompiled header holds the checkout's path; the headers in it are listed too.
    return [unit.folder / word for word in words[1:] if not word.endswith(".pch")]


def _find_record(unit: Unit) -> Path | None:
    """The file whose existence says that this very unit has passed."""
    includes = _list_includes(unit)
    if includes is None:
        return None
    configurations = [folder / ".clang-tidy" for folder in unit.file.parents]
    files = [*includes, SCOPE_SOURCE, *(path for path in configurations if path.exists())]
    parts = [_describe_tool(), *unit.arguments, *(f"{path} {_hash_file(path)}" for path in files)]
    return PASSES / hashlib.sha256(_portable("\n".join(parts)).encode()).hexdigest()


def _run_tidy(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [CLANG_TIDY, "--quiet", f"--load={SCOPE_PLUGIN}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def _sees_planted_fault() -> bool:
    """A plugin that hid too much would make every file pass."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as source:
        source.write("namespace mlir { int *pointer = 0; }\n")
        source.flush()
        done = _run_tidy(f"--config-file={ROOT / '.clang-tidy'}", source.name, "--")
    return done.returncode != 0 and "modernize-use-nullptr" in done.stdout


def _check(unit: Unit) -> tuple[str, str]:
    """Returns the verdict, and the findings if it is "failed"."""
    record = _find_record(unit)
    if record and record.exists():
        return "cached", ""
    done = _run_tidy(f"-p={BUILD}", unit.file)
    if done.returncode:
        return "failed", done.stdout + done.stderr
    if record:
        PASSES.mkdir(parents=True, exist_ok=True)
        record.touch()
    return "passed", ""


def check(sources: Collection[Path]) -> bool:
    """Checks these source files and the project's headers that they include."""
    # clang-tidy goes on without a plugin that it cannot load, only much more slowly.
    if not SCOPE_PLUGIN.exists():
        print(f"error: {SCOPE_PLUGIN} is missing; build the target FuseTidyScope")
        return False
    if not _sees_planted_fault():
        print(f"error: {CLANG_TIDY} with {SCOPE_PLUGIN.name} overlooks a planted fault")
        return False

    known = _read_units()
    verdicts = []
    for source in sources:
        if source not in known:
            print(f"{source.relative_to(ROOT)}: error: the build does not compile this file")
            verdicts.append("failed")

    units = [known[source] for source in sources if source in known]
    with ThreadPoolExecutor(CORES) as pool:
        for unit, (verdict, findings) in zip(units, pool.map(_check, units), strict=True):
            if verdict != "cached":
                print(f"{findings}{unit.file.relative_to(ROOT)}: {verdict}", flush=True)
            verdicts.append(verdict)
    failed, cached = verdicts.count("failed"), verdicts.count("cached")
    print(f"{len(verdicts)} files, {cached} unchanged since they passed, {failed} with findings")
    return not failed
