import csv
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from clinics import clinic
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn import metrics
from study.blobs import blobs
from study.recording import Recording
from tiny_model import save_tiny_model, save_tiny_text_model

import camdot
from camdot.client.results.report.page import render_report
from camdot.common.protocol import messages

SCRIPT, FORMULA, SITE = "<script>document.title='run'</script>", "=1+1", "<img src=x>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def result(out):
    frames = [clinic(seed).replace({"ill": SCRIPT, "well": FORMULA}) for seed in range(4)]
    target = frames[0].assign(id=[f"{FORMULA}<b>{n}</b>" for n in range(90)], **{SCRIPT: 1})
    target.loc[:11, "label"] = FORMULA
    target.loc[50, "marker"] = -50
    sites = {"mine": target, SITE: frames[1], "b": frames[2], "c": frames[3]}
    return camdot.simulate(sites, "mine", out=out, sources=2, head="anomaly")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, result, out):
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto((out / "report.html").as_uri())
    assert events == [page.url], "the page loads nothing else, and the browser has no complaint"
    yield page
    page.close()


def cells(page, selector):
    rows = page.locator(f"{selector} tbody tr").all()
    return [[text.strip() for text in row.locator("td").all_inner_texts()] for row in rows]


def test_users_text_stays_text(page, out):
    assert page.title() == "Labels for mine"
    assert page.locator("script, img, td b").count() == 0
    assert [row[0] for row in cells(page, "#shares")] == [f"1. {FORMULA}", f"2. {SCRIPT}"]
    assert SITE in page.inner_text("#sources")
    assert "<script>" in page.inner_text("#warnings")
    assert cells(page, "#doubtful")[0][0].startswith(f"{FORMULA}<b>")
    with (out / "predictions.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["id"] == f"'{FORMULA}<b>0</b>"
    assert {row["label"] for row in rows} == {f"'{FORMULA}", SCRIPT}


def test_the_page_tells_what_the_study_found(page, result):
    sources = cells(page, "#sources")
    assert [row[0] for row in sources] == [source.site for source in result.sources]
    assert [row[1] for row in sources] == ["yes", "yes", "no"]
    assert all(row[4] for row in sources)
    assert cells(page, "#doubtful")[0][0] == result.predictions.ids[result.confidence.argmin()]
    assert cells(page, ".head")[0][0] == result.predictions.ids[50]


def test_scores_agree_with_scikit_learn(page, result):
    truth, names = result.truth, list(result.model.classes)
    right = (truth == result.labels).sum()
    assert 80 <= right < 90
    assert f"{right} of the 90 labels" in page.inner_text("#verdict")
    balanced = metrics.balanced_accuracy_score(truth, result.labels)
    assert f"{balanced:.1%}" in page.inner_text(".figures")
    matrix = [[int(count or 0) for count in row] for row in cells(page, "#confusion")]
    assert matrix == metrics.confusion_matrix(truth, result.labels, labels=names).tolist()
    for column, model in ((2, result.predictions), (4, result.source_only)):
        recalls = metrics.recall_score(truth, model.labels, labels=[FORMULA, SCRIPT], average=None)
        assert [row[column] for row in cells(page, "#recalls")] == [f"{r:.1%}" for r in recalls]
        area = metrics.roc_auc_score(truth == names[1], model.probabilities[:, 1])
        assert f"{area:.3f}" in page.inner_text("#curves")
    rarer = result.predictions.probabilities[:, names.index(SCRIPT)]
    precision = metrics.average_precision_score(truth == SCRIPT, rarer)
    assert f"Average precision {precision:.3f}" in page.inner_text("#curves")
    assert page.locator("#calibration path").bounding_box()["width"] > 100
    assert f"{np.mean(truth == FORMULA):.1%}" in page.inner_text(".figures")


def test_the_picture_is_drawn_and_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    shapes = page.locator("#picture path").all()
    assert len(shapes) == 2 * (2 * 2 + 1)
    assert all(shape.bounding_box()["width"] > 10 for shape in shapes)


def test_without_labels_the_verdict_is_an_estimate(page, result):
    page.set_content(render_report(replace(result, truth=None)))
    assert "By estimate" in page.inner_text("#verdict")
    assert page.locator("#evaluation").count() == 0


@pytest.mark.parametrize("width", [8, 300])
def test_what_left_is_what_was_really_sent(browser, width):
    sites = blobs((150, 230, 3000), width)
    if width == 8:
        sites = {
            s: (pd.DataFrame(x).add_prefix("x").assign(ward=list("ab") * (len(y) // 2)), y)
            for s, (x, y) in sites.items()
        }
    recording, page = (
        Recording({**sites, "unlabelled": sites["t"][0]}),
        browser.new_page(offline=True),
    )
    page.set_content(render_report(recording.result))
    tables = page.locator("#departures table").all()
    for site, table in zip(["t", "s1", "s2", "unlabelled"], tables, strict=True):
        replies = [e.reply for e in recording.grid.exchanges if e.site == site]
        replies = [r for r in replies if not isinstance(r, messages.Pending | messages.Done)]
        sizes = [int(cell.get_attribute("title")) for cell in table.locator("td.number").all()]
        assert sum(sizes) == sum(len(reply.to_bytes()) for reply in replies)
        assert len(sizes) == len(set(map(type, replies)))
        if lines := sum(len(shard.rows) for shard in recording.shards(site)):
            form = (
                "single rows"
                if width > 8
                else f"means of groups, from {len(sites[site][1]):,} rows"
            )
            assert f"{lines:,} {form}" in table.inner_text()
    assert ("9 columns and 2 common category values" in tables[1].inner_text()) == (width == 8)


@pytest.fixture(scope="module")
def crowded():
    """14 sites and 45 classes, with long names that start alike."""
    names = np.array(
        [f"Malignant neoplasm of the upper lobe of the lung, subtype {n}" for n in range(45)]
    )
    sites = blobs((900,) * 14, width=20, n_classes=45, spread=0.8)
    sites = {
        f"University_Hospital_of_the_Northern_Region_{s}": (x, names[y])
        for s, (x, y) in sites.items()
    }
    target, first, *_ = sites
    sites[first] = sites[first][0], np.char.replace(sites[first][1], "subtype 44", "subtype X")
    return camdot.simulate(sites, target)


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (700, "print"), (1200, "screen")])
def test_a_large_study_fits_the_page_and_says_what_is_left_out(browser, crowded, width, media):
    page = browser.new_page(offline=True, viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    page.set_content(render_report(crowded))
    edges = page.evaluate(
        "[...document.querySelectorAll('td, th, svg')].map(e => e.getBoundingClientRect().right)"
    )
    assert max(edges) <= width
    assert "best 5 of the 13 sources" in page.inner_text("#picture")
    marks = page.locator("#picture svg").first.locator("text").all_text_contents()
    assert len(set(marks)) == len(marks) > 5
    assert "33 more are not drawn" in page.inner_text("#evaluation")
    wrong = round(900 * (1 - crowded.accuracy))
    assert f"of the {wrong} mistakes" in page.inner_text("#evaluation")
    assert all(own != given for own, given, _ in cells(page, "#mistakes"))
    assert "subtype X' only at site" in page.inner_text("#warnings")


def test_a_class_that_no_source_has_is_shown_and_warned_of(page, result):
    page.set_content(
        render_report(replace(result, truth=np.where(np.arange(90) < 5, "new", result.truth)))
    )
    assert cells(page, "#recalls")[-1] == ["new", "5", "0.0%", "", "0.0%"]
    assert "no source has: 'new'" in page.inner_text("#warnings")


def test_pictures_and_text_are_shown_and_the_page_says_so(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    random, page = np.random.default_rng(0), browser.new_page(offline=True)
    for site, number in product("ta", range(30)):
        (folder := tmp_path / site / str(number % 2)).mkdir(parents=True, exist_ok=True)
        pixels = random.integers(100, size=(40, 40, 3)) + 150 * (number % 2)
        Image.fromarray(np.uint8(pixels)).save(folder / f"{number}.png")
    model = save_tiny_model(tmp_path / "model")
    page.set_content(
        render_report(camdot.simulate([tmp_path / "t", tmp_path / "a"], "t", embedder=model))
    )
    assert (
        page.evaluate("[...document.querySelectorAll('#doubtful img')].map(i => i.naturalWidth)")
        == [40] * 15
    )
    assert "holds some of your pictures" in page.inner_text("#holds")

    model = save_tiny_text_model(tmp_path / "text", ["good", "bad"])
    notes = pd.DataFrame(
        {"text": [f"<b>it was {w} no. {n}" for n, w in enumerate(["good", "bad"] * 20)]}
    )
    sites = dict.fromkeys("ta", notes.assign(label=[0, 1] * 20))
    page.set_content(render_report(camdot.simulate(sites, "t", text_embedder=model)))
    assert page.inner_text("#doubtful").count("<b>it was") == 15
    assert "holds some of your text" in page.inner_text("#holds")
