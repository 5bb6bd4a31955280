import pytest

import submission_kit
from submission_kit.definitions.catalogue import shipped


@pytest.mark.parametrize("name", shipped())
def test_every_run_completes_a_trial_and_captions_again(tmp_path, name):
    dataset = submission_kit.open_dataset("demo")
    result = submission_kit.run(name, dataset, tmp_path, trial=True)
    assert result.record.label == f"{name} (trial)"
    assert 0 <= result.record.scores[result.record.reported_split][result.record.main_score] <= 1
    assert not list(tmp_path.glob("submission*"))
    (again,) = submission_kit.caption(tmp_path, [dataset.test[0].images])
    assert f"{dataset.test[0].id}\t{again.text}\n" in (tmp_path / "test.tsv").read_text()
