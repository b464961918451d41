"""Write docs/reference from the definitions of the ops, attributes and passes."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from checkout import ROOT, cmake_variable

FOLDER = ROOT / "docs" / "reference"
DEFINITIONS = ROOT / "include" / "fuse-mlir"
NOTICE = "<!-- `tools/dev docs` writes this page from the .td files in include/fuse-mlir. -->\n\n"


def run_tblgen(files: list[Path], *flags: str) -> str:
    llvm = Path(cmake_variable("MLIR_DIR")).resolve().parents[2]
    folders = [f"-I{ROOT / 'include'}", f"-I{llvm / 'include'}"]
    source = "".join(f'include "{file.relative_to(ROOT / "include")}"\n' for file in files)
    command = [str(llvm / "bin" / "mlir-tblgen"), *folders, *flags]
    text = subprocess.check_output(command, input=source, text=True)
    text = re.sub(r"<!--.*?-->|\[TOC\]| +$", "", text, flags=re.M)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def describe_dialect() -> str:
    roots = ("KernelOps", "BlockOps", "TileOps", "FuseAttrs")
    files = [DEFINITIONS / "Dialect" / f"{name}.td" for name in roots]
    text = run_tblgen(files, "-gen-dialect-doc", "-dialect=fuse")
    # The list would have upstream's enums too. Ours are described where they are used.
    return text.partition("\n## Enums\n")[0]


def describe_passes() -> str:
    introduction = (
        "# Passes\n\n[Architecture](../architecture.md) gives their order, and "
        "`--fuse-to-cubin` runs them all.\n\n"
    )
    return introduction + run_tblgen(sorted(DEFINITIONS.rglob("Passes.td")), "-gen-pass-doc")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev docs", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say if a page is out of date")
    only_checks = parser.parse_args().check
    for name, text in {"dialect.md": describe_dialect(), "passes.md": describe_passes()}.items():
        page = FOLDER / name
        if not only_checks:
            page.write_text(NOTICE + text)
        elif page.read_text() != NOTICE + text:
            print(f"docs/reference/{name} is out of date: run tools/dev docs", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
