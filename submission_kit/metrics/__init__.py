"""The metrics that need a pretrained model. Entry points register them with the evaluator."""
