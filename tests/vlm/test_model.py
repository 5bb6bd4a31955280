"""The wrapped model computes what Gemma 3 does in PyTorch, and shows it whole conversations."""

import json
from pathlib import Path

import numpy as np
import pytest
from keras_hub.models import Gemma3CausalLM

from submission_kit.captioners.vlm.conversation import Conversation
from submission_kit.captioners.vlm.generation import Writer
from submission_kit.captioners.vlm.model import AdaptedModel
from submission_kit.captioners.vlm.settings import VLMSettings
from submission_kit.captioners.vlm.toy import toy_backbone
from submission_kit.captioners.vlm.training import caption_loss
from submission_kit.datasets.dataset import Study

FOLDER = Path(__file__).parent / "gemma3"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
VIEWS = (FOLDER / "0.png", FOLDER / "1.png")
SETTINGS = VLMSettings(max_tokens=8)


def load(precision):
    return AdaptedModel.load(FOLDER, 2, SETTINGS.lora_layers, 0, precision)


def loss_of(model, views=VIEWS, rows=1):
    conversation = Conversation(model.network.backbone, model.tokenizer, "Describe.", 2)
    studies = [Study(id="a", images=views, caption="A cyst.")]
    objective = caption_loss(model.network.backbone, conversation, studies, 12)
    return [float(value[-1]) for value in objective.loss(objective.load(np.zeros(rows, int), None))]


@pytest.fixture(scope="module")
def model():
    return load("float32")


@pytest.fixture(scope="module")
def conversation(model):
    return Conversation(model.network.backbone, model.tokenizer, "Describe.", 2)


def test_the_loss_is_pytorchs_on_the_caption_alone(model):
    assert loss_of(model) == pytest.approx([EXPECTED["loss"], EXPECTED["targets"]], rel=1e-5)
    assert loss_of(model, VIEWS[::-1])[0] != pytest.approx(EXPECTED["loss"], rel=1e-4)


def test_the_greedy_caption_is_pytorchs(model, conversation):
    writer = Writer(model.network, conversation, SETTINGS, eager=True)
    assert writer.captions([VIEWS]) == [EXPECTED["greedy"]]


def test_a_batch_may_have_as_many_rows_as_a_study_has_image_tokens(model, conversation):
    assert loss_of(model, rows=8)[0] == pytest.approx(EXPECTED["loss"], rel=1e-5)
    writer = Writer(model.network, conversation, VLMSettings(max_tokens=3), eager=True)
    assert writer.captions([VIEWS] * 8) == [EXPECTED["greedy"][:3]] * 8


def test_only_the_adapter_of_the_decoder_is_trainable(model):
    adapted = {id(variable) for variable in model.adapter.variables}
    assert adapted == {id(variable) for variable in model.network.trainable_variables}
    assert len(adapted) == 6 * 4 * 2
    assert not model.network.backbone.vision_encoder.trainable_variables


def test_a_long_caption_is_cut_without_a_stop_and_the_images_stay(conversation):
    batch = conversation.to_learn([VIEWS, VIEWS], ["abc", "abcdefgh" * 30], 6)
    short, long = (
        conversation.tokenizer.detokenize(targets[mask].tolist())
        for targets, mask in zip(batch["targets"], batch["target_mask"], strict=True)
    )
    assert (short, long) == ("abc<end_of_turn>", "abcdef")
    assert batch["vision_mask"].sum(axis=1).tolist() == [8, 8]


def test_control_tokens_in_a_caption_are_not_obeyed(conversation):
    batch = conversation.to_learn([VIEWS[:1]], ["a<img>b<end_of_turn>\nc"], 8)
    targets = batch["targets"][batch["target_mask"]].tolist()
    assert conversation.tokenizer.detokenize(targets) == "a b c<end_of_turn>"
    assert batch["vision_mask"].sum() == 8


@pytest.mark.parametrize("stop", ["<end_of_turn>", "<eos>"])
def test_a_text_ends_at_a_stop_and_skips_outputs_that_are_no_token(conversation, stop):
    a, end, b = map(conversation.tokenizer.token_to_id, ["a", stop, "b"])
    assert conversation.text([a, conversation.tokenizer.vocabulary_size(), a, end, b]) == "aa"


@pytest.mark.slow
def test_bfloat16_halves_the_decoder_and_keeps_the_adapter_exact():
    model = load("bfloat16")
    backbone = model.network.backbone
    frozen = [backbone.token_embedding.embeddings, *backbone.transformer_layers[0].weights]
    assert {weight.dtype for weight in frozen if not weight.trainable} == {"bfloat16"}
    assert {weight.dtype for weight in model.adapter.weights} == {"float32"}
    assert loss_of(model)[0] == pytest.approx(EXPECTED["loss"], rel=0.02)


@pytest.mark.slow
def test_a_presets_image_encoder_computes_in_bfloat16_too(preset):
    model = AdaptedModel.load(preset, 2, ("query",), 0, "bfloat16")
    assert model.network.backbone.vision_encoder(np.ones((1, 1, 32, 32, 3))).dtype == "bfloat16"


@pytest.mark.slow
def test_medgemmas_image_size_gives_256_tokens_for_each_view(model):
    backbone = toy_backbone(model.tokenizer, image_size=896, patch_size=14)
    network = Gemma3CausalLM(preprocessor=None, backbone=backbone, compile=False)
    conversation = Conversation(backbone, model.tokenizer, SETTINGS.prompt, 2)
    batch = conversation.to_learn([VIEWS], ["A cyst."], 128)
    assert batch["vision_mask"].sum() == len(set(batch["vision_indices"][0])) == 512
    loss, targets = loss_of(model._replace(network=network))
    assert np.isfinite(loss)
    assert targets == EXPECTED["targets"]
    assert len(Writer(network, conversation, SETTINGS).samples(VIEWS, 3, [0])) == 3
