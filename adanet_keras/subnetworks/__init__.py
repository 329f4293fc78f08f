"""Builders, generators and the search spaces that come with the package."""

from adanet_keras.subnetworks.builder import BuildContext, Builder, Recipe
from adanet_keras.subnetworks.generator import Generator, Habits, SearchState
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.table.generator import TableGenerator

__all__ = [
    "BuildContext",
    "Builder",
    "Generator",
    "Habits",
    "Member",
    "Recipe",
    "SearchState",
    "TableGenerator",
]
