"""Random mixture problems, and SciPy's answer to them from losses written in NumPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax


def _losses(head, logits, labels):
    """Returns each row's loss and its gradient, with none of the heads' own arithmetic."""
    if head.task == "multihead":
        own = np.split(logits, np.cumsum([each.outputs for each in head.heads])[:-1], 1)
        truth = np.split(labels, np.cumsum([each.label_width for each in head.heads])[:-1], 1)
        losses, slopes = zip(*map(_losses, head.heads, own, truth), strict=True)
        weighted = [weight * slope for weight, slope in zip(head.weights, slopes, strict=True)]
        return np.dot(head.weights, losses), np.hstack(weighted)
    if head.task == "multiclass":
        truth, logs = np.eye(head.outputs)[labels[:, 0].astype(int)], log_softmax(logits, 1)
        return -(truth * logs).sum(1), np.exp(logs) - truth
    if head.task == "regression":
        return ((logits - labels) ** 2).mean(1), 2 * (logits - labels) / head.outputs
    losses = np.logaddexp(0, (1 - 2 * labels) * logits)
    return losses.mean(1), (expit(logits) - labels) / head.outputs


class Oracle:
    @staticmethod
    def draw(head, seed=0, members=4, rows=150):
        """Returns correlated logits, [rows, members, outputs], and noisy labels for them."""
        rng = np.random.default_rng(seed)
        signal = rng.normal(size=(rows, head.outputs))
        noise = rng.normal(size=(rows, members, head.outputs)) * rng.uniform(0.05, 1, (members, 1))
        noisy, labels = signal + rng.logistic(size=signal.shape), []
        for part, own in head.parts():
            values = noisy[:, own]
            by_task = {"multiclass": values.argmax(1), "binary": values[:, 0] > 0}
            labels.append(by_task.get(part.task, values[:, 0]))
        return signal[:, None] + noise, np.stack(labels, 1).astype(float)

    @staticmethod
    def loss(head, logits, labels, sample_weight=None):
        return np.average(_losses(head, logits, labels)[0], weights=sample_weight)

    @staticmethod
    def minimum(head, logits, labels, penalties, sample_weight=None, bias=False, nonnegative=False):
        """Returns the least F, by L-BFGS-B on w = u − v with u, v ≥ 0."""
        rows, members, outputs = logits.shape
        shares = np.ones(rows) if sample_weight is None else sample_weight
        shares = shares / shares.sum()

        def objective(theta):
            up, down, offset = np.split(theta, [members, 2 * members])
            losses, slopes = _losses(head, (up - down) @ logits + offset, labels)
            slope = np.einsum("i,ijk,ik->j", shares, logits, slopes)
            gradient = np.concatenate([penalties + slope, penalties - slope, shares @ slopes])
            return shares @ losses + np.dot(penalties, up + down), gradient

        bounds = [(0, None)] * members + [(0, 0 if nonnegative else None)] * members
        bounds += [(None, None) if bias else (0, 0)] * outputs
        options = {"ftol": 0, "gtol": 1e-11, "maxcor": 40}
        theta = np.zeros(len(bounds))
        for _ in range(2):  # A restart frees L-BFGS-B where its line search gives up early.
            result = minimize(objective, theta, jac=True, bounds=bounds, options=options)
            theta = result.x
        return result.fun


@pytest.fixture(scope="session")
def oracle():
    return Oracle
