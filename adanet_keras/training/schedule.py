"""How many steps a fold takes, at what rate, and when training stops to look at held-out rows."""

import math

import numpy as np

from adanet_keras.subnetworks.builder import Recipe

_WARM_UP = 0.05
# Python gets control back this often, to keep the time limit and to notice Ctrl-C.
_SECONDS_PER_CALL = 0.4
_FIRST_STEPS = 3


class Schedule:
    """One fold's steps. If they would pass the deadline it shrinks, so the rate still anneals."""

    def __init__(self, recipe: Recipe, rows: int, deadline: float) -> None:
        self.steps, self.done = recipe.steps_for(math.ceil((recipe.bagging or 1) * rows)), 0
        self._planned = self.steps
        self._recipe, self._deadline = recipe, deadline
        self._calls: list[tuple[int, float]] = []
        self._checkpoint = 1

    def take(self, most: int, now: float) -> tuple[np.ndarray, bool]:
        """Returns the rates of the next steps, and whether a checkpoint follows them."""
        affordable = _FIRST_STEPS
        if self.done:
            # The first call also builds kernels, so it counts only until there is a second.
            steps, seconds = np.sum(self._calls[1:] or self._calls, axis=0)
            pace = steps / seconds
            affordable = math.ceil(_SECONDS_PER_CALL * pace)
            possible = self.done + pace * (self._deadline - now)
            self.steps = int(np.clip(possible, self.done + 1, self._planned))
        while self._checkpoint_step() <= self.done:
            self._checkpoint += 1
        count = min(most, affordable, self._checkpoint_step() - self.done)
        progress = (self.done + np.arange(count) + 0.5) / self.steps
        falling = (1 - progress) / (1 - max(self._recipe.hold, _WARM_UP))
        rates = self._recipe.learning_rate * np.minimum(progress / _WARM_UP, falling).clip(max=1)
        self.done += count
        return rates, self.done == self._checkpoint_step()

    def record(self, steps: int, seconds: float) -> None:
        """Notes how long the last steps took."""
        self._calls.append((steps, max(seconds, 1e-6)))

    def _checkpoint_step(self) -> int:
        """Checkpoints are closer together early on, where noisy data has its best."""
        return math.ceil(self.steps * min(1, self._checkpoint / self._recipe.checkpoints) ** 1.3)
