"""Keras networks, with one training loop and one beam search for all of them."""

import os

# Without its pooling allocator, TensorFlow gives a step's gigabytes back to the system and faults
# them in again at the next step.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
