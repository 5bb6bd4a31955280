"""The page as a reader uses it, in Chromium."""

import csv
import io
import tarfile
from pathlib import Path

import numpy as np
import pytest

import evaluator
import submission_kit
from evaluator.comparison.rendering import escape_latex
from evaluator.results.scores import FORMULAS
from evaluator.text.alignment import points
from submission_kit.report import page as writing
from tests.report import chromium
from tests.report.results import MARKUP, run_pixels, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not chromium.PATH, reason="These tests need chromium on the PATH."),
]
TEST_IMAGES = "view=images&split=test"


@pytest.fixture(scope="module")
def browser():
    with chromium.chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if its script errs, or if it makes a request."""
    context, faults = browser.new_context(offline=True), []

    def open_page(path, address="", width=1280):
        page, own = context.new_page(), ("data:", "blob:", path.as_uri())
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(f"{path.as_uri()}#{address}")
        return drawn(page)

    yield open_page
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def captions(caption_runs, tmp_path_factory):
    return write([run.folder for run in caption_runs], tmp_path_factory.mktemp("captions"))


def drawn(page):
    page.wait_for_selector(chromium.DRAWN, state="attached")
    return page


def texts(page, selector):
    return drawn(page).locator(selector).all_inner_texts()


def listed(page):
    return texts(page, "#studies .id")


def exported(page, button):
    page.click(button)
    content = page.input_value("#export textarea")
    page.click("#export [name=close]")
    return content


def subset_scores(page):
    """Each run's scores by their titles, from the CSV export."""
    rows = csv.DictReader(io.StringIO(exported(drawn(page), "#subset [name=csv]")))
    return {row.pop("Run"): {k: float(v) for k, v in row.items() if v} for row in rows}


def labels_of(run, split="test"):
    files = run.files
    return map(evaluator.read_captions, (files.predictions(split), files.references(split)))


def test_the_figures_are_those_of_the_records(visit, captions, caption_runs):
    page = visit(captions, TEST_IMAGES)
    shown = subset_scores(page)
    for record in (run.record for run in caption_runs):
        recorded = [*record.scores["test"].values()]
        assert [*shown[record.label].values()] == pytest.approx(recorded, abs=1e-9)
    page.click("[data-tab=summary]")
    best = points(caption_runs[0].record.scores["test"]["bleu"])
    assert texts(page, ".rank > b:visible")[0] == best


def test_back_a_reload_and_a_link_keep_the_view(visit, captions):
    page = visit(captions, TEST_IMAGES)
    at_first = listed(page)
    page.select_option("#images [name=order]", "worst")
    page.select_option("#images [name=run]", "pixels-1")
    page.fill("[name=words]", "left")

    def view(page):
        controls = (f"#images [name={name}]" for name in ("order", "run", "words"))
        return listed(page), [page.input_value(control) for control in controls]

    wanted = view(page)
    assert wanted[0] not in ([], at_first)
    page.goto("about:blank")
    page.go_back()
    assert view(page) == wanted
    page.reload()
    assert view(page) == wanted
    assert view(visit(captions, page.url.split("#")[1])) == wanted
    for _ in range(3):
        page.go_back()
    assert listed(page) == at_first
    assert page.input_value("#images [name=order]") == page.input_value("[name=words]") == ""


def test_a_filter_takes_whole_words_of_the_reference(visit, captions):
    page = visit(captions, TEST_IMAGES)
    for query in ("ear", " EAR ", "duc*", '"a duct" ear', "demo161"):
        page.fill("[name=words]", query)
        assert listed(page) == ["demo161"]
    for query in ("uct", "(", "\\"):
        page.fill("[name=words]", query)
        assert listed(page) == []
    page.fill("[name=words]", "")
    page.select_option("[name=only]", "shared")
    assert texts(page, "#studies .badge").count("case or image in training") == 10


def test_the_keyboard_opens_a_large_picture_with_every_caption(visit, captions):
    page = visit(captions, f"{TEST_IMAGES}&words=demo170")
    page.focus("a.views")
    page.keyboard.press("Enter")
    assert texts(page, "#study .run") == ["pixels-16", "pixels-1", "constant"]
    assert page.locator("#study .views img").bounding_box()["width"] >= 500
    assert page.locator("#study .neighbours[open] img").count() == 3
    assert texts(page, "#study mark")
    page.keyboard.press("Escape")
    assert not drawn(page).is_visible("#study")
    assert page.evaluate("document.activeElement.className") == "views"


def test_a_figure_of_wins_leads_to_its_studies(visit, captions, caption_runs):
    good, poor = (evaluator.score(*labels_of(run)).by_id() for run in caption_runs)
    leads = {name: good[name]["bleu"] - poor[name]["bleu"] for name in good}
    wins = sum(lead > 1e-4 for lead in leads.values())
    page = visit(captions, "view=scores&split=test")
    figure = page.locator(".wins a:visible").first
    assert figure.inner_text() == f"{wins / 40:.0%}"
    figure.click()
    assert leads[listed(page)[0]] == pytest.approx(max(leads.values()))
    assert f"on {wins} studies" in page.inner_text("#subset .note")


def test_chosen_examples_outlast_back_and_export_as_text(visit, captions):
    page = visit(captions, f"{TEST_IMAGES}&words=demo160")
    assert texts(page, ".reference p") == [MARKUP]
    page.click("a.views")
    page.check("#study header input")
    page.go_back()
    page.reload()
    assert escape_latex(MARKUP) in exported(drawn(page), "#chosen [name=tex]")
    page.click("#chosen [name=csv]")
    with page.expect_download() as saving:
        page.click("#export a")
    rows = [*csv.reader(io.StringIO(Path(saving.value.path()).read_text("utf-8")))]
    assert rows[1] == ["demo160", "reference", f"'{MARKUP}", ""]
    assert [row[1] for row in rows[2:]] == ["pixels-16", "pixels-1"]


@pytest.mark.parametrize(
    "address", ["", "view=scores", "view=images", f"{TEST_IMAGES}&open=demo170"]
)
def test_it_fits_a_phone_and_follows_dark_mode(visit, captions, address):
    page = visit(captions, address, width=390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert all(line.bounding_box()["width"] > 300 for line in page.locator(".output > p").all())
    colour = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(colour)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colour) != light


def test_a_subset_of_two_view_studies_has_its_exact_coco_scores(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_COMPRESSED_FROM", 0)
    seeds = [run_pixels(tmp_path, "demo-two-view", 4, seed=seed) for seed in (0, 1)]
    page = visit(write(tmp_path / "out", tmp_path), f"{TEST_IMAGES}&words=left")
    assert page.locator("a.views").first.locator("img").count() == 2
    expected = []
    for predictions, references in map(labels_of, seeds):
        part = {name: text for name, text in references.items() if "left" in text.lower()}
        made = {name: predictions[name] for name in part}
        expected.append(evaluator.score(made, part, "coco", "r2gen", meteor=False).values)
    assert 0 < len(part) < len(references)
    shown = subset_scores(page)["pixels-4"]
    for key in ("bleu_1", "bleu_4", "rouge_l"):
        mean = np.mean([values[key] for values in expected])
        assert shown[seeds[0].record.title(key)] == pytest.approx(mean, abs=1e-9)


def test_the_scripts_formulas_are_the_evaluators(browser):
    sums = np.random.default_rng(0).integers(0, 40, (200, 23)).astype(float)
    sums[0] = 0
    page, source = browser.new_page(), writing._source("formulas.js")
    for name, formula in FORMULAS.items():
        given = sums[:, : {"meteor": 23, "mean_ratio": 6}.get(name, 9)]
        script = f"sums => {{ {source}; return sums.map(FORMULAS['{name}']) }}"
        assert page.evaluate(script, given.tolist()) == pytest.approx(formula(given).tolist())


def test_concepts_are_scored_one_by_one_under_their_names(
    visit, cheap_encoders, demo_copy, tmp_path
):
    code = evaluator.read_captions(demo_copy / "concepts.tsv")["demo160"].split(";")[0]
    (demo_copy / "cui_names.tsv").write_text(f"{code}\tA <named> finding\n")
    run = submission_kit.run("concepts", demo_copy, tmp_path / "run")
    made, truth = ({n for n, text in of.items() if code in text} for of in labels_of(run))
    page = visit(write(run.folder, tmp_path), "view=concepts&split=test&find=named", width=390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    studies, own, _ = texts(page, "#concepts td")
    assert int(studies) == len(truth)
    assert own.startswith(points(2 * len(made & truth) / (len(made) + len(truth))))
    page.click("#concepts th a")
    assert set(listed(page)) <= truth
    assert "A <named> finding" in texts(page, ".reference .concept")
    page.click("text=Show all")
    assert subset_scores(page)["concepts"]["F1"] == pytest.approx(run.record.scores["test"]["f1"])


def test_every_view_opens_of_old_runs_and_of_a_withheld_set(visit, demo_copy, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (demo_copy / "test.tsv").write_text("demo160\ndemo161\n")
    withheld = run_pixels(tmp_path, demo_copy, 4)
    page = visit(write([tmp_path / "format-1/runs", withheld.folder], tmp_path))
    places = page.eval_on_selector_all(".board", "all => all.map(board => ({...board.dataset}))")
    assert len({place["set"] for place in places}) == 3
    for place in places:
        for view in ("scores", "concepts", "images&order=spread"):
            page.evaluate(
                f"location.hash = 'set={place['set']}&split={place['split']}&view={view}'"
            )
            drawn(page)
        assert listed(page)
