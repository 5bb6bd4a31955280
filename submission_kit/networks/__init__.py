"""Keras networks, with one training loop, one beam search and one sampler for all of them."""
