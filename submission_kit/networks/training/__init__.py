"""The training loop, with its objectives, optimisers and checkpoints."""
