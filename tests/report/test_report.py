import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from clinics import clinic
from playwright.sync_api import sync_playwright
from sklearn import metrics

import camdot
from camdot.client.results.report.page import render_report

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
    target.loc[50, "marker"] = -500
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
    assert [row[0] for row in cells(page, "#shares")] == [FORMULA, SCRIPT]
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
    assert [row[3] for row in sources] == ["yes", "yes", "no"]
    assert all(row[4] for row in sources)
    assert cells(page, "#doubtful")[0][0] == result.predictions.ids[result.confidence.argmin()]
    assert cells(page, ".head")[0][0] == result.predictions.ids[50]
    sent = cells(page, "#departures")
    assert [row[0] for row in sent] == ["mine", SITE, "b", "c"]
    assert "none" not in np.ravel(sent)


def test_scores_agree_with_scikit_learn(page, result):
    truth, names = result.truth, list(result.model.classes)
    right = (truth == result.labels).sum()
    assert 80 <= right < 90
    assert f"{right} of the 90 labels" in page.inner_text("#verdict")
    balanced = metrics.balanced_accuracy_score(truth, result.labels)
    assert f"{balanced:.1%}" in page.inner_text(".figures")
    matrix = [[int(count or 0) for count in row] for row in cells(page, "#confusion")]
    assert matrix == metrics.confusion_matrix(truth, result.labels, labels=names).tolist()
    for column, model in ((2, result.predictions), (3, result.source_only)):
        recalls = metrics.recall_score(truth, model.labels, labels=[FORMULA, SCRIPT], average=None)
        assert [row[column] for row in cells(page, "#recalls")] == [f"{r:.1%}" for r in recalls]
        area = metrics.roc_auc_score(truth == names[1], model.probabilities[:, 1])
        assert f"{area:.3f}" in page.inner_text("#curves")


def test_the_picture_is_drawn_and_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    shapes = page.locator("#picture path").all()
    assert len(shapes) == 2 * (2 * 2 + 1)
    assert all(shape.bounding_box()["width"] > 10 for shape in shapes)


def test_without_labels_the_verdict_is_an_estimate(page, result):
    page.set_content(render_report(replace(result, truth=None)))
    assert "By CAMDOT's estimate" in page.inner_text("#verdict")
    assert page.locator("#evaluation").count() == 0


def test_the_verdict_warns_where_it_should(result):
    def verdict(**changes):
        return render_report(replace(result, **changes)).split('id="verdict"')[1][:400]

    assert 'class="good"' in verdict(truth=result.labels)
    assert 'class="poor"' in verdict(truth=np.where(np.arange(90) < 3, result.labels, ""))
    assert "commonest class" in verdict(truth=np.roll(result.labels, 1))
    unfit = result.outcome.model_copy(update={"any_source_fits": False})
    assert "Do not rely" in verdict(outcome=unfit)


def test_a_class_that_no_source_has_is_shown_and_warned_of(page, result):
    page.set_content(
        render_report(replace(result, truth=np.where(np.arange(90) < 5, "new", result.truth)))
    )
    assert cells(page, "#recalls")[-1] == ["new", "5", "0.0%", "0.0%"]
    assert "another set of classes" in page.inner_text("#warnings")
