"""Adam as each of the original programs sets it up, and AdamW for the kit's own methods."""

from collections.abc import Sequence

import keras
from keras import ops
from keras.optimizers.schedules import ExponentialDecay, LearningRateSchedule

from submission_kit.networks.layers import Tensor
from submission_kit.networks.training.step import ParameterGroup

Variables = Sequence[keras.Variable]
EPSILON = 1e-8  # PyTorch's. Keras adds it before the bias correction, which matters only early.


def adam(
    variables: Variables, rate: float | LearningRateSchedule, clip_norm: float | None = None
) -> ParameterGroup:
    """Adam, optionally with a limit on the norm of the whole gradient."""
    optimizer = keras.optimizers.Adam(rate, epsilon=EPSILON)
    if clip_norm is None:
        return ParameterGroup(optimizer, variables)

    def clip(gradients: list[Tensor]) -> list[Tensor]:
        norm = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
        return [gradient * (clip_norm / ops.maximum(norm, clip_norm)) for gradient in gradients]

    return ParameterGroup(optimizer, variables, clip)


def cosine_adamw(
    variables: Variables, rate: float, steps: int, warmup_share: float, weight_decay: float
) -> ParameterGroup:
    """AdamW, with a rate that rises in a straight line and then falls to zero along a cosine."""
    warmup_steps = int(warmup_share * steps)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup_steps, warmup_target=rate, warmup_steps=warmup_steps
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=weight_decay, global_clipnorm=1.0)
    return ParameterGroup(optimizer, variables)


def stepped(rate: float, decay_steps: int) -> LearningRateSchedule:
    """A tenth of the rate every `decay_steps`."""
    return ExponentialDecay(rate, decay_steps, 0.1, staircase=True)


def amsgrad(
    variables: Variables, rate: float, decay_steps: int, clip_value: float, weight_decay: float
) -> ParameterGroup:
    """R2Gen's optimiser: AMSGrad with a stepped rate, and an L2 term added after clipping."""
    schedule = stepped(rate, decay_steps)

    def adjust(gradients: list[Tensor]) -> list[Tensor]:
        return [
            ops.clip(gradient, -clip_value, clip_value) + weight_decay * variable
            for gradient, variable in zip(gradients, variables, strict=True)
        ]

    return ParameterGroup(
        keras.optimizers.Adam(schedule, epsilon=EPSILON, amsgrad=True), variables, adjust
    )


class WarmUp(LearningRateSchedule):
    """The Transformer's schedule. M2T's counter also rises at the start of every epoch."""

    def __init__(self, scale: float, warmup_steps: int, steps_per_epoch: int) -> None:
        self.scale, self.warmup_steps, self.steps_per_epoch = scale, warmup_steps, steps_per_epoch

    def __call__(self, step: Tensor) -> Tensor:
        count = ops.cast(2 + step + step // self.steps_per_epoch, "float32")
        return self.scale * ops.minimum(ops.rsqrt(count), count * self.warmup_steps**-1.5)


def warmed_up_adam(variables: Variables, schedule: WarmUp) -> ParameterGroup:
    return ParameterGroup(keras.optimizers.Adam(schedule, beta_2=0.98, epsilon=EPSILON), variables)
