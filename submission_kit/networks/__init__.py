"""Keras networks, with one training loop and one beam search for all of them."""
