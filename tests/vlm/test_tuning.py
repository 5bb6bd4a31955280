"""The whole path, on a tiny model of MedGemma's class that is saved as a KerasHub preset."""

import shutil
from typing import get_args

import pytest
from safetensors.numpy import load_file

import submission_kit
from evaluator import read_captions
from submission_kit.captioners.vlm.settings import LayerName
from submission_kit.networks.training import checkpoints
from submission_kit.pipeline.caption import _restored, stored_nodes

pytestmark = pytest.mark.slow

SHORT = {"rank": 4, "epochs": 2, "batch_size": 32, "passes": 2, "max_tokens": 16, "dev_studies": 8}
LEARNING = {
    "epochs": 20,
    "batch_size": 8,
    "passes": 1,
    "max_tokens": 20,
    "lora_layers": get_args(LayerName),
}


def tune(preset, folder, settings, **options):
    overrides = {"model": str(preset), "prompt": "A", "learning_rate": 5e-3, **settings}
    return submission_kit.run("vlm", "demo", folder, overrides=overrides, **options)


@pytest.fixture(scope="module")
def learned(preset, tmp_path_factory):
    # The validation set serves as dev, since the usual ten studies choose an epoch by chance.
    return tune(preset, tmp_path_factory.mktemp("learned"), LEARNING, split="given")


@pytest.fixture(scope="module")
def studies():
    return submission_kit.open_dataset("demo").test


def test_it_learns_the_demo_from_the_images(learned):
    record = learned.record
    ours, controls = record.scores["test"][record.main_score], record.controls["test"]
    assert ours > controls.constant[record.main_score] + 0.15
    assert ours > controls.shuffled + 0.15


def test_only_the_two_adapters_are_stored(learned):
    large = [path for path in learned.folder.rglob("*") if path.stat().st_size > 50_000]
    assert [path.name for path in large] == ["adapter.safetensors"] * 2
    first, refit = map(load_file, large)
    assert all("lora_kernel" in name for name in first)
    # In each of two blocks, A has a row for each head and input, and B a column for each output.
    attention, feed_forward = (4 + 2 + 2) * 64 + 3 * 16 + 4 * 16 + 64, 3 * (64 + 128)
    parameters = 2 * 16 * (attention + feed_forward)
    assert large[0].stat().st_size == pytest.approx(4 * parameters, rel=0.03)
    assert all((first[name] != refit[name]).any() for name in first)


def test_a_moved_folder_captions_and_continues_a_text(learned, studies, tmp_path):
    moved = shutil.copytree(learned.folder, tmp_path / "moved")
    written = read_captions(moved / "test.tsv")
    views = [study.images for study in studies]
    texts = [prediction.text for prediction in submission_kit.caption(moved, views)]
    assert texts == [written[study.id] for study in studies]

    words = texts[0].split(" ")
    for prefix in (" ".join(words[:3]), " ".join(words[:3]) + " "):
        (continued,) = submission_kit.caption(moved, views[:1], prefix=prefix)
        assert continued.text == texts[0]


def test_candidates_begin_with_the_prediction_and_depend_on_their_study_alone(learned, studies):
    views = [study.images for study in studies[:3]]
    nodes = stored_nodes(learned, trust_code=False)
    captioner = _restored(learned, nodes, views).root
    candidates = captioner.candidates(views, 12, final=True)
    assert [own[0] for own in candidates] == captioner.predict(views, final=True)
    assert all(len({candidate.text for candidate in own}) == len(own) <= 12 for own in candidates)
    assert sum(map(len, candidates)) > len(views)
    assert captioner.candidates(views[::-1], 12, final=True) == candidates[::-1]


def test_a_killed_prediction_goes_on_from_its_finished_batches(learned, monkeypatch):
    from submission_kit.captioners.vlm.generation import Writer

    views = [study.images for study in submission_kit.open_dataset("demo").train[:40]]
    captioner = _restored(learned, stored_nodes(learned, trust_code=False), views).root
    whole, texts, batches = captioner.predict(views, final=True), Writer._texts, []

    def die_in_the_third_batch(writer, tokens):
        batches.append(tokens)
        if len(batches) == 3:
            raise KeyboardInterrupt
        return texts(writer, tokens)

    monkeypatch.setattr("submission_kit.captioners.vlm.captioner.FEWEST_STUDIES_KEPT", 1)
    monkeypatch.setattr(Writer, "_texts", die_in_the_third_batch)
    with pytest.raises(KeyboardInterrupt):
        captioner.predict(views, final=True)
    assert captioner.predict(views, final=True) == whole
    assert len(batches) == 4  # Of the three, only the last was done twice.
    assert captioner.predict(views[::-1], final=True) == whole[::-1]


def test_a_killed_training_and_refit_resume_to_the_same_adapters(
    preset, tmp_path, monkeypatch, capsys
):
    def adapters(result):
        return [path.read_bytes() for path in sorted(result.folder.rglob("adapter.safetensors"))]

    monkeypatch.setenv("SUBMISSION_KIT_CACHE", str(tmp_path / "one cache"))
    whole = tune(preset, tmp_path / "whole", SHORT, precision="bfloat16")

    save, sizes, killed = checkpoints.Checkpoint.save, [], set()

    def save_and_die_once(checkpoint, state, best):
        save(checkpoint, state, best)
        sizes.append(checkpoint.path.stat().st_size)
        if state.history and state.step == 2 and checkpoint.path not in killed:
            killed.add(checkpoint.path)
            raise KeyboardInterrupt

    monkeypatch.setenv("SUBMISSION_KIT_CACHE", str(tmp_path / "another cache"))
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "save", save_and_die_once)
    for _ in ("training", "refit"):
        with pytest.raises(KeyboardInterrupt):
            tune(preset, tmp_path / "killed", SHORT, precision="bfloat16")
    resumed = tune(preset, tmp_path / "killed", SHORT, precision="bfloat16")
    assert capsys.readouterr().err.count("resuming in epoch 2") == 2
    assert adapters(resumed) == adapters(whole)
    # The adapter, its best copy and AdamW's two moments.
    assert max(sizes) < 4.1 * len(adapters(whole)[0])
