import shutil

import nltk
import pytest

from evaluator.metrics.base import MetricUnavailable
from submission_kit.metrics import punkt


@pytest.fixture
def pairs(ranking, monkeypatch):
    """The fixture's pairs. Its lists of sentences take the place of NLTK's tables."""
    pairs = ranking.read("alignscore/expected.json")["pairs"]
    sentences = {}
    for pair, candidate, reference in zip(
        pairs, ranking.candidates, ranking.references, strict=True
    ):
        pair |= {"candidate": candidate, "reference": reference}
        sentences |= {pair[side]: pair[f"{side}_sentences"] for side in ("candidate", "reference")}
    monkeypatch.setattr(punkt, "sentence_splitter", lambda: sentences.__getitem__)
    return pairs


@pytest.fixture
def no_tables(monkeypatch, tmp_path):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])


def test_chunks_and_ids_are_the_originals(ranking, pairs):
    metric = ranking.metric("alignscore")
    for pair in (pair for pair in pairs if pair["candidate"].strip()):
        assert metric.chunks(pair["reference"]) == pair["chunks"]
        rows = metric.inputs(pair["candidate"], pair["reference"])
        assert [list(text.ids) for row in rows for text in row] == pair["input_ids"]


@pytest.mark.usefixtures("pairs")
@pytest.mark.parametrize("chosen", [None, "", "alignscore.ckpt"])
def test_scores_are_the_organisers_and_a_blank_caption_scores_0(ranking, tmp_path, chosen):
    folder = shutil.copytree(ranking.folder / "alignscore", tmp_path / "model")
    if chosen is not None:
        (folder / "model.safetensors").unlink()
        shutil.copy(ranking.folder / "pickled" / "alignscore.ckpt", folder)
    metric = ranking.metric("alignscore", model=str(folder / (chosen or "")))
    scores = metric.measure_main(ranking.candidates, ranking.references).per_image
    expected = [score or 0 for score in ranking.official_scores(2026, "align")]
    assert scores == pytest.approx(expected, abs=1e-5)
    assert "0 for 2 blank" in metric.notes()[-1]


def test_too_many_sentences_are_refused_before_any_is_scored(ranking, encoded):
    metric = ranking.metric("alignscore")
    metric.sentences = str.splitlines
    with pytest.raises(MetricUnavailable, match="the limit is 1,000"):
        metric.measure(["a", "b.\n" * 1001], ["a", "c"])
    assert not encoded


@pytest.mark.usefixtures("no_tables")
def test_without_the_tables_the_message_says_how_to_get_them(ranking):
    with pytest.raises(MetricUnavailable, match=r"nltk\.downloader punkt_tab"):
        ranking.metric("alignscore").measure(["a"], ["b"])


@pytest.mark.usefixtures("no_tables", "empty_cache")
def test_missing_tables_are_fetched_once(monkeypatch, tmp_path):
    def download(package, **_):
        (folder := tmp_path / "tokenizers" / package / "english").mkdir(parents=True)
        for name in ("collocations.tab", "sent_starters.txt", "ortho_context.tab"):
            (folder / name).touch()
        (folder / "abbrev_types.txt").write_text("approx")

    monkeypatch.setattr(nltk, "download", download)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    for _ in range(2):
        split = punkt.sentence_splitter()
        assert split("A mass of approx. two cm. No cyst.") == [
            "A mass of approx. two cm.",
            "No cyst.",
        ]
