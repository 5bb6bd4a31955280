"""The compiled paths that a trial, which compiles nothing, does not reach."""

from pathlib import Path

import numpy as np
import pytest

from submission_kit.networks.decoder import building
from submission_kit.networks.generation import CaptionGenerator
from submission_kit.networks.models.from_pixels import FromPixels
from submission_kit.networks.models.m2t import M2T
from submission_kit.networks.tokenizers import Words
from submission_kit.networks.training.config import TrainingConfig
from submission_kit.networks.training.loop import train
from submission_kit.networks.training.objectives import cross_entropy, self_critical
from submission_kit.networks.training.optimisers import adam
from submission_kit.vision.backbones.resnet import build_resnet

pytestmark = pytest.mark.slow
REPORTS = ["clear lungs", "large heart"]
STUDIES = [(Path("0"),), (Path("1"),)]
WORDS = Words.by_frequency(REPORTS, 1)


def writer_of(network, inputs):
    def look(studies, generator):
        return inputs[[STUDIES.index(views) for views in studies]]

    return CaptionGenerator(network, WORDS, look, width=6, steps=3, rule="frozen")


def fit(writer, task, folder):
    network = writer.network
    updates = [adam(network.trainable_variables, 3e-3)]
    train(network, task, updates, TrainingConfig(2, 150, 2, 0), folder=folder, identity=0)
    return [text for text, _ in writer.write(STUDIES)]


def test_reward_alone_teaches_words_of_each_studys_own_report(tmp_path):
    with building(0):
        network = M2T(WORDS.size, 2, 32, 32, heads=2, layer_count=1, memory_slots=2)
    writer = writer_of(network, np.eye(2, dtype=np.float32)[:, None].repeat(2, axis=1))
    texts = fit(writer, self_critical(writer, STUDIES, REPORTS), tmp_path)
    assert texts == REPORTS


def test_the_cnn_trains_with_its_decoder(tmp_path):
    with building(0):
        decoder = M2T(WORDS.size, 32, 32, 32, heads=2, layer_count=1, memory_slots=2)
        network = FromPixels(decoder, build_resnet((1, 1), width=4, size=32))
    before = network.eyes.get_weights()
    writer = writer_of(network, np.random.default_rng(0).integers(0, 256, (2, 2, 32, 32, 3), "u1"))
    captions = [[WORDS.start_id, *row, WORDS.end_id] for row in WORDS.encode(REPORTS)]
    assert (
        fit(writer, cross_entropy(writer, STUDIES, captions, bucketed=False), tmp_path) == REPORTS
    )
    assert not any(map(np.array_equal, before, network.eyes.get_weights()))
