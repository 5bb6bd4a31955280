"""The compiled paths that a trial, which compiles nothing, does not reach."""

from pathlib import Path

import numpy as np
import pytest

from submission_kit.networks.decoder import building
from submission_kit.networks.generation import CaptionGenerator, Decoding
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
BEAM = Decoding(width=6, rule="frozen")


def generator_of(network, inputs):
    def load_images(studies, random):
        return inputs[[STUDIES.index(views) for views in studies]]

    return CaptionGenerator(network, WORDS, load_images, steps=3)


def fit(generator, objective, folder):
    network = generator.network
    groups = [adam(network.trainable_variables, 3e-3)]
    train(network, objective, groups, TrainingConfig(2, 150, 2, 0), folder=folder, key="test")
    return [best.text for (best,) in generator.generate(STUDIES, BEAM)]


def test_reward_alone_teaches_words_of_each_studys_own_report(tmp_path):
    with building(0):
        network = M2T(WORDS.size, 2, 32, 32, heads=2, layer_count=1, memory_slots=2)
    generator = generator_of(network, np.eye(2, dtype=np.float32)[:, None].repeat(2, axis=1))
    texts = fit(generator, self_critical(generator, STUDIES, REPORTS, BEAM), tmp_path)
    assert texts == REPORTS


def test_the_cnn_trains_with_its_decoder(tmp_path):
    with building(0):
        decoder = M2T(WORDS.size, 32, 32, 32, heads=2, layer_count=1, memory_slots=2)
        network = FromPixels(decoder, build_resnet((1, 1), width=4, size=32))
    before = network.eyes.get_weights()
    generator = generator_of(
        network, np.random.default_rng(0).integers(0, 256, (2, 2, 32, 32, 3), "u1")
    )
    captions = [[WORDS.start_id, *row, WORDS.end_id] for row in WORDS.encode(REPORTS)]
    assert (
        fit(generator, cross_entropy(generator, STUDIES, captions, bucketed=False), tmp_path)
        == REPORTS
    )
    assert not any(map(np.array_equal, before, network.eyes.get_weights(), strict=True))
