"""Indexes and reports, as a reader meets them in Chromium."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from conftest import SMALL
from playwright.sync_api import expect, sync_playwright
from test_explain import study

from inasmuch import _cli
from inasmuch._run import paper_index
from inasmuch.results import Results

ROOT = Path(__file__).parents[1]
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 760}
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="install Chromium")


@pytest.fixture
def page():
    """A page on which no script may fail, and nothing may be fetched."""
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport=WIDE)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """The index of a sweep with one marker study, and that run's folder."""
    folder = tmp_path_factory.mktemp("sweep")
    parameters = f'[parameters]\nstudy = "instead"\nmodel = "{SMALL}"\nlimit = 6\n'
    (folder / "runs.toml").write_text(f'notebook = "marker_study"\n{parameters}')
    assert _cli.main(["sweep", str(folder / "runs.toml"), "--out", str(folder / "out")]) == 0
    (report,) = (folder / "out").rglob("report.html")
    return folder / "out" / "index.html", report.parent


@pytest.mark.parametrize("screen", [WIDE, PHONE], ids=["wide", "phone"])
def test_from_the_index_to_a_missed_passage_and_its_scores(swept, page, screen):
    index, run = swept
    misses = pd.read_csv(run / "predictions.csv").query("hit == 0").sort_values("margin", ascending=False)
    worst = misses.iloc[0]
    scores = pd.read_csv(run / "marker_scores.csv").query("id == @worst.id")["score"]

    page.set_viewport_size(screen)
    page.goto(index.as_uri())
    page.get_by_role("link", name="Hits and misses").click()
    page.wait_for_url("**/report.html#examples.json")
    expect(page.get_by_role("heading", name="The clearest hits")).to_be_in_viewport()
    page.get_by_label("Result").select_option("miss")
    page.get_by_label("Order").select_option(label="largest margin first")
    expect(page.get_by_role("status")).to_have_text(f"{len(misses)} of 6 items match.")
    item = page.locator(".rows details").first
    item.locator("summary").click()

    expect(item.get_by_text(worst["text"]).last).to_be_visible()
    assert f"label {worst['label']} · predicted {worst['predicted']}" in item.locator("summary").inner_text()
    shown = item.locator(".options > div > :last-child").all_inner_texts()
    assert list(map(float, shown)) == pytest.approx(sorted(scores), abs=0.0051)
    lead = float(re.search(r"lead of (\d+\.\d+)", item.locator(".key").inner_text())[1])
    parts = re.findall(r"[+−]\d+\.\d\d", item.locator(".tokens").inner_text())
    assert parts and sum(float(part.replace("−", "-")) for part in parts) == pytest.approx(lead, abs=0.05)
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    every_column_can_be_reached(page)


def test_a_long_list_is_filtered_and_its_text_stays_text(tmp_path, page):
    text = "</script><!-- <img src=x onerror=fail()> $x$ {}"
    results = Results("study", tmp_path)
    results.examples(*study(5000, text), "<b>Mine</b>")
    results.finish()
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    page.goto((tmp_path / "report.html").as_uri())
    status, rows = page.get_by_role("status"), page.locator(".rows details")
    expect(status).to_have_text("5000 of 5000 items match. The first 20 are shown.")
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(80)
    page.get_by_label("Predicted").select_option("result")
    page.get_by_label("Label").select_option("result")
    page.get_by_label("Order").select_option(label="largest margin first")
    expect(status).to_contain_text("2500 of 5000")
    rows.first.locator("summary").click()
    expect(rows.first.locator(".tokens")).to_contain_text(text.format(4999))
    expect(rows.first.locator(".key")).to_contain_text("lead of 4999.00")
    page.get_by_label("Text").fill("$X$ 1235")
    expect(rows).to_have_count(1)
    assert page.locator("img").count() == 0 and "<b>Mine</b>" in page.inner_text(".examples")


def test_long_cells_can_be_reached_on_a_phone(tmp_path, page):
    words = "a cell of many words " * 4
    table = pd.DataFrame({"system": [words], "accuracy": 0.5, "text": words, "name": "x" * 60, "more": words})
    results = Results("study", tmp_path)
    results.table("long", table, "Long cells.")
    results.headline("Is it?", "Yes.", table.assign(published=words), "accuracy")
    results.finish()
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "report.html").as_uri())
    every_column_can_be_reached(page)


def every_column_can_be_reached(page):
    """Each cell fits beside the first column, which stays in view, in a frame that scrolls."""
    hidden = """tables => tables.flatMap(table => {
        const frame = table.closest("figure"), [first, ...others] = table.rows[0].cells;
        const room = getComputedStyle(frame).overflowX == "auto" ? frame.clientWidth - first.offsetWidth : 0;
        return others.filter(cell => cell.offsetWidth > room + 1).map(cell => cell.innerText);
    })"""
    assert page.locator("figure table").count() and page.locator("figure table").evaluate_all(hidden) == []


def build(folder):
    settings = [f"BUILD={folder}", f"VENV={sys.prefix}", f"MODELS={SMALL}", "MASK_MODEL=google-t5/t5-small", "LIMIT=4"]
    environment = os.environ | {"INASMUCH_MIRROR": str(folder / "empty"), "MAKEFLAGS": ""}
    command = ["make", "-s", "-o", f"{sys.prefix}/.installed", "figures", *settings]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1], folder / "limit-4" / "index.html"


def test_a_reader_finds_everything(tmp_path, page):
    """In a small build of the three papers, with no public data in reach."""
    last_line, index = build(tmp_path)
    assert "model-written items stand in" in last_line and last_line.endswith(f"Open {index}")
    assert all(name in last_line for name in ("otherwise_acceptability", "anaphora", "connectives"))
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
        assert re.search("(?s)It asks:.*It finds:.*Reference run:.*On this sample:", card.inner_text())
        assert card.bounding_box()["y"] + card.bounding_box()["height"] < WIDE["height"]
    text = page.inner_text("body")
    assert "model-written items stand in" in text and "Not in this build" not in text
    assert "with SmolLM2-1.7B" in page.locator(".entry", has_text="(§4.2, Table 8)").inner_text()
    assert all(f"{part['number']}. " in text for paper in paper_index.papers() for part in paper["parts"])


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
    assert "lenient top-1 accuracy is" in page.locator(":target ~ .result").first.inner_text()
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
    every_column_can_be_reached(page)
    table = page.locator('[id="table5_accuracy.csv"] figure')
    assert table.evaluate("figure => (figure.scrollLeft = 200, figure.scrollLeft)") == 200
    label = table.locator("td").first
    assert label.bounding_box()["x"] >= 0 and not table.locator("td").nth(1).is_visible()
    assert label.evaluate("td => td.innerText + getComputedStyle(td, '::after').content") == 'strict"1"'
    picture = page.locator('[id="accuracy.png"] img')
    assert picture.bounding_box()["width"] < PHONE["width"]
    picture.click()
    assert picture.bounding_box()["width"] > 2 * PHONE["width"]
