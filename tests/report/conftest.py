import pytest

from tests.report.results import captions_with_everything


@pytest.fixture(scope="session")
def caption_runs(tmp_path_factory):
    return captions_with_everything(tmp_path_factory.mktemp("captions"))
