"""Ray nodes on loopback, with a real encoder of random weights."""

import threading
import time

import numpy as np
import pytest

import submission_kit
from submission_kit.datasets.inventory import take_inventory
from submission_kit.pipeline.cluster import Cluster
from submission_kit.store.cache import section
from submission_kit.store.ownership import clear
from submission_kit.store.weights import resolve
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    from submission_kit.vision.backbones.building import build_backbone

    file = tmp_path_factory.mktemp("weights") / "random.weights.h5"
    build_backbone("TorchResNet50", None).save_weights(file)
    return FeatureSpec("TorchResNet50", str(file))


@pytest.fixture
def nodes(monkeypatch, tmp_path):
    """A head that only schedules, and two nodes of one core."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray's switch for loopback only
    # Without this file, a head node asks the clouds' metadata addresses where it is running.
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    import ray
    from ray.cluster_utils import Cluster as Nodes

    small = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
    started = Nodes(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
    for _ in range(2):
        started.add_node(num_cpus=1, **small)
    yield started
    ray.shutdown()
    started.shutdown()


@pytest.mark.parametrize("kill", [False, True])
def test_two_nodes_give_the_local_features(nodes, spec, kill):
    images = [study.images[0] for study in submission_kit.open_dataset("demo").studies]
    known = (take_inventory(images).digests, {spec.source: resolve(spec.source)})
    clear("features")
    local = FeatureBank(*known).read(spec, images)
    clear("features")
    bank, done_at_kill = FeatureBank(*known, workers=Cluster(nodes.address)), []

    def kill_midway():
        while bank.embedded < 40:
            time.sleep(0.01)
        done_at_kill.append(bank.embedded)
        nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=False)

    killer = threading.Thread(target=kill_midway if kill else None, daemon=True)
    killer.start()
    np.testing.assert_array_equal(bank.read(spec, images), local)
    killer.join()
    assert bank.embedded == len(images)
    assert all(done < len(images) for done in done_at_kill)


def test_a_batch_of_runs_gives_the_local_files(nodes, spec, cli, tmp_path):
    run = (
        "run",
        "cp4",
        "knn-summary",
        f"--set=encoder={spec.encoder}",
        f"--set=weights={spec.weights}",
    )
    clear("features")
    assert cli(*run, "--out", "there", "--cluster", nodes.address).exit_code == 0
    clear("features")
    again = cli(*run, "--out", "there", "--cluster", nodes.address)
    assert again.exit_code == 0
    assert not list(section("features").rglob("*.npy"))
    assert cli(*run, "--out", "here").exit_code == 0
    there, here = (
        [path.read_text() for path in sorted(tmp_path.glob(f"{out}/*/details/test.json"))]
        for out in ("there", "here")
    )
    assert len(there) == 2
    assert there == here
