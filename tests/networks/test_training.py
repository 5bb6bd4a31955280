import subprocess
import sys
import textwrap
from dataclasses import replace

import keras
import numpy as np
import pytest

from evaluator.errors import InputError
from submission_kit.networks.decoder import building
from submission_kit.networks.layers import Linear
from submission_kit.networks.models.r2gen import R2Gen
from submission_kit.networks.training import checkpoints
from submission_kit.networks.training.config import TrainingConfig
from submission_kit.networks.training.loop import Objective, train
from submission_kit.networks.training.optimisers import WarmUp, adam, amsgrad
from submission_kit.networks.training.step import training_step

INPUTS = np.random.default_rng(0).normal(size=(10, 4)).astype(np.float32)


class Killed(Exception):
    pass


def fit(
    folder, *, dropout=0.2, batch_size=4, kill_at=None, scores=None, rate=0.05, dev=None, **options
):
    """Train a small regression. Return its weights at each validation and at the end."""
    with building(seed=1):
        network = keras.Sequential([keras.Input((4,)), keras.layers.Dropout(dropout), Linear(4, 1)])
    loads, snapshots = [], []

    def load(rows, generator):
        loads.append(rows)
        if len(loads) == kill_at:
            raise Killed
        return {"x": INPUTS[rows], "y": 1 + dropout * generator.normal(size=len(rows)).astype("f")}

    def objective(batch):
        errors = (network(batch["x"], training=True)[:, 0] - batch["y"]) ** 2
        return errors, keras.ops.ones_like(errors)

    def validate(mapper):
        if dev:
            assert list(mapper(dev, range(3))) == [0, 1, 2]
        snapshots.append(network.get_weights()[0])
        score = scores[len(snapshots) - 1] if scores else -float(np.abs(snapshots[-1]).sum())
        return {"dev_score": score}

    config = TrainingConfig(len(INPUTS), 4, batch_size, seed=1, eager=bool(dev), **options)
    groups = [adam(network.trainable_variables, rate)]
    common = {"folder": folder, "key": str(rate), "validate": validate}
    history = train(network, Objective(objective, load), groups, config, **common)
    return history, network.get_weights()[0], snapshots, loads


@pytest.fixture
def checkpoint_every_step(monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", -1)


def test_a_killed_training_resumes_to_the_same_weights(tmp_path, checkpoint_every_step):
    history, weights, *_ = fit(tmp_path / "whole")
    with pytest.raises(Killed):
        fit(tmp_path, kill_at=8)
    resumed_history, resumed_weights, _, loads = fit(tmp_path)
    assert len(loads) == 12 - 7
    assert resumed_history == history
    np.testing.assert_array_equal(resumed_weights, weights)
    assert list(tmp_path.glob("tensorboard/training/events.*"))


def test_jobs_that_are_shorter_than_a_validation_lose_no_work(tmp_path, checkpoint_every_step):
    history, weights, *_ = fit(tmp_path / "whole", dev=int)
    done = []

    def two_batches_and_a_kill(batch):
        if len(done) == limit:
            raise Killed
        done.append(batch)
        return batch

    for limit in range(2, 12, 2):  # noqa: B007
        with pytest.raises(Killed):
            fit(tmp_path, dev=two_batches_and_a_kill)
    limit = None
    resumed_history, resumed_weights, _, loads = fit(tmp_path, dev=two_batches_and_a_kill)
    assert (done, loads, resumed_history) == ([0, 1, 2] * 4, [], history)
    np.testing.assert_array_equal(resumed_weights, weights)


def test_half_a_line_of_a_validation_is_done_again(tmp_path):
    path = tmp_path / "journal"
    path.write_text('"kept"\n"ha')
    for _ in range(2):
        assert list(checkpoints.ResumableMap(path)(str.upper, "abc")) == ["kept", "B", "C"]


def test_a_refit_repeats_the_kept_epochs_and_their_rates():
    history = [{"dev_loss": loss, "dev_score": 0} for loss in (3, 4, 2, 5, 1, 6, 7)]
    config = TrainingConfig(10, 50, 4, seed=0, patience=2)
    refit = config.for_refit(history, examples=20)
    assert (refit.epochs, refit.plateau_epochs, refit.steps_per_epoch) == (5, (2, 4), 5)
    assert replace(config, keep_best=False).for_refit(history, 20).epochs == 7
    assert replace(config, score_to_beat=0).for_refit(history, 20).epochs == 0


def test_another_trainings_checkpoint_is_not_resumed(tmp_path, checkpoint_every_step):
    with pytest.raises(Killed):
        fit(tmp_path, kill_at=8, rate=0.01)
    assert len(fit(tmp_path)[3]) == 12


def test_the_best_epoch_is_kept_and_patience_ends_the_training(tmp_path):
    history, weights, snapshots, _ = fit(tmp_path, scores=[0.2, 0.2, 0.1, 0.9], patience=1)
    assert [row["dev_score"] for row in history] == [0.2, 0.2, 0.1]
    np.testing.assert_array_equal(weights, snapshots[1])


def test_the_last_epoch_is_kept_on_request(tmp_path):
    _, weights, snapshots, _ = fit(tmp_path, scores=[0.9, 0.1, 0.1, 0.1], keep_best=False)
    np.testing.assert_array_equal(weights, snapshots[-1])


def test_a_plateau_lowers_the_rate_also_across_a_kill(tmp_path, checkpoint_every_step):
    _, _, whole, _ = fit(tmp_path / "whole", scores=[0.9, 0.1, 0.1, 0.1], plateau_factor=0.0)
    assert not np.array_equal(whole[0], whole[1])
    np.testing.assert_array_equal(whole[1], whole[3])
    with pytest.raises(Killed):
        fit(tmp_path, scores=[0.9, 0.1], plateau_factor=0.0, kill_at=8)
    _, _, resumed, _ = fit(tmp_path, scores=[0.1, 0.1], plateau_factor=0.0)
    np.testing.assert_array_equal(resumed[-1], whole[-1])


def test_bucketed_batches_hold_each_example_once_and_few_mix_lengths():
    buckets = np.random.default_rng(0).choice([16, 32, 64], 100)
    batches = TrainingConfig(100, 1, 8, seed=0).batches(1, buckets)
    assert sorted(np.concatenate(batches)) == list(range(100))
    assert sum(len(set(buckets[batch])) > 1 for batch in batches) <= 2
    firsts = [buckets[batch[0]] for batch in batches]
    assert firsts != sorted(firsts)


def test_the_starting_weights_stay_if_no_epoch_beats_them(tmp_path):
    untrained = fit(tmp_path, rate=0.0)[1]
    np.testing.assert_array_equal(fit(tmp_path, scores=[0.1] * 4, score_to_beat=0.5)[1], untrained)


def test_rows_that_fill_the_last_batch_do_not_count(tmp_path):
    losses = [fit(tmp_path, dropout=0, rate=0.0, batch_size=n)[0][0]["loss"] for n in (7, 10)]
    assert losses[0] == pytest.approx(losses[1])


def test_accumulating_over_parts_of_a_batch_trains_as_the_whole_does(tmp_path):
    whole, parts = (fit(tmp_path, dropout=0, accumulation_steps=n)[2][-1] for n in (1, 3))
    np.testing.assert_allclose(parts, whole, atol=1e-6)


def test_a_diverging_training_stops_with_advice(tmp_path):
    with pytest.raises(InputError, match="Lower the learning rate"):
        fit(tmp_path, rate=1e30)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_recurrent_network_trains_compiled(precision):
    with building(0, precision):
        network = R2Gen(9, 4, 8, 8, heads=2, layer_count=1, memory_heads=2)
    step = training_step(network.cross_entropy, [adam(network.trainable_variables, 0.05)])
    batch = {
        "features": INPUTS.reshape(2, 5, 4),
        "tokens": np.array([[0, 3, 4, 0]] * 2),
        "mask": np.ones((2, 4), bool),
    }
    losses = [float(step(batch, np.ones(2, np.float32))[0]) for _ in range(20)]
    assert losses[-1] < losses[0] / 2


def test_two_devices_train_as_one_does():
    script = """
        import keras, numpy as np, tensorflow as tf
        from submission_kit.networks.decoder import building
        from submission_kit.networks.models.gpt import GPT
        from submission_kit.networks.training.optimisers import adam
        from submission_kit.networks.training.step import training_step

        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        tokens = np.random.default_rng(0).integers(0, 9, (4, 6))
        batch = {"tokens": tokens, "mask": np.arange(6) < np.array([[6], [2], [5], [3]])}
        results, reductions = [], []
        all_reduce = tf.distribute.ReplicaContext.all_reduce
        tf.distribute.ReplicaContext.all_reduce = lambda *a, **k: reductions.append(1) or all_reduce(*a, **k)
        for strategy in (tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])):
            reductions.clear()
            with strategy.scope(), building(0):
                network = GPT(9, 8, 2, 1, 6, dropout=0.0)
                update = adam(network.trainable_variables, 0.1, clip_norm=0.5)
                step = training_step(network.cross_entropy, [update._replace(optimizer=keras.optimizers.SGD(0.1))], accumulation_steps=2)
                losses = [step(batch, np.array([1, 1, 1, 0], "f")) for _ in range(2)]
            results.append(np.concatenate([np.ravel(part) for part in [losses, *network.get_weights()]]))
        np.testing.assert_allclose(*results, rtol=1e-6, atol=1e-6)
        assert len(reductions) == 2, "the gradients are summed once on each replica"
    """  # noqa: E501
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_r2gen_clips_each_element_and_then_adds_its_weight_decay():
    update = amsgrad([keras.Variable([2.0, 2.0])], 1e-4, 100, 0.1, weight_decay=0.01)
    np.testing.assert_allclose(update.adjust([np.array([-5, 0.05], "f")]), [[-0.08, 0.07]], 1e-6)
    update.optimizer.iterations.assign(100)
    assert float(update.optimizer.learning_rate) == pytest.approx(1e-5)


def test_the_norm_of_the_whole_gradient_is_clipped():
    clip = adam([], 1e-4, clip_norm=1.0).adjust
    np.testing.assert_allclose(clip([np.float32(3), np.float32(4)]), [0.6, 0.8], 1e-6)
    np.testing.assert_allclose(clip([np.float32(0.3)]), [0.3], 1e-6)


def test_m2ts_warm_up_is_far_from_its_peak_at_the_thesis_best_epoch():
    schedule = WarmUp(512**-0.5, 10_000, steps_per_epoch=41)
    assert float(schedule(11 * 41)) == pytest.approx(2e-5, rel=0.05)
    assert float(schedule(9760)) == pytest.approx(4.4e-4, rel=0.01)
