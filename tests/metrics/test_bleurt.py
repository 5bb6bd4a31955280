import shutil

import pytest


def test_ids_and_segments_are_the_originals(ranking):
    inputs = ranking.metric("bleurt").inputs(ranking.candidates, ranking.references)
    pairs = ranking.read("bleurt/expected.json")["pairs"]
    assert inputs == [(tuple(pair["input_ids"]), pair["first_segment_length"]) for pair in pairs]


@pytest.mark.parametrize("pickled", [None, "bleurt_zip.bin", "bleurt_legacy.bin"])
def test_scores_are_the_organisers_from_each_file_format(ranking, tmp_path, pickled):
    folder = shutil.copytree(ranking.folder / "bleurt", tmp_path / "model")
    if pickled:
        (folder / "model.safetensors").unlink()
        shutil.copy(ranking.folder / "pickled" / pickled, folder / "pytorch_model.bin")
    metric = ranking.metric("bleurt", model=str(folder))
    scores = metric.measure_main(ranking.candidates, ranking.references).per_image
    assert scores == pytest.approx(ranking.official_scores(2026, "bleurt"), abs=1e-5)


def test_finished_pairs_are_not_computed_again(ranking, encoded):
    first = ranking.metric("bleurt").measure_main(["a", "b", "a"], ["c", "c", "c"]).per_image
    again = ranking.metric("bleurt").measure_main(["b", "d"], ["c", "c"]).per_image
    assert len(encoded) == 3
    assert again[0] == first[1]
