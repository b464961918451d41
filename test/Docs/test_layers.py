"""Includes point one way, as the table in docs/architecture.md says."""

import re

import pytest

from support.tools import CHECKOUT

LIB = CHECKOUT / "lib"
HEADERS = CHECKOUT / "include" / "fuse-mlir"
LISTED = re.findall(r"`lib/(\w+)`", (CHECKOUT / "docs" / "architecture.md").read_text())
STANDALONE = ["Runtime", "Sim"]
LAYERS = [folder for folder in LISTED if folder not in STANDALONE]
ABI = HEADERS / "Runtime" / "Abi.h"
INCLUDE = re.compile(r'^\s*#?\s*include\s*["<](.+?)[">]', re.M)


def list_includes(folder):
    """Each source file of a library, with each name that it includes."""
    files = [file for top in (LIB, HEADERS) for file in sorted((top / folder).rglob("*.*"))]
    sources = [file for file in files if file.suffix in (".cpp", ".h", ".td", ".def", ".inc")]
    assert sources
    return [(file, name) for file in sources for name in INCLUDE.findall(file.read_text())]


def may_include(folder, file, name):
    if name.startswith("fuse-mlir-c/"):
        return folder == "CAPI"
    if name.startswith(("mlir/", "mlir-c/")):
        return folder not in ("Layout", *STANDALONE)
    if name.startswith(("llvm/", "llvm-c/")):
        return folder not in STANDALONE
    if not name.startswith("fuse-mlir/"):
        # A header in lib is private to its library.
        return ".." not in name or (file.parent / name).resolve().is_relative_to(LIB / folder)
    if folder in STANDALONE:
        return name.split("/")[1] == folder
    return HEADERS.parent / name == ABI or name.split("/")[1] in LAYERS[: LAYERS.index(folder) + 1]


def test_the_table_has_every_library_in_the_order_of_the_build():
    assert sorted(LISTED) == sorted(path.name for path in LIB.iterdir() if path.is_dir())
    built = re.findall(r"add_subdirectory\((\w+)\)", (LIB / "CMakeLists.txt").read_text())
    assert built == STANDALONE + LAYERS


@pytest.mark.parametrize("folder", LISTED)
def test_a_library_includes_only_those_above_it(folder):
    wrong = [
        f"{file.relative_to(CHECKOUT)} includes {name}"
        for file, name in list_includes(folder)
        if not may_include(folder, file, name)
    ]
    assert wrong == []
