"""What a router knows of a query: a lossy projection of its embedding, and from that each arm's chance."""

from functools import cache
from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.float64]

WIDTH = 64
_FOLDS = 5
_RIDGES = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


def projected(embeddings: Features) -> Features:
    """Rows of `WIDTH` numbers. The projection is fixed, so it holds nothing of any item."""
    unit = embeddings / np.maximum(np.linalg.norm(embeddings, axis=-1, keepdims=True), 1e-12)
    narrow: Features = unit @ _projection(embeddings.shape[-1])
    return narrow


@cache
def _projection(length: int) -> Features:
    # From a hash, since numpy may change what a seed gives, and a checkpoint must outlive that.
    bits = np.unpackbits(np.frombuffer(shake_128(b"router").digest(length * WIDTH // 8), np.uint8))
    signs: Features = (2.0 * bits.reshape(length, WIDTH) - 1) / WIDTH**0.5
    return signs


def chances(weights: Features, features: Features) -> Features:
    """Per query, the chance that each arm is right. The weights end with the intercept and the mean."""
    found: Features = np.clip(features @ weights[:-2] + weights[-2], 0.02, 0.98)
    return found


def fit_chances(features: Features, right: Features, blocks: NDArray[np.int64]) -> tuple[Features, Features]:
    """Ridge regression's weights, and each item's chances as told by the other folds.

    The executor learns on the latter. On the former it would learn to trust a memory of the items.
    """
    folds = np.unique(blocks, return_inverse=True)[1] % _FOLDS

    def unseen(ridge: float) -> Features:
        told = np.empty_like(right)
        for fold in np.unique(folds):
            out = folds == fold
            told[out] = chances(_ridge(features[~out], right[~out], ridge), features[out])
        return told

    best = min(_RIDGES, key=lambda ridge: float(np.mean((unseen(ridge) - right) ** 2)))
    return _ridge(features, right, best), unseen(best)


def _ridge(features: Features, right: Features, ridge: float) -> Features:
    middle, usual = features.mean(axis=0), right.mean(axis=0)
    centred = features - middle
    slopes = np.linalg.solve(centred.T @ centred + ridge * np.eye(len(middle)), centred.T @ (right - usual))
    return np.vstack([slopes, usual - middle @ slopes, usual])
