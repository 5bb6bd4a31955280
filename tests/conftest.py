import pytest

import submission_kit  # noqa: F401  Blocks telemetry before any test imports OpenVINO.


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep tests out of the user's cache and Keras folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUBMISSION_KIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("KERAS_HOME", str(tmp_path_factory.mktemp("keras")))
        patch.setenv("SUBMISSION_KIT_ENGINE", "openvino")
        yield


@pytest.fixture(autouse=True)
def offline_unless_marked(request, monkeypatch):
    if not any(request.node.get_closest_marker(mark) for mark in ("download", "slow")):
        # The hub's client reads this once, on import, and marked tests must find it unset.
        import huggingface_hub.constants  # noqa: F401

        monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBMISSION_KIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
