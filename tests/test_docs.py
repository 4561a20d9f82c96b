"""Runs every Python block of the README and the manual, a page at a time."""

import re
import shutil
import sys
import types
from pathlib import Path

import pytest

import teaching_agents as ta
import teaching_gym as tg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_snippets_run(page, tmp_path, monkeypatch):
    if page.stem == "rl":
        pytest.importorskip("stable_baselines3")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("snippets")
    monkeypatch.setitem(sys.modules, "snippets", module)
    for number, block in enumerate(blocks(page), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize(("prefix", "package"), [("tg", tg), ("ta", ta)])
def test_the_reference_lists_every_public_name(prefix, package):
    listed = set(re.findall(rf"`{prefix}\.(\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    assert listed == set(package.__all__)
