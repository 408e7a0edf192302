"""The manual's links lead somewhere, and it names every flag."""

import re

from support import ROOT

from repro_kit.core.spec import SETTINGS, flag

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def test_every_link_leads_to_a_file_and_its_heading():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


def test_every_flag_is_named():
    commands = "".join(file.read_text() for file in (ROOT / "repro_kit" / "cli").glob("*.py"))
    own = re.findall(r'add_argument\(\s*"(--[\w-]+)"', commands)
    flags = {*own, *(flag(name) for name in SETTINGS if name != "args")}
    named = re.findall(r"--[\w-]+", "".join(page.read_text() for page in PAGES))
    assert own and flags - set(named) == set()
