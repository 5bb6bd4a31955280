"""The encoders as Keras models that take 8-bit RGB pixels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import keras
from safetensors import SafetensorError
from safetensors.numpy import load_file

from evaluator.errors import InputError
from submission_kit.vision.backbones.dinov2 import build_dinov2, load_dinov2
from submission_kit.vision.backbones.resnet import build_resnet, load_resnet
from submission_kit.vision.backbones.timm_weights import load_densenet, load_inception_resnet
from submission_kit.vision.encoders import ENCODERS, FeatureSpec, HubEncoder, Scaling
from submission_kit.vision.preprocessing import IMAGENET

IMAGENET_MEAN, IMAGENET_DEVIATION = IMAGENET
CAFFE_MEAN = (103.939, 116.779, 123.68)

OWN_BACKBONES: dict[str, Callable[..., keras.Model]] = {
    "TorchResNet101": partial(build_resnet, (3, 4, 23, 3)),
    "TorchResNet50": partial(build_resnet, (3, 4, 6, 3)),
    "DINOv2": build_dinov2,
}
HUB_LOADERS = {
    "DenseNet121": load_densenet,
    "DenseNet201": load_densenet,
    "InceptionResNetV2": load_inception_resnet,
    "TorchResNet101": load_resnet,
    "TorchResNet50": load_resnet,
    "DINOv2": load_dinov2,
}
TRANSFORMER_BLOCKS = {"DINOV2Layer", "ViTEncoderBlock", "SigLIPEncoderLayer"}


def build_backbone(name: str, weights: Path | None, *, patches: bool = False) -> keras.Model:
    """Scaled pixels in, the last feature map out. Without `weights` they are random.

    A model from the hub or a folder gives a 1 x 1 map, unless it is asked for its `patches`.
    """
    encoder = FeatureSpec(name).architecture
    if isinstance(encoder, HubEncoder):
        return _hub_backbone(name, encoder, weights, patches)
    size = encoder.size
    if name in OWN_BACKBONES:
        backbone = OWN_BACKBONES[name](size=size)
    else:
        application = getattr(keras.applications, name)
        backbone = application(include_top=False, weights=None, input_shape=(size, size, 3))
    whole = backbone
    if last := ENCODERS[name].last_layer:
        backbone = keras.Model(whole.input, whole.get_layer(last).output, name=whole.name)
    if weights is not None:
        # Keras's published `.h5` files fit only the whole model. A tagger saves the part in use.
        _load(backbone if weights.name.endswith(".weights.h5") else whole, name, weights)
    return _with_imagenet_rescaling(backbone) if name.startswith("EfficientNet") else backbone


def freeze_all_but(backbone: keras.Model, blocks: int) -> None:
    """Leave only the last `blocks` trainable. Frozen layers keep their batch statistics too.

    A block ends where branches join. In a network without branches, each weighted layer is one.
    """
    if stack := _transformer_blocks(backbone):
        last = {id(variable) for block in stack[::-1][:blocks] for variable in block.weights}
        for variable in backbone.trainable_weights if blocks < len(stack) else ():
            variable.trainable = id(variable) in last
        return
    layers = backbone.layers
    joins = [at for at, layer in enumerate(layers[1:], 1) if isinstance(layer.input, list | tuple)]
    ends = joins or [at for at, layer in enumerate(layers) if layer.weights]
    if blocks < len(ends):
        for layer in layers[: ends[-blocks - 1] + 1] if blocks else layers:
            layer.trainable = False


def _transformer_blocks(layer: keras.Layer) -> list[keras.Layer]:
    """KerasHub's blocks in order. It nests them in layers of its own."""
    if type(layer).__name__ in TRANSFORMER_BLOCKS:
        return [layer]
    inner = layer._flatten_layers(include_self=False, recursive=False)
    return [block for child in inner for block in _transformer_blocks(child)]


def build_encoder(name: str, weights: Path | None, *, patches: bool = False) -> keras.Model:
    """Pixels from 0 to 255 in; the average of the last map out, or its patches row by row."""
    encoder = FeatureSpec(name, patches=patches).architecture
    pixels = keras.Input((encoder.size, encoder.size, 3), name="pixels")
    grid = build_backbone(name, weights, patches=patches)(scale_pixels(pixels, encoder.scaling))
    head = (
        keras.layers.Reshape((-1, encoder.width))
        if patches
        else keras.layers.GlobalAveragePooling2D()
    )
    return keras.Model(pixels, head(grid), name="encoder")


def scale_pixels(pixels: keras.KerasTensor, scaling: Scaling) -> keras.KerasTensor:
    """The input scaling that `keras.applications` documents for each family."""
    if scaling == "torch":
        scale = [1 / (255 * deviation) for deviation in IMAGENET_DEVIATION]
        offset = [
            -mean / spread for mean, spread in zip(IMAGENET_MEAN, IMAGENET_DEVIATION, strict=True)
        ]
        return keras.layers.Rescaling(scale, offset)(pixels)
    if scaling == "tf":
        return keras.layers.Rescaling(1 / 127.5, -1.0)(pixels)
    if scaling == "caffe":
        blue_first = keras.ops.flip(pixels, axis=-1)
        return keras.layers.Rescaling(1.0, [-mean for mean in CAFFE_MEAN])(blue_first)
    return pixels


def _with_imagenet_rescaling(backbone: keras.Model) -> keras.Model:
    """Add the division that EfficientNet's ImageNet weights expect after its own normalisation.

    Keras puts it in only when it downloads the weights itself.
    """
    rescale = keras.layers.Rescaling([deviation**-0.5 for deviation in IMAGENET_DEVIATION])

    def call(layer: keras.Layer, *inputs: object, **options: object) -> keras.KerasTensor:
        output = layer(*inputs, **options)
        return rescale(output) if isinstance(layer, keras.layers.Normalization) else output

    return keras.models.clone_model(
        backbone, clone_function=lambda layer: layer, call_function=call
    )


def _hub_backbone(
    name: str, encoder: HubEncoder, weights: Path | None, patches: bool
) -> keras.Model:
    """`weights` is the model's folder, or the file that fine-tuning it has left."""
    from submission_kit.vision.backbones.hub_models import build_hub_model

    if weights is not None and weights.is_dir():
        with _as_input_error(name, weights):
            return build_hub_model(weights, patches=patches)
    backbone = build_hub_model(encoder.model.folder(), patches=patches, pretrained=False)
    if weights is not None:
        _load(backbone, name, weights)
    return backbone


def _load(backbone: keras.Model, name: str, weights: Path) -> None:
    with _as_input_error(name, weights):
        if weights.suffix == ".safetensors":
            HUB_LOADERS[name](backbone, load_file(weights))
        else:
            backbone.load_weights(weights)


@contextmanager
def _as_input_error(name: str, weights: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, OSError, SafetensorError) as error:
        raise InputError(
            f"{weights} does not hold weights for {name} without its classifier: "
            f"{str(error).splitlines()[0]}"
        ) from error
