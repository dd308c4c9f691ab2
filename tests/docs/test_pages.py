import re
from pathlib import Path

import pytest

from camdot.common.settings import StudySettings, option_help

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
STUDIES = (ROOT / "docs" / "studies.md").read_text()


@pytest.mark.parametrize("name", StudySettings.model_fields)
def test_a_study_option_is_documented_as_it_is_declared(name):
    flag = f"--{name.replace('_', '-')} {StudySettings.model_fields[name].title}"
    assert f"| `{flag}` | {option_help(name)} |" in STUDIES


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", STUDIES, re.DOTALL):
        exec(example, names)
    assert names["result"].accuracy > 0.8
    assert names["classifier"].score(*names["sites"]["faded"]) > 0.85


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / file if file else page
        assert linked.is_file(), file
        text = linked.read_text() if anchor else ""
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}
        assert anchor in {"", *anchors}, f"{file}#{anchor}"
