import pytest

from submission_kit import hardware, open_dataset


@pytest.fixture(scope="session")
def preset(tmp_path_factory):
    """A tiny Gemma 3 with random weights, saved by KerasHub. It knows the demo's words."""
    hardware.prepare()
    from submission_kit.captioners.vlm.toy import toy_backbone, toy_tokenizer
    from submission_kit.networks.decoder import building

    folder = tmp_path_factory.mktemp("preset")
    tokenizer = toy_tokenizer(study.caption for study in open_dataset("demo").train)
    with building(0):
        backbone = toy_backbone(tokenizer, width=64, layers=2, patch_size=8, pool_size=1)
    # Frozen at their initial scales, the layers would drown the image and be sure of no token.
    for weight in backbone.weights:
        if "position_embedding" in weight.path or "vision_input_projection" in weight.path:
            weight.assign(10 * weight)
        elif "post_" in weight.path:
            weight.assign(weight - 0.7)
    backbone.layer_norm.scale.assign([4.0] * 64)
    backbone.save_to_preset(folder)
    tokenizer.save_to_preset(folder)
    return folder
