"""The manual's links, the names that its recipes give, and its generated pages are current."""

import re
import sys

import pytest

from support import run_tool
from support.manual import PAGES
from support.tools import CHECKOUT


def read_prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", read_prose(page))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in find_anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    links = [f"({page.relative_to(CHECKOUT)})" for page in pages]
    assert [link for link in links if link not in readme.read_text()] == []


def test_the_recipes_name_what_is_in_the_tree():
    files = [p for top in ("include", "lib", "test") for p in (CHECKOUT / top).rglob("*.*")]
    code = "".join(path.read_text() for path in files if path.suffix in (".cpp", ".h", ".td"))
    code += " ".join(map(str, files))
    names = re.findall(r"`([^`]+)`", (CHECKOUT / "docs" / "extending.md").read_text())
    assert [name for name in names if name not in code and "tools/dev" not in name] == []


def test_the_reference_is_current():
    run_tool(sys.executable, CHECKOUT / "tools" / "scripts" / "reference.py", "--check")
