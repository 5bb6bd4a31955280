"""Training workers on loopback, each of which runs the same command under `TF_CONFIG`."""

import json
import socket
import time

import numpy as np
import pytest

from evaluator import InputError
from submission_kit.networks.devices import worker_place

RUN = ("umass-run2", "--set=fine_tune_cnn=false", "--set=augment=false", "--set=milestone=2")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def start_workers(kits, **variables):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in kits]}
    configs = ({"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2))
    return [
        kit.start(*RUN, TF_CONFIG=json.dumps(config), **variables)
        for kit, config in zip(kits, configs, strict=True)
    ]


def weights(kit):
    from submission_kit.networks.saving import load_network

    network, _ = load_network(kit.folder / "run/model/umass-run2/network.keras")
    return np.concatenate([values.ravel() for values in network.get_weights()])


@pytest.mark.slow
@pytest.mark.parametrize("shared_disk", [True, False])
def test_two_workers_end_with_one_workers_weights_even_after_a_kill(new_kit, shared_disk):
    alone, chief = new_kit("alone"), new_kit("chief")
    alone.run(*RUN)
    kits = (chief, chief if shared_disk else new_kit("second"))

    workers = start_workers(kits, CHECKPOINT_SECONDS=0.1)
    while "3.2" not in dict(chief.diary("training")):
        assert workers[0].poll() is None, workers[0].communicate()[1]
        time.sleep(0.01)
    for worker in workers:
        worker.kill()
        worker.communicate()
    notes = list(map(chief.finish, start_workers(kits, CHECKPOINT_SECONDS=0.1)))
    assert all("resuming in epoch" in text and "epoch 1," not in text for text in notes)
    print(f"largest difference: {np.abs(weights(chief) - weights(alone)).max():.1e}")
    np.testing.assert_allclose(weights(chief), weights(alone), atol=1e-5, rtol=0)
    assert not list(chief.folder.glob("run/unfinished*"))

    # The chief has its result, so both end at once.
    assert "epoch" not in "".join(map(chief.finish, start_workers(kits)))


@pytest.mark.parametrize(
    ("task", "place"),
    [({"type": "chief", "index": 0}, (0, 3)), ({"type": "worker", "index": 1}, (2, 3))],
)
def test_a_named_chief_comes_first(monkeypatch, task, place):
    cluster = {"chief": ["a:1"], "worker": ["b:1", "c:1"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
    assert worker_place() == place


def test_a_broken_config_is_named(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{'cluster': {}}")
    with pytest.raises(InputError, match="TF_CONFIG"):
        worker_place()
