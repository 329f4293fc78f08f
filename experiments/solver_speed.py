"""Times `solve_mixture` against SciPy's L-BFGS-B on one binary problem, side by side.

python experiments/solver_speed.py [--rows=100000] [--members=30]
"""

import statistics
import time

import numpy as np
from absl import app, flags
from scipy.optimize import minimize
from scipy.special import expit

import adanet_keras as adanet

ROWS = flags.DEFINE_integer("rows", 100_000, "Rows of logits.", lower_bound=1)
MEMBERS = flags.DEFINE_integer("members", 30, "Members to weigh.", lower_bound=1)
PROBLEMS = flags.DEFINE_integer("problems", 5, "Problems, each with its own seed.", lower_bound=1)

Problem = tuple[np.ndarray, np.ndarray, np.ndarray]


def make_problem(seed: int) -> Problem:
    """Draws members as a search finds them: one signal, a shared error, and an error each."""
    rng = np.random.default_rng(seed)
    rows, members = ROWS.value, MEMBERS.value
    signal = 2 * rng.normal(size=(rows, 1))
    labels = (rng.random(rows) < expit(signal[:, 0])).astype(float)
    own = rng.normal(size=(rows, members)) * rng.uniform(0.1, 1, members)
    logits = signal + 0.5 * rng.normal(size=(rows, 1)) + own
    return logits, labels, 1e-3 * np.sqrt(rng.integers(1, 5, members))


def ours(logits: np.ndarray, labels: np.ndarray, penalties: np.ndarray) -> float:
    head = adanet.heads.Binary()
    return adanet.solve_mixture(logits[:, :, None], labels, head, penalties).objective


def lbfgsb(logits: np.ndarray, labels: np.ndarray, penalties: np.ndarray, ftol: float) -> float:
    """Solves the smooth form of the problem, in which w = u − v with u, v ≥ 0."""

    def objective(halves: np.ndarray) -> tuple[float, np.ndarray]:
        up, down = np.split(halves, 2)
        mixed = logits @ (up - down)
        loss = np.mean(np.logaddexp(0, mixed) - labels * mixed)
        slope = (expit(mixed) - labels) @ logits / len(labels)
        return loss + penalties @ (up + down), np.append(penalties + slope, penalties - slope)

    start = np.zeros(2 * len(penalties))
    bounds = [(0, None)] * len(start)
    options = {"ftol": ftol, "gtol": 0}
    return minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).fun


def main(_: list[str]) -> None:
    solvers = {
        "solve_mixture": ours,
        "L-BFGS-B, ftol=1e-12": lambda *problem: lbfgsb(*problem, ftol=1e-12),
        "L-BFGS-B, default ftol": lambda *problem: lbfgsb(*problem, ftol=1e7 * np.finfo(float).eps),
    }
    head, tiny = adanet.heads.Binary(), np.ones((2, 1, 1))
    start = time.perf_counter()
    adanet.solve_mixture(tiny, [0, 1], head, [0])
    print(f"First call, which traces the graph: {time.perf_counter() - start:.2f} s")

    seconds: dict[str, list[float]] = {name: [] for name in solvers}
    values: dict[str, list[float]] = {name: [] for name in solvers}
    for seed in range(PROBLEMS.value):
        problem = make_problem(seed)
        for name, solver in solvers.items():
            start = time.perf_counter()
            values[name].append(solver(*problem))
            seconds[name].append(time.perf_counter() - start)

    lowest = np.min(list(values.values()), axis=0)
    baseline = statistics.median(seconds["solve_mixture"])
    print(f"{'solver':24}{'median s':>10}{'ratio':>8}{'worst F above the lowest':>26}")
    for name in solvers:
        median, excess = statistics.median(seconds[name]), np.max(values[name] - lowest)
        print(f"{name:24}{median:10.3f}{median / baseline:8.1f}{excess:26.1e}")


if __name__ == "__main__":
    app.run(main)
