import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.kernel_ridge import KernelRidge

from submission_kit.captioners.retrieval import kernel_ridge
from submission_kit.captioners.retrieval.kernel_ridge import RidgeProblem, kernel
from submission_kit.nearest import normalised


@pytest.fixture
def drawn(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "ROWS_PER_BLOCK", 16)
    random = np.random.default_rng(0)
    vectors = normalised(random.normal(size=(70, 80)).astype(np.float32))
    return vectors, (vectors[:, :5] > 0).astype(float), random.uniform(0.2, 1, 70)


@pytest.mark.parametrize("sharpness", [0, 3])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_with_every_study_a_landmark_it_is_scikit_learns_regression(drawn, sharpness, form):
    vectors, targets, weights = drawn
    known, new = vectors[:60], vectors[60:]
    peer = KernelRidge(alpha=0.7, kernel="precomputed")
    peer.fit(kernel(known, known, sharpness), targets[:60], weights[:60])
    ours = RidgeProblem(known, form(targets[:60]), weights[:60], sharpness=sharpness).solve(0.7)
    expected = peer.predict(kernel(new, known, sharpness))
    assert ours.predict(new) == pytest.approx(expected, abs=5e-3)


def test_studies_beyond_the_landmarks_are_learned_from():
    vectors = normalised(np.random.default_rng(0).normal(size=(3200, 8)).astype(np.float32))
    truth = vectors[:, :1]
    noisy = truth + np.random.default_rng(1).normal(size=truth.shape)

    def error(count):
        model = RidgeProblem(vectors[:count], noisy[:count], landmarks=100).solve(1)
        return np.square(model.predict(vectors[3000:]) - truth[3000:]).mean()

    assert error(3000) < error(100) / 2


def test_copies_of_one_image_are_averaged():
    vectors = np.tile(normalised(np.ones((1, 8), np.float32)), (200, 1))
    model = RidgeProblem(vectors, np.arange(200.0)[:, None] % 2).solve(0.1)
    assert model.predict(vectors[:1]) == pytest.approx(0.5, abs=1e-3)
