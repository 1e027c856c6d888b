"""The manual: its examples run, its links lead somewhere, and its lists are complete."""

import re

import pytest
from support import ROOT

import hazardry as hz
from hazardry import limits

BASES = (ROOT, ROOT / "src/hazardry", ROOT / "tests")
PAGES = {str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [name for name, text in TEXTS.items() if EXAMPLE.search(text)])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace, text = {"__name__": "example"}, TEXTS[page]
    for example in EXAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, example.start(1))  # so that a traceback gives the page's line
        exec(compile(padding + example[1], str(PAGES[page]), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES)
def test_links_and_source_paths_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", EXAMPLE.sub("", TEXTS[page]))
    assert [link for link in links if not (PAGES[page].parent / link).exists()] == []
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", TEXTS[page])
    assert [path for path in paths if not any((base / path).exists() for base in BASES)] == []


@pytest.mark.parametrize("page", PAGES)
def test_anchors_lead_to_headings(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", EXAMPLE.sub("", path.read_text(encoding="utf-8")), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", EXAMPLE.sub("", TEXTS[page]))
    folder, own = PAGES[page].parent, PAGES[page].name
    assert [link for link in links if link[1] not in anchors(folder / (link[0] or own))] == []


def test_the_api_page_has_every_public_name():
    names = [*hz.__all__, *hz.datasets.__all__, *hz.plots.__all__]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", TEXTS["docs/api.md"])] == []


def test_the_limits_page_states_the_limits():
    stated = re.findall(r"^\| `([A-Z_]+)` \| ([\d,]+) \|", TEXTS["docs/limits.md"], re.MULTILINE)
    actual = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert {name: int(value.replace(",", "")) for name, value in stated} == actual
