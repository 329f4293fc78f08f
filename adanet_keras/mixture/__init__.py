"""AdaNet's objective F, its solvers, and the ensemblers and strategies built on them."""

from adanet_keras.mixture.ensemblers import ComplexityRegularized, Ensembler, Mean, Mixture
from adanet_keras.mixture.solver import Solution, solve_mixture
from adanet_keras.mixture.strategies import All, Grow, Solo, Strategy

__all__ = [
    "All",
    "ComplexityRegularized",
    "Ensembler",
    "Grow",
    "Mean",
    "Mixture",
    "Solo",
    "Solution",
    "Strategy",
    "solve_mixture",
]
