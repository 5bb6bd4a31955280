"""Writes tests/vlm/gemma3: a random Gemma 3 saved by transformers, and what PyTorch computes.

Run it with torch and transformers 4.53. It keeps the folder's tokenizer.model, a toy tokenizer.
"""

import json
from pathlib import Path

import numpy as np
import sentencepiece
import torch
from PIL import Image
from transformers import Gemma3Config, Gemma3ForConditionalGeneration, Gemma3ImageProcessor

FOLDER = Path(__file__).parent / "gemma3"
PROMPT, CAPTION, NEW_TOKENS = "Describe.", "A cyst.", 8

tokenizer = sentencepiece.SentencePieceProcessor(str(FOLDER / "tokenizer.model"))
sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
config = Gemma3Config(
    # As in MedGemma, the sixth layer attends globally and with scaled positions.
    text_config=sizes
    | {"num_hidden_layers": 6, "num_key_value_heads": 1, "head_dim": 8, "query_pre_attn_scalar": 8}
    | {"vocab_size": len(tokenizer), "sliding_window": 1024}
    | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    vision_config=sizes
    | {"num_hidden_layers": 1, "image_size": 32, "patch_size": 4, "vision_use_head": False},
    mm_tokens_per_image=4,
    image_token_index=tokenizer["<img>"],
    attn_implementation="eager",
)
torch.manual_seed(0)
model = Gemma3ForConditionalGeneration(config).eval().requires_grad_(False)
for weight in model.parameters():
    weight.normal_(std=0.3)
model.to(torch.bfloat16).save_pretrained(FOLDER)
model = Gemma3ForConditionalGeneration.from_pretrained(FOLDER, attn_implementation="eager")
processor = Gemma3ImageProcessor(size={"height": 32, "width": 32})
processor.save_pretrained(FOLDER)
(FOLDER / "generation_config.json").unlink()

random = np.random.default_rng(0)
images = [Image.fromarray(random.integers(0, 256, (6, 9, 3), np.uint8)) for _ in range(2)]
images = [image.resize((90, 60)) for image in images]
for number, image in enumerate(images):
    image.save(FOLDER / f"{number}.png")
pixels = processor(images, return_tensors="pt")["pixel_values"]

image = "\n\n<start_of_image>" + "<img>" * 4 + "<end_of_image>\n\n"
request = f"<start_of_turn>user\n{image * 2}{PROMPT}<end_of_turn>\n<start_of_turn>model\n"
prompt = tokenizer.encode(request, add_bos=True)


@torch.no_grad()
def log_probabilities(tokens):
    ids = torch.tensor([tokens])
    is_image = (ids == config.image_token_index).long()
    return model(ids, pixel_values=pixels, token_type_ids=is_image).logits[0].log_softmax(-1)


response = tokenizer.encode(CAPTION + "<end_of_turn>")
scores = log_probabilities(prompt + response)[len(prompt) - 1 : -1]
greedy = []
for _ in range(NEW_TOKENS):
    greedy.append(int(log_probabilities(prompt + greedy)[-1].argmax()))
expected = {
    "loss": -float(scores[range(len(response)), response].sum()),
    "targets": len(response),
    "greedy": tokenizer.decode(greedy),
}
(FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
