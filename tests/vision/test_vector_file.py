"""Features from the user's own program."""

from pathlib import Path

import numpy as np
import pytest

from evaluator.errors import InputError
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank

IDS = {Path("1.jpg"): "1", Path("front.jpg"): "2", Path("side.jpg"): "2"}
IMAGES = list(IDS)


@pytest.fixture
def read(tmp_path):
    def read(patches=False, studies=IDS, **arrays):
        np.savez(tmp_path / "own.npz", **arrays)
        bank, spec = FeatureBank({}, {}), FeatureSpec(str(tmp_path / "own.npz"), patches=patches)
        bank.ids = studies
        bank.prepare([spec], IMAGES)
        features = bank.read(spec, IMAGES)
        assert features.shape[1:] == bank.shape(spec)
        assert features.dtype == np.float32
        return features.tolist()

    return read


@pytest.mark.parametrize("ids", [["2", "9", "1"], [2, 9, 1], [b"2", b"9", b"1"]])
def test_vectors_are_found_by_id_in_any_order(read, ids):
    assert read(ids=ids, vectors=[[2.0], [9], [1]]) == [[1], [2], [2]]


def test_a_view_can_have_its_own_vector(read):
    assert read(ids=["1", "side.jpg", "front.jpg"], features=[[1], [3], [2]]) == [[1], [2], [3]]


def test_patches_are_kept_or_averaged(read):
    arrays = {"ids": [1, 2], "vectors": [[[1], [3]], [[5], [7]]]}
    assert read(**arrays) == [[2], [6], [6]]
    assert read(patches=True, **arrays)[0] == [[1], [3]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": [1], "vectors": [[1]]}, "no vector for 1 of the data set's ids: 2"),
        ({"ids": [1, 2], "vectors": [[1], [np.nan]]}, r"NaN or infinity in row 1 \(2\)"),
        ({"ids": [1, 2], "vectors": [[1e99], [1]]}, r"NaN or infinity in row 0 \(1\)"),
        ({"ids": [1, 2, 1], "vectors": np.ones((3, 2))}, r"row 0 \(1\), row 2 \(1\)"),
        ({"ids": [1, 2], "vectors": [[1, 2]]}, r"shape \(1, 2\).*no row for 2"),
        ({"ids": [1, 2], "vectors": [1, 2]}, r"shape \(2,\)"),
        ({"ids": [1, 2], "vectors": [["a"], ["b"]]}, "not numbers"),
        ({"ids": np.array(["1", "2"], object), "vectors": [[1], [2]]}, "Python objects"),
        ({"ids": [1, 2], "a": [[1], [2]], "b": [[1], [2]]}, "holds ids, a, b"),
        ({"vectors": [[1], [2]]}, "holds vectors"),
    ],
)
def test_a_faulty_file_is_refused_with_its_rows(read, arrays, message):
    with pytest.raises(InputError, match=message):
        read(**arrays)


def test_new_images_and_fine_tuning_are_refused(read):
    with pytest.raises(InputError, match="cannot compute them for new images"):
        read(studies={}, ids=[1, 2], vectors=[[1], [2]])
    with pytest.raises(InputError, match="needs an encoder"):
        FeatureBank({}, {}).backbone(FeatureSpec("own.npz"))
