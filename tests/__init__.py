"""A regular package, so that no dependency's stray `tests` package is imported in its place."""
