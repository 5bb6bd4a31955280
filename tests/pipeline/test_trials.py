import pytest

import submission_kit
from evaluator.formats.caption_files import read_captions
from submission_kit.definitions.catalogue import shipped


@pytest.mark.parametrize("name", shipped())
def test_every_run_completes_a_trial_and_captions_again(tmp_path, name):
    dataset = submission_kit.open_dataset("demo")
    result = submission_kit.run(name, dataset, tmp_path, trial=True)
    assert result.record.label == f"{name} (trial)"
    assert 0 <= result.record.scores[result.record.reported_split][result.record.main_score] <= 1
    assert not list(tmp_path.glob("submission*"))
    written = read_captions(tmp_path / f"{list(result.record.outputs)[-1]}.tsv")
    study = next(study for study in dataset.studies if study.id in written)
    (again,) = submission_kit.caption(tmp_path, [study.images])
    assert again.text == written[study.id]


@pytest.mark.parametrize(
    "name",
    [
        "captions",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in (
                *("tagger", "cp1", "cp3", "merge-lstm", "umass-run1", "umass-vgg-attention"),
                *("iu-r2gen", "iu-m2t", "iu-visualgpt"),
            )
        ),
    ],
)
def test_every_network_trains_and_predicts_in_bfloat16(tmp_path, name):
    record = submission_kit.run(name, "demo", tmp_path, trial=True, precision="bfloat16").record
    assert record.label == f"{name} (bfloat16; trial)"
    assert 0 <= record.scores[record.reported_split][record.main_score] <= 1
