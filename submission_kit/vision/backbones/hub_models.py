"""DINOv2, ViT, SigLIP and BiomedCLIP from a model's folder, as KerasHub's backbones."""

from pathlib import Path

import keras
import keras_hub
from keras import layers, ops

from submission_kit.store.model_folder import read_tensors, weight_files
from submission_kit.vision.backbones import hub_weights
from submission_kit.vision.model_config import ModelConfig, read_model_config


def build_hub_model(folder: Path, *, patches: bool, pretrained: bool = True) -> keras.Model:
    """Pixels from 0 to 255 in. Out, the map of patch tokens, or the pooled vector as a 1 x 1 map.

    The pooled vector is what the model's own classifier or text tower is given.
    """
    config = read_model_config(folder)
    projection = layers.Dense(config.pooled_width, use_bias=False, name="projection")
    projection.build((None, config.dimensions.hidden_size))
    if config.library == "keras_hub":
        whole = keras_hub.models.Backbone.from_preset(str(folder), load_weights=pretrained)
        transformer = getattr(whole, "vision_encoder", whole)
    else:
        transformer = _new_transformer(config)
        if pretrained:
            hub_weights.load(transformer, projection, read_tensors(weight_files(folder)), config)
    if config.family == "dinov2":
        # KerasHub saves a table of positions that has been trained only about half of the time.
        transformer.embeddings.position_embeddings.trainable = False
        transformer.embeddings.interpolated_position_embeddings.trainable = False
    if config.family == "siglip" and patches:
        transformer = keras.Model(transformer.input, transformer.post_layer_norm.output)

    steps, count = config.preprocessing, config.grid**2
    pixels = keras.Input((steps.size, steps.size, 3))
    scaled = layers.Rescaling(list(steps.scale), list(steps.offset))(pixels)
    tokens = transformer({"images": scaled} if isinstance(transformer.input, dict) else scaled)
    if patches:
        features = tokens[:, -count:]
    elif config.family == "siglip":
        features = tokens
    elif config.family == "dinov2":
        mean_patch = ops.mean(tokens[:, -count:], axis=1)
        features = ops.concatenate([tokens[:, 0], mean_patch], axis=-1)
    else:
        features = projection(tokens[:, 0]) if config.projection else tokens[:, 0]
    side = config.grid if patches else 1
    feature_map = layers.Reshape((side, side, features.shape[-1]))(features)
    return keras.Model(pixels, feature_map, name=config.family)


def _new_transformer(config: ModelConfig) -> keras.Model:
    dimensions, size = config.dimensions, config.preprocessing.size
    shared = {
        "image_shape": (size, size, 3),
        "patch_size": dimensions.patch_size,
        "num_layers": dimensions.num_hidden_layers,
        "num_heads": dimensions.num_attention_heads,
        "hidden_dim": dimensions.hidden_size,
    }
    if config.family == "dinov2":
        return keras_hub.models.DINOV2Backbone(
            **shared,
            intermediate_dim=int(dimensions.hidden_size * dimensions.mlp_ratio),
            num_register_tokens=dimensions.num_register_tokens,
            use_swiglu_ffn=dimensions.use_swiglu_ffn,
            use_mask_token=False,
            position_embedding_shape=(size, size, 3),
        )
    if config.family == "siglip":
        return keras_hub.models.SigLIPVisionEncoder(
            **shared, intermediate_dim=dimensions.intermediate_size
        )
    return keras_hub.models.ViTBackbone(
        **shared, mlp_dim=dimensions.intermediate_size, layer_norm_epsilon=dimensions.layer_norm_eps
    )
