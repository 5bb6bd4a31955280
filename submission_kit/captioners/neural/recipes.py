"""The recipes of the kit's own neural captioners, after their original programs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
from safetensors.numpy import load_file

from evaluator.text.preprocessing import r2gen_vocabulary
from submission_kit.captioners.neural.image_input import ImageInput
from submission_kit.captioners.neural.recipe import Recipe, SelfCritical
from submission_kit.captioners.neural.settings import TransformerSettings
from submission_kit.captioners.neural.text import SCHEMES, TextScheme, collapse_repeats
from submission_kit.networks.conversion import Tensors, load_gpt2, load_original, r2gen_resnet
from submission_kit.networks.decoder import Decoder
from submission_kit.networks.models import M2T, RECURRENT, FromPixels, R2Gen, VisualGPT
from submission_kit.networks.tokenizers import BytePairs, Tokenizer, Words
from submission_kit.networks.training import optimisers
from submission_kit.networks.training.optimisers import Variables, adam
from submission_kit.networks.training.step import ParameterGroup
from submission_kit.store.pth import read_pth
from submission_kit.store.weights import Source, Weights
from submission_kit.vision.backbones.building import freeze_all_but

if TYPE_CHECKING:
    from submission_kit.captioners.neural.m2t import M2TSettings
    from submission_kit.captioners.neural.r2gen import R2GenSettings
    from submission_kit.captioners.neural.recurrent import RecurrentSettings
    from submission_kit.captioners.neural.visualgpt import VisualGPTSettings

# Makes the optimiser of some variables, given the steps in an epoch.
Optimiser = Callable[[Variables, int], ParameterGroup]


def recurrent(settings: RecurrentSettings) -> Recipe:
    text = SCHEMES[settings.text]

    def network(tokenizer: Tokenizer, images: ImageInput) -> Decoder:
        backbone = images.new_backbone()
        decoder = RECURRENT[settings.network](
            tokenizer.size,
            images.feature_dim(backbone),
            settings.hidden_dim,
            settings.embedding_dim,
        )
        blocks = settings.tuned_blocks if settings.fine_tune_cnn else 0
        if backbone and blocks != "all":
            freeze_all_but(backbone, blocks)
        return _with_backbone(decoder, backbone, images)

    def groups(network: Decoder, steps_per_epoch: int) -> list[ParameterGroup]:
        rate, decay = settings.learning_rate, settings.decay_epochs * steps_per_epoch
        return [
            adam(network.trainable_variables, optimisers.stepped(rate, decay) if decay else rate)
        ]

    return Recipe(
        text=text,
        tokenizer=partial(_frequent_words, text, settings.minimum_count, most=settings.most_words),
        network=network,
        optimisers=groups,
        training={"keep_best": settings.keep_best},
        bucketed=True,
        drop_long=settings.long_captions == "drop",
    )


def r2gen(settings: R2GenSettings, weights: Mapping[Source, Weights]) -> Recipe:
    def tokenizer(captions: Sequence[str]) -> Tokenizer:
        return Words.in_r2gen_order(r2gen_vocabulary(captions, settings.minimum_count))

    def decoder(tokenizer: Tokenizer, **sizes: Any) -> Decoder:
        own = _named(settings, "memory_slots", "memory_heads", "patch_dropout")
        return R2Gen(tokenizer.size, **sizes, **own)

    def amsgrad(rate: float, variables: Variables, steps_per_epoch: int) -> ParameterGroup:
        decay_steps = settings.decay_epochs * steps_per_epoch
        limits = (settings.clip_value, settings.weight_decay)
        return optimisers.amsgrad(variables, rate, decay_steps, *limits)

    return Recipe(
        text=SCHEMES[settings.text],
        tokenizer=tokenizer,
        network=partial(_transformer, settings, weights, decoder, cnn_of=r2gen_resnet),
        optimisers=_decoder_and_cnn(
            partial(amsgrad, settings.learning_rate), partial(amsgrad, settings.cnn_learning_rate)
        ),
        rule="archive",
        training={"patience": settings.patience},
        self_critical=_self_critical(settings),
        fixed_vocabulary=bool(settings.checkpoint),
    )


def m2t(settings: M2TSettings, weights: Mapping[Source, Weights]) -> Recipe:
    text = replace(SCHEMES[settings.text], tidy=collapse_repeats)

    def decoder(tokenizer: Tokenizer, **sizes: Any) -> Decoder:
        slots, positions = settings.memory_slots, settings.max_words + 1
        return M2T(tokenizer.size, **sizes, memory_slots=slots, max_positions=positions)

    def warmed_up(variables: Variables, steps_per_epoch: int) -> ParameterGroup:
        scale = settings.learning_rate * settings.hidden_dim**-0.5
        schedule = optimisers.WarmUp(scale, settings.warmup_steps, steps_per_epoch)
        return optimisers.warmed_up_adam(variables, schedule)

    return Recipe(
        text=text,
        tokenizer=partial(_frequent_words, text, settings.minimum_count),
        network=partial(_transformer, settings, weights, decoder),
        optimisers=_decoder_and_cnn(warmed_up, _steady_adam(settings.cnn_learning_rate)),
        rule="frozen",
        training={"patience": settings.patience, "drop_last": True},
        self_critical=_self_critical(settings),
        fixed_vocabulary=bool(settings.checkpoint),
    )


def visualgpt(settings: VisualGPTSettings, weights: Mapping[Source, Weights]) -> Recipe:
    text = replace(SCHEMES[settings.text], tidy=collapse_repeats)
    gpt2 = {name: weights[file].path for name, file in settings.gpt2().items() if file in weights}

    def tokenizer(captions: Sequence[str]) -> Tokenizer:
        if gpt2:
            return BytePairs.read(gpt2).for_visualgpt()
        return _frequent_words(text, settings.minimum_count, captions)

    def decoder(tokenizer: Tokenizer, **sizes: Any) -> Decoder:
        sizes |= {"padding_id": tokenizer.padding_id, "threshold": settings.threshold}
        network = VisualGPT(tokenizer.size, **sizes)
        if path := gpt2.get("model.safetensors"):
            load_gpt2(network, load_file(path), path)
        return network

    return Recipe(
        text=text,
        tokenizer=tokenizer,
        network=partial(_transformer, settings, weights, decoder),
        optimisers=_decoder_and_cnn(
            _steady_adam(settings.learning_rate, settings.clip_norm),
            _steady_adam(settings.cnn_learning_rate, settings.clip_norm),
        ),
        rule="frozen",
        training={"patience": settings.patience, "drop_last": True},
        self_critical=_self_critical(settings, settings.clip_norm),
        fixed_vocabulary=bool(settings.checkpoint),
    )


def _transformer(
    settings: TransformerSettings,
    weights: Mapping[Source, Weights],
    new_decoder: Callable[..., Decoder],
    tokenizer: Tokenizer,
    images: ImageInput,
    cnn_of: Callable[[Tensors, Path], keras.Model] | None = None,
) -> Decoder:
    """A decoder of the settings' sizes. `cnn_of` reads the encoder out of a checkpoint."""
    path = next((weights[file].path for file in settings.checkpoints() if file in weights), None)
    tensors = read_pth(path) if path else {}
    backbone = cnn_of(tensors, path) if cnn_of and path else images.new_backbone()
    sizes = _named(settings, "hidden_dim", "inner_dim", "heads", "layer_count", "dropout")
    decoder = new_decoder(tokenizer, feature_dim=images.feature_dim(backbone), **sizes)
    if path:
        load_original(decoder, tensors, path)
    return _with_backbone(decoder, backbone, images)


def _with_backbone(decoder: Decoder, backbone: keras.Model | None, images: ImageInput) -> Decoder:
    return FromPixels(decoder, backbone, images.spec.architecture.scaling) if backbone else decoder


def _decoder_and_cnn(
    for_decoder: Optimiser, for_cnn: Optimiser
) -> Callable[[Decoder, int], list[ParameterGroup]]:
    def groups(network: Decoder, steps_per_epoch: int) -> list[ParameterGroup]:
        if not isinstance(network, FromPixels):
            return [for_decoder(network.trainable_variables, steps_per_epoch)]
        return [
            for_decoder(network.decoder.trainable_variables, steps_per_epoch),
            for_cnn(network.eyes.trainable_variables, steps_per_epoch),
        ]

    return groups


def _steady_adam(rate: float, clip_norm: float | None = None) -> Optimiser:
    return lambda variables, _: adam(variables, rate, clip_norm)


def _self_critical(
    settings: TransformerSettings, clip_norm: float | None = None
) -> SelfCritical | None:
    def optimiser(network: Decoder) -> ParameterGroup:
        return adam(network.trainable_variables, settings.self_critical_rate, clip_norm)

    stage = SelfCritical(optimiser, settings.self_critical_batch_size)
    return stage if settings.self_critical else None


def _frequent_words(
    text: TextScheme, minimum_count: int, captions: Sequence[str], most: int = 0
) -> Words:
    return Words.by_frequency(map(text.clean, captions), minimum_count, most or None)


def _named(settings: TransformerSettings, *names: str) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names}
