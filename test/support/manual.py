"""The pages of the manual, and the code blocks on them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from .tools import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"


def find_blocks(*languages: str) -> list[Block]:
    return [
        Block(page, match.string.count("\n", 0, match.start()) + 1, match[1], text)
        for page in PAGES
        for match in re.finditer(r"^ *```(.*)\n((?:.*\n)*?) *```$", page.read_text(), re.M)
        if match[1] in languages and (text := textwrap.dedent(match[2]))
    ]


def split_transcript(text: str) -> list[tuple[str, str]]:
    """Each command after a `$`, and what it is shown to print."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M)


def is_shown(printed: str, shown: str) -> bool:
    """Whether `shown` is `printed`, but for what `...` stands for."""
    first, *rest = re.split(r"\.\.\.\n?", shown)
    if not rest:
        return printed == shown
    if not printed.startswith(first):
        return False
    position = len(first)
    for piece in rest[:-1]:
        if (position := printed.find(piece, position)) < 0:
            return False
        position += len(piece)
    return printed[position:].endswith(rest[-1])
