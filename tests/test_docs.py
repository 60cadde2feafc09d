"""The docs' examples run, page by page, in an empty folder."""

import dataclasses
import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sqlslice.options import DataOptions, SearchOptions
from sqlslice.readers import ReadOptions

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(?:<!-- (not run|exits with 1) -->\n)?^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL
)
# A text block right after a command is an excerpt of what it prints.
OUTPUT = re.compile(r"^```\n\n```text\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    steps = [
        code
        if language == "python"
        else f"assert __import__('subprocess').call(['bash', '-ec', {code!r}]) == {int(bool(remark))}"
        for remark, language, code in BLOCK.findall(page.read_text())
        if remark != "not run"
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        [sys.executable, "-c", "\n".join(steps)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    printed = " ".join((finished.stdout + finished.stderr).split())
    for excerpt in "…".join(OUTPUT.findall(page.read_text())).split("…"):
        assert " ".join(excerpt.split()) in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                path
            )


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize(
    "module",
    ["sqlslice.searching", "sqlslice.auditing.run", "sqlslice.measuring", "sqlslice.estimator.slicefinder"],
)
def test_docstring_examples_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


def test_the_reference_has_every_option():
    reference = (ROOT / "docs/reference.md").read_text()
    names = [
        option.name
        for kind in (DataOptions, SearchOptions, ReadOptions)
        for option in dataclasses.fields(kind)
    ]
    assert [name for name in names if f"`{name}`" not in reference] == []
