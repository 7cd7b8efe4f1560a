"""The manual's examples run, and its reference is complete."""

import doctest
import re
from pathlib import Path

import pytest

import shapewise as sw

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "reference.md"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def pycon_blocks(text):
    """The page with all else blanked, so that doctest reports the page's own line numbers."""
    lines, inside = [], False
    for line in text.splitlines():
        is_fence = line.lstrip().startswith("```")
        if is_fence:
            inside = line.strip() == "```pycon"
        assert inside or not line.lstrip().startswith(">>>"), f"not in a pycon block: {line}"
        lines.append(line if inside and not is_fence else "")
    return "\n".join(lines)


@each_page
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = pycon_blocks(page.read_text(encoding="utf-8"))
    examples = doctest.DocTestParser().get_doctest(source, {}, page.name, str(page), 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(examples, out=report.append).failed == 0, "".join(report)


@each_page
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^):#]+)[#)]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_reference_has_every_public_name():
    documented = set(re.findall(r"\bsw\.(\w+)", REFERENCE.read_text(encoding="utf-8")))
    assert {*sw.__all__, "bool"} - documented == set()


@pytest.mark.parametrize("name", ["Shape", "Layout", "Tensor"])
def test_reference_has_every_public_member(name):
    section = REFERENCE.read_text(encoding="utf-8").split(f"\n## {name}\n")[1].split("\n## ")[0]
    members = {member for member in dir(getattr(sw, name)) if not member.startswith("_")}
    assert members - set(dir(tuple)) - set(re.findall(r"[`.](\w+)", section)) == set()
