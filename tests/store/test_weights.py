"""Finding, checking and downloading weights. Every download here is a mock."""

import hashlib
import json
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import requests
from safetensors.numpy import save_file

from evaluator.errors import InputError
from submission_kit.store import downloading
from submission_kit.store.model_folder import read_tensors, weight_files
from submission_kit.store.weights import (
    HubFile,
    KerasFile,
    PretrainedModel,
    UnreachableWeights,
    is_present,
    resolve,
)

PUBLISHED = hashlib.sha256(b"published").hexdigest()
COMMIT = "c" * 40


@pytest.fixture(autouse=True)
def hub_cache(tmp_path, monkeypatch, empty_cache):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "keras"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(downloading, "PAUSES_SECONDS", (0, 0))
    repository = tmp_path / "hub/models--lab--net"
    for folder in ("refs", "blobs", f"snapshots/{COMMIT}"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text(COMMIT)
    return repository / "snapshots" / COMMIT


def write_model(folder):
    folder.mkdir(parents=True, exist_ok=True)
    shards = {name: f"model-{name}.safetensors" for name in "ab"}
    for name, shard in shards.items():
        save_file({name: np.ones(2, "float32")}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    for name in ("config.json", "tokenizer.json"):
        (folder / name).write_text("{}")
    return folder


def refusal(status):
    """As the hub's client raises it: a general error, caused by the server's answer."""
    error = OSError("An error happened while trying to locate the file")
    error.__cause__ = requests.HTTPError(response=SimpleNamespace(status_code=status))
    return error


@pytest.fixture
def server(monkeypatch, tmp_path):
    """The errors that downloads are to raise, in turn, before one succeeds."""
    errors = []

    def download(source):
        if errors:
            raise errors.pop(0)
        (tmp_path / "fetched").write_bytes(b"published")
        return tmp_path / "fetched"

    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr(HubFile, "download", download)
    monkeypatch.setattr(KerasFile, "download", download)
    return errors


@pytest.mark.parametrize(
    ("content", "sha256", "own"),
    [(b"published", PUBLISHED, False), (b"other", PUBLISHED, True), (b"published", None, True)],
)
def test_a_file_put_in_place_by_hand_is_checked_or_called_the_users(content, sha256, own):
    source = HubFile("lab/net", "main", sha256=sha256)
    source.place.parent.mkdir(parents=True)
    source.place.write_bytes(content)
    found = resolve(source)
    assert (found.substituted, found.origin == source.address) == (own, not own)


@pytest.mark.parametrize(("content", "own"), [(b"published", False), (b"other", True)])
def test_a_file_in_the_hubs_cache_is_checked_against_its_blob(hub_cache, content, own):
    blob = hub_cache.parents[1] / "blobs" / PUBLISHED
    blob.write_bytes(content)
    (hub_cache / "model.safetensors").symlink_to(blob)
    assert resolve(HubFile("lab/net", "main")).substituted == own


@pytest.mark.parametrize(
    ("error", "cause", "attempts"),
    [
        (refusal(403), "HTTP 403 Forbidden", 1),
        (refusal(503), "HTTP 503 Service Unavailable", 3),
        (ValueError("MD5 hash of downloaded file (net.h5) does not match"), "checksum", 3),
        (requests.ReadTimeout("timed out"), "timed out", 3),
        (OSError(28, "No space left on device"), "No space left", 1),
    ],
)
def test_a_failed_download_gives_its_cause(server, error, cause, attempts):
    server.extend([error] * 9)
    for retry in (True, False):
        with pytest.raises(UnreachableWeights, match=cause):
            resolve(KerasFile("nowhere/net.h5", "0"), retry=retry)
    assert 9 - len(server) == attempts


def test_a_passing_error_is_survived(server):
    server.extend([refusal(503), refusal(429)])
    assert resolve(HubFile("lab/net", "main", sha256=PUBLISHED)).digest == PUBLISHED


def test_a_model_has_one_digest_wherever_it_lies(hub_cache, tmp_path):
    write_model(hub_cache)
    assert is_present(PretrainedModel("lab/net"))
    folder = write_model(tmp_path / "copy")
    by_name, by_path = resolve(PretrainedModel("lab/net")), resolve(PretrainedModel(str(folder)))
    assert by_name.origin == f"https://huggingface.co/lab/net/tree/{COMMIT}"
    assert by_name.digest == by_path.digest
    assert set(read_tensors(weight_files(by_name.path))) == {"a", "b"}
    (folder / "tokenizer.json").write_text("[]")
    assert resolve(PretrainedModel(str(folder))).digest != by_name.digest


def test_an_incomplete_model_is_named(hub_cache):
    (write_model(hub_cache) / "model-b.safetensors").unlink()
    assert not is_present(PretrainedModel("lab/net"))
    with pytest.raises(UnreachableWeights, match="HF_HUB_OFFLINE"):
        resolve(PretrainedModel("lab/net"))
    with pytest.raises(InputError, match=r"lacks model-b\.safetensors"):
        resolve(PretrainedModel(str(hub_cache)))
    with pytest.raises(InputError, match="neither a folder"):
        resolve(PretrainedModel("./no/such/folder"))


def test_only_one_format_of_a_model_is_downloaded(server, monkeypatch, hub_cache):
    offered = ["config.json", "pytorch_model.bin", "model.safetensors.index.json"]
    offered += ["model-a.safetensors", "tf_model.h5", "onnx/config.json", "vocab.txt"]
    fetched = []

    def snapshot_download(repository, revision, **patterns):
        fetched.extend(huggingface_hub.utils.filter_repo_objects(offered, **patterns))
        return write_model(hub_cache)

    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: offered)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    assert resolve(PretrainedModel("lab/net")).path == hub_cache
    assert set(offered) - set(fetched) == {"pytorch_model.bin", "tf_model.h5", "onnx/config.json"}
