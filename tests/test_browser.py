"""A small build of the three papers with no public data in reach, as a reader meets it in Chromium."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from conftest import SMALL
from playwright.sync_api import sync_playwright

from inasmuch._run import companion

ROOT = Path(__file__).parents[1]
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 760}
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="install Chromium")


def build(folder):
    settings = [f"BUILD={folder}", f"VENV={sys.prefix}", f"MODELS={SMALL}", "MASK_MODEL=google-t5/t5-small", "LIMIT=4"]
    environment = os.environ | {"INASMUCH_MIRROR": str(folder / "empty"), "MAKEFLAGS": ""}
    command = ["make", "-s", "-o", f"{sys.prefix}/.installed", "figures", *settings]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1], folder / "limit-4" / "index.html"


def test_a_reader_finds_everything(tmp_path):
    last_line, index = build(tmp_path)
    assert "model-written items stand in" in last_line and last_line.endswith(f"Open {index}")
    assert all(name in last_line for name in ("otherwise_acceptability", "anaphora", "connectives"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport=WIDE)
        the_first_screen_answers(page, index)
        table_5_is_reached(page, index)
        no_link_is_dead(page, index)
        page.set_viewport_size(PHONE)
        it_fits_a_phone(page, index)


def the_first_screen_answers(page, index):
    page.goto(index.as_uri())
    cards = page.locator(".papers > div").all()
    assert len(cards) == 3
    for card in cards:
        assert all(part in card.inner_text() for part in ("It asks:", "It finds:", "We find:", "Reference run:"))
        assert card.bounding_box()["y"] + card.bounding_box()["height"] < WIDE["height"]
    text = page.inner_text("body")
    assert "model-written items stand in" in text and "Not in this build" not in text
    assert "with SmolLM2-1.7B" in page.locator(".entry", has_text="(§4.2, Table 8)").inner_text()
    assert all(f"{part['number']}. " in text for paper in companion.papers() for part in paper["parts"])


def table_5_is_reached(page, index):
    page.locator(".entry", has_text="Table 5. ").get_by_role("link", name="Accuracy", exact=True).click()
    table = page.locator(":target")
    assert "Table 5." in table.inner_text() and "best constant answer" in table.inner_text()
    csv, latex = (target(table.get_by_role("link", name=name).evaluate("a => a.href")) for name in ("CSV", "LaTeX"))
    assert csv.read_text().startswith("rule,k,accuracy")
    assert "Top-k accuracy" in latex.read_text() and "Table 5" not in latex.read_text()
    figure = page.locator('[id="accuracy.png"]').get_by_role("link", name="PDF")
    assert target(figure.evaluate("a => a.href")).read_bytes().startswith(b"%PDF")
    page.get_by_role("link", name="The answer").click()
    assert "The best marker is right for" in page.locator(":target ~ .result").first.inner_text()
    assert "Wilson, Edwin B" in page.inner_text('[id="methods.md"]')
    page.get_by_role("link", name="All results").first.click()
    assert page.url == index.as_uri()


def target(url):
    return Path(unquote(urlsplit(url).path))


def no_link_is_dead(page, index):
    links, anchors = set(), {}
    for path in [index, *index.parent.rglob("report.html")]:
        page.goto(path.as_uri())
        links |= set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))
        anchors[path] = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
        assert page.eval_on_selector_all("img", "all => all.every(image => image.naturalWidth > 0)")
        text = page.inner_text("body")
        assert [name for name in ("p_adjusted", "with_feature", "good_first") if name in text] == [], path
        assert text.count("Scored as typed") <= 1 and text.count("A corrected p allows") <= 1
    assert len(anchors) == 8 and {target(link) for link in links} >= set(anchors)
    for link in (link for link in links if link.startswith("file:")):
        anchor = urlsplit(link).fragment
        assert target(link).is_file() and (not anchor or {anchor, unquote(anchor)} & set(anchors[target(link)])), link


def it_fits_a_phone(page, index):
    (report,) = index.parent.glob("otherwise_acceptability/*/*/report.html")
    for path in (index, report):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    table = page.locator('[id="table5_accuracy.csv"] figure')
    assert table.evaluate("figure => (figure.scrollLeft = 200, figure.scrollLeft)") == 200
    label = table.locator("td").first
    assert label.bounding_box()["x"] >= 0 and not table.locator("td").nth(1).is_visible()
    assert label.evaluate("td => td.innerText + getComputedStyle(td, '::after').content") == 'strict"1"'
    picture = page.locator('[id="accuracy.png"] img')
    assert picture.bounding_box()["width"] < PHONE["width"]
    picture.click()
    assert picture.bounding_box()["width"] > 2 * PHONE["width"]
