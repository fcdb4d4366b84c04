"""Small networks and their losses, with the gradients written out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from appliance.routing.model.queries import Features as Array

Weights = list[Array]
Indexes = NDArray[np.int64]
Mask = NDArray[np.bool_]

_HIDDEN = 24
_CLIP = 0.2


def network(inputs: int, outputs: int, draw: np.random.Generator) -> Weights:
    """One hidden layer beside a linear path. It starts out saying 0. One of its inputs should be constant."""
    hidden = draw.normal(0, inputs**-0.5, (inputs, _HIDDEN))
    return [hidden, np.zeros((_HIDDEN, outputs)), np.zeros((inputs, outputs))]


def forward(weights: Weights, inputs: Array) -> Array:
    found: Array = np.tanh(inputs @ weights[0]) @ weights[1] + inputs @ weights[2]
    return found


def _backward(weights: Weights, inputs: Array, slopes: Array) -> Weights:
    hidden = np.tanh(inputs @ weights[0])
    return [inputs.T @ ((slopes @ weights[1].T) * (1 - hidden**2)), hidden.T @ slopes, inputs.T @ slopes]


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    found: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return found


def normalised(advantages: Array) -> Array:
    found: Array = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return found


def critic_loss(weights: Weights, inputs: Array, targets: Array) -> tuple[float, Weights]:
    errors = forward(weights, inputs) - targets
    return float((errors**2).sum() / 2 / len(inputs)), _backward(weights, inputs, errors / len(inputs))


def reinforce_loss(
    weights: Array, inputs: Array, taken: Indexes, advantages: Array, exploring: float
) -> tuple[float, Array]:
    """For a linear softmax policy."""
    logs = log_softmax(inputs @ weights)
    bonus, slopes = _slopes(logs, taken, advantages, exploring)
    return float(-np.mean(advantages * logs[np.arange(len(taken)), taken]) - bonus), inputs.T @ slopes


def action_logs(weights: Weights, rows: Array, allowed: Mask) -> Array:
    """`rows` has a row of inputs for each action of each decision. One network scores them all."""
    logits = forward(weights, rows.reshape(-1, rows.shape[-1])).reshape(rows.shape[:-1])
    return log_softmax(np.where(allowed, logits, -np.inf))


def actor_loss(
    weights: Weights,
    rows: Array,
    allowed: Mask,
    taken: Indexes,
    logs_then: Array,
    advantages: Array,
    exploring: float,
) -> tuple[float, Weights]:
    """The clipped loss, which lets one batch be used for several steps."""
    logs = action_logs(weights, rows, allowed)
    ratios = np.exp(logs[np.arange(len(taken)), taken] - logs_then)
    plain, clipped = ratios * advantages, np.clip(ratios, 1 - _CLIP, 1 + _CLIP) * advantages
    bonus, slopes = _slopes(logs, taken, np.where(plain <= clipped, plain, 0), exploring)
    gradient = _backward(weights, rows.reshape(-1, rows.shape[-1]), slopes.reshape(-1, 1))
    return float(-np.minimum(plain, clipped).mean() - bonus), gradient


def _slopes(logs: Array, taken: Indexes, pulls: Array, exploring: float) -> tuple[float, Array]:
    """The bonus for exploring, and the loss's gradient in the logits.

    The bonus is the mean log chance of the allowed actions. Entropy would let one die out that is only
    useful later.
    """
    chances, allowed = np.exp(logs), np.isfinite(logs)
    even = allowed / allowed.sum(axis=1, keepdims=True)
    slopes = pulls[:, None] * (chances - np.eye(logs.shape[1])[taken]) + exploring * (chances - even)
    return exploring * float((np.where(allowed, logs, 0) * even).sum()) / len(taken), slopes / len(taken)


class Adam:
    """Changes the weights in place."""

    def __init__(self, weights: Sequence[Array]) -> None:
        self._weights, self._steps = weights, 0
        self._means = [np.zeros_like(part) for part in weights]
        self._squares = [np.zeros_like(part) for part in weights]

    def step(self, gradient: Sequence[Array], size: float) -> None:
        self._steps += 1
        for part, slope, mean, square in zip(
            self._weights, gradient, self._means, self._squares, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            part -= size * mean / (1 - 0.9**self._steps) / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8)
