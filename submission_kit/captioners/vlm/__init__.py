"""A pretrained vision-language model of the Gemma 3 family, tuned with LoRA."""
