import re

from foveola.cli.demo import demo
from tests.manual import PAGES, blocks


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES.values():
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, anchor)


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo()
    names = {}
    for block in blocks("python.md", "python"):
        exec(block, names)
    assert names["rows"].shape == (9, 49, 512)
    assert names["ilm"].shape == (512,)
    assert (tmp_path / "results" / names["analysis"].eyes[0].report).exists()
