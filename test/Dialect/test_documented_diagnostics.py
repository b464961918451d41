"""Each example in docs/diagnostics.md fails as the page says, and compiles once repaired."""

import re
from dataclasses import dataclass

import pytest

from support import EXAMPLES_DIR, ToolError, run_tool

PAGE = (EXAMPLES_DIR.parent / "diagnostics.md").read_text()


@dataclass(frozen=True)
class Entry:
    heading: str
    messages: str
    diff: str

    def without(self, mark):
        return "".join(line[1:] for line in self.diff.splitlines(True) if line[0] != mark)


def read_entry(section):
    """Fails on a section that lacks a part, so that none goes untested."""
    blocks = (re.search(rf"```{kind}\n(.*?)```", section, re.S)[1] for kind in ("text", "diff"))
    return Entry(re.match(r"`(.*)`\n", section)[1], *blocks)


ENTRIES = [read_entry(section) for section in PAGE.split("\n### ")[1:]]
each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.heading)


def unwrap(text):
    return re.sub(r"\n +", " ", text).splitlines()


def refusal(path):
    with pytest.raises(ToolError) as error:
        run_tool("fuse-opt", path, "--mlir-print-op-on-diagnostic=false")
    return str(error.value)


def write_launch(name, signature):
    """A function that launches the kernel on its own arguments."""
    if signature.startswith("("):
        types = re.findall(r": ([^,)]+)", signature)
        buffers = [type_ for type_ in types if type_.startswith("memref")]
        groups = {"outs": buffers, "scalars": types[len(buffers) :]}
        clauses = ["grid(%one)"]
    else:
        lists = dict(re.findall(r"(\w+)\((.*?)\)", signature))
        groups = {"ins": lists["inputs"].split(", "), "outs": lists["outputs"].split(", ")}
        clauses = []
    arguments = []
    for keyword, types in groups.items():
        values = [f"%{keyword}{index}" for index in range(len(types))]
        arguments += [f"{value}: {type_}" for value, type_ in zip(values, types, strict=True)]
        clauses.append(f"{keyword}({', '.join(values)} : {', '.join(types)})")
    return f"""
    func.func @launch_{name}({", ".join(arguments)}) {{
      %one = arith.constant 1 : index
      fuse.launch @{name} {" ".join(clauses)}
      return
    }}"""


@each_entry
def test_example_gives_the_messages(entry, tmp_path):
    source = tmp_path / "example.mlir"
    source.write_text(entry.without("+"))
    printed = re.findall(r"^(?:\S+example.mlir:\d+:\d+): (.*)", refusal(source), re.M)
    assert printed == unwrap(entry.messages)
    wording = ".+".join(map(re.escape, re.split(r"<\w+>", entry.heading)))
    assert re.match(f"error: .*{wording}", printed[0])


@each_entry
def test_repaired_example_compiles(entry, compile_mlir):
    source = entry.without("-")
    kernels = re.findall(r"kernel @(\w+)([^{]*)", source)
    program = compile_mlir(source + "".join(write_launch(*kernel) for kernel in kernels))
    assert program.temps("*.cubin")
    for name, _ in kernels:
        assert f".entry {name}" in program.ptx


def test_newer_bytecode_is_refused(tmp_path):
    path = tmp_path / "kernel.mlirbc"
    run_tool("fuse-opt", "--emit-bytecode", "-o", path, stdin="fuse.kernel @empty {}")
    # The version is a section of its own: its kind (7), then its length and number as varints.
    current, newer = b"\x07\x03\x07", b"\x07\x03\x09"
    bytecode = path.read_bytes()
    assert bytecode.count(current) == 1
    path.write_bytes(bytecode.replace(current, newer))
    (message,) = (line for line in unwrap(PAGE) if line.startswith("error: this bytecode"))
    assert message in refusal(path)
