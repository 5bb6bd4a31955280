"""Writes tests/golden/hub_encoders.json: what transformers and open_clip make of invented pictures.

Run it in an environment with torch, transformers and open_clip. The tests take only `pictures` and
`random_tensors` from here, so the small models' weights need not be stored.
"""

import json
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

KEPT_VALUES = 24
SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8}
OPEN_CLIP_CONFIG = {
    "model_cfg": {
        "embed_dim": 20,
        # BiomedCLIP's, except that it has vit_base_patch16_224.
        "vision_cfg": {
            "timm_model_name": "vit_tiny_patch16_224",
            "timm_model_pretrained": False,
            "timm_pool": "",
            "timm_proj": "linear",
            "image_size": 224,
        },
    },
    "preprocess_cfg": {"mean": [0.48, 0.46, 0.41], "std": [0.27, 0.26, 0.28]},
}


def pictures():
    """A wide one and a tall one, whose centre crops fall between two pixels."""
    for height, width in ((300, 413), (181, 120)):
        y, x, channel = np.indices((height, width, 3))
        waves = np.sin(0.05 * x + channel) + np.sin(0.083 * y) + np.sin(0.002 * x * y)
        yield Image.fromarray(np.uint8(127 + 42 * waves))


def random_tensors(shapes):
    tensors = {}
    for name, shape in shapes.items():
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(size=shape)
        is_gain = "norm" in name and name.endswith("weight")
        is_kernel = name.endswith("weight") and len(shape) > 1
        spread = np.prod(shape[1:]) ** -0.5 if is_kernel else 0.3
        tensors[name] = np.asarray(is_gain + spread * values, np.float32)
    return tensors


def sample(features):
    """Evenly spaced values of each picture's features."""
    flat = np.reshape(features, (len(features), -1))
    return flat[:, np.linspace(0, flat.shape[1] - 1, KEPT_VALUES).astype(int)]


def _randomised(model):
    import torch

    shapes = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    model.load_state_dict({k: torch.tensor(v) for k, v in random_tensors(shapes).items()})
    return shapes


def _rounded(**features):
    return {name: sample(np.asarray(of, float)).round(5).tolist() for name, of in features.items()}


def _outputs(model, processor):
    import torch

    pixels = processor(list(pictures()), return_tensors="pt").pixel_values
    output = model.eval()(pixels)
    tokens = output.last_hidden_state
    patches = tokens[:, -((pixels.shape[-1] // model.config.patch_size) ** 2) :]
    pooled = tokens[:, 0]
    if model.config.model_type.startswith("dinov2"):
        pooled = torch.cat([pooled, patches.mean(1)], 1)
    elif model.config.model_type.startswith("siglip"):
        pooled = output.pooler_output
    return _rounded(pooled=pooled, patches=patches)


def _small_transformers():
    import transformers as t

    square = {"height": 32, "width": 32}
    cropping = t.BitImageProcessor(size={"shortest_edge": 36}, crop_size=square)
    registers = t.Dinov2WithRegistersConfig(**SMALL, image_size=56, use_swiglu_ffn=True)
    vit = t.ViTConfig(**SMALL, image_size=32, intermediate_size=24)
    tower = SMALL | {"image_size": 32, "intermediate_size": 24}
    siglip = t.SiglipVisionModel(t.SiglipVisionConfig(**tower))
    for name, model, processor in (
        ("dinov2", t.Dinov2Model(t.Dinov2Config(**SMALL, image_size=56)), cropping),
        ("registers", t.Dinov2WithRegistersModel(registers), cropping),
        ("vit", t.ViTModel(vit), t.ViTImageProcessor(size=square)),
        ("siglip", siglip, t.SiglipImageProcessor(size=square)),
    ):
        config = model.config.to_diff_dict()
        if name == "siglip":  # As Google publishes it, beside a text tower.
            config = {"model_type": "siglip", "vision_config": tower}
        files = {"config.json": config, "preprocessor_config.json": processor.to_dict()}
        yield name, {"files": files, "shapes": _randomised(model)} | _outputs(model, processor)


def _open_clip(config):
    import torch
    from open_clip.model import _build_vision_tower
    from open_clip.transform import PreprocessCfg, image_transform_v2

    model = torch.nn.ModuleDict({"visual": _build_vision_tower(**config["model_cfg"])}).eval()
    shapes = _randomised(model)
    transform = image_transform_v2(PreprocessCfg(224, **config["preprocess_cfg"]), is_train=False)
    pixels = torch.stack([transform(picture) for picture in pictures()])
    patches = model.visual.trunk.forward_features(pixels)[:, 1:]
    features = _rounded(pooled=model.visual(pixels), patches=patches)
    return {"files": {"open_clip_config.json": config}, "shapes": shapes} | features


def main():
    import torch
    from transformers import AutoImageProcessor, AutoModel, SiglipImageProcessor, SiglipVisionModel

    torch.set_grad_enabled(False)
    cases = dict(_small_transformers()) | {"open_clip": _open_clip(OPEN_CLIP_CONFIG)}
    for name in ("facebook/dinov2-small", "google/vit-base-patch16-224"):
        processor = AutoImageProcessor.from_pretrained(name, use_fast=False)
        cases[name] = _outputs(AutoModel.from_pretrained(name), processor)
    name = "google/siglip-base-patch16-224"
    processor = SiglipImageProcessor.from_pretrained(name)
    cases["SigLIP"] = _outputs(SiglipVisionModel.from_pretrained(name), processor)
    golden = Path(__file__).parents[1] / "golden/hub_encoders.json"
    golden.write_text(json.dumps(cases, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
