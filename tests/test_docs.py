import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "figures" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)$", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], link


def test_the_reference_run_holds_what_the_pages_lead_to_and_no_more():
    reference = runpy.run_path(ROOT / "docs" / "reference.py")
    files = {path for path in reference["REFERENCE"].rglob("*") if path.is_file() and path.name[0] != "."}
    assert files == reference["wanted"]()
    assert PAGES[1].read_text("utf-8") == reference["page"](), "run `make reference`"


def test_the_manual_is_short():
    generated = ("api.md", "error-rates.md")
    texts = [page.read_text("utf-8") for page in [PAGES[0], *PAGES[2:]] if page.name not in generated]
    assert len(re.findall(r"\S*\w\S*", " ".join(texts))) < 12_500
