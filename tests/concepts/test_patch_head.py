from types import SimpleNamespace

import numpy as np
import pytest

from submission_kit.captioners.base import Context, Labelled, views_of
from submission_kit.concepts.patch_head import PatchHead, PatchHeadSettings
from submission_kit.concepts.patch_scorer import PatchScorer
from submission_kit.datasets.dataset import Study


def test_gradients_equal_finite_differences():
    random = np.random.default_rng(0)
    maps, targets = random.normal(size=(5, 6, 3)), random.integers(0, 2, (5, 2))
    scorer = PatchScorer(np.full(3, 0.2), np.full(3, 2.0), random.normal(size=(3, 2)), np.ones(2))

    def loss():
        predicted = scorer.predict(maps)
        return -np.log(np.where(targets, predicted, 1 - predicted)).sum() / len(maps)

    for weight, gradient in zip(scorer[2:], scorer.gradients(maps, targets), strict=True):
        for place in np.ndindex(weight.shape):
            before = loss()
            weight[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-5)


def share_of_marks_found(folder, **settings):
    """Half of the images have a mark in one patch, of which their pooled features show nothing."""
    random = np.random.default_rng(0)
    maps, pooled = random.normal(size=(500, 16, 8)).astype("f"), random.random((500, 8), "f")
    maps[np.arange(0, 500, 2), random.integers(16, size=250)] += 4
    bank = SimpleNamespace(
        read=lambda spec, images: (maps if spec.patches else pooled)[list(images)],
        shape=lambda spec: maps.shape[1:],
        prepare=lambda *_: None,
    )
    studies = [
        Study(str(n), (n,), concepts=("CT",) if n % 2 else ("CT", "MARK")) for n in range(500)
    ]
    settings = PatchHeadSettings(**{"epochs": 30, "threshold": 0.5} | settings)
    head = PatchHead(settings, Context(bank=bank, weights={}, selection=None), folder, {})
    head.fit(Labelled(studies[:300], studies[300:350], studies[350:400]))
    predicted = head.predict(views_of(studies[400:]), final=True)
    return np.mean([("MARK" in one.concepts) != row % 2 for row, one in enumerate(predicted)])


def test_a_mark_in_one_patch_is_found(tmp_path):
    assert share_of_marks_found(tmp_path) > 0.9


@pytest.mark.parametrize(
    "settings", [{"most_gigabytes": 1e-9}, {"patch_encoder": "none"}, {"encoders": ("VGG19",)}]
)
def test_without_patches_the_kernel_head_answers_alone(tmp_path, settings):
    assert 0.3 < share_of_marks_found(tmp_path, **settings) < 0.7
