"""The manual's Python examples run, and its links lead somewhere."""

import inspect
import re
import shutil
from pathlib import Path

import pytest

import bayesic

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/README.md"]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page)), str(page), "exec"), {})


def test_the_readme_example_prints_what_it_says(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    example = blocks(ROOT / "README.md")[0]
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", example)


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    methods = [name for name in vars(bayesic.NaiveBayes) if not name.startswith(("_", "set_"))]
    names = [*bayesic.__all__, *inspect.signature(bayesic.NaiveBayes).parameters, *methods]
    assert [name for name in names if f"`{name}" not in reference] == []
